import { expect, test } from 'vitest';
import { planSchema } from '../../../../src/engine/journal/format.ts';
import { mounting, object } from '../migrate/world.ts';
import { addClaim, addSet, targeting } from '../world.ts';
import { planMove } from './world.ts';

/** The StatefulSet `db`, with three Ready replicas, and a claim left by a fourth. */
function planRolling(change = (world) => world, options = { rolling: true }) {
  return planMove(
    (world) => {
      addSet(world, ['data'], 3);
      for (const ordinal of [1, 2, 3]) addClaim(world, `data-db-${ordinal}`);
      world.pods = [0, 1, 2].map((ordinal) =>
        object(
          'Pod',
          `db-${ordinal}`,
          {
            spec: { ...mounting(`data-db-${ordinal}`), nodeName: 'a' },
            status: { conditions: [{ type: 'Ready', status: 'True' }] },
          },
          { ownerReferences: [{ kind: 'StatefulSet', name: 'db', controller: true }] },
        ),
      );
      world.add(...world.pods);
      change(world);
    },
    { ...targeting('StatefulSet', 'db'), ...options },
  );
}

const budget =
  (name, desiredHealthy) =>
  ({ add }) =>
    add(
      object('PodDisruptionBudget', name, {
        spec: { selector: {} },
        status: { expectedPods: 3, desiredHealthy, disruptionsAllowed: 3 - desiredHealthy },
      }),
    );
const notReady =
  (ordinal) =>
  ({ pods }) =>
    (pods[ordinal].status.conditions = []);
const evicted = (steps) => steps.flatMap((step) => (step.action === 'evict' ? step.pod.name : []));
const errorsOf = ({ findings }) =>
  findings.filter(({ severity }) => severity === 'error').map(({ id }) => id);

test('a rolling move has a phase for each replica, which its rollback takes in reverse', () => {
  const plan = planRolling(budget('db', 2));
  expect(errorsOf(plan)).toEqual([]);
  expect(planSchema.safeParse(plan).error).toBeUndefined();
  expect([evicted(plan.steps), evicted(plan.undo)]).toEqual([
    ['db-2', 'db-1', 'db-0'],
    ['db-0', 'db-1', 'db-2'],
  ]);
  expect([...plan.steps, ...plan.undo].filter(({ action }) => action === 'stop')).toEqual([]);
  expect(
    plan.steps
      .filter(({ phase }) => phase === 2)
      .map(({ action, object }) => (object?.kind ? `${action} ${object.kind}` : action)),
  ).toEqual([
    ...['copy', 'evict', 'await-release', 'copy', 'delete StatefulSet', 'release-pod', 'create Pod'],
    ...[
      'delete PersistentVolumeClaim',
      'confirm-copy',
      'create PersistentVolumeClaim',
      'rebind',
      'delete Pod',
      'create StatefulSet',
      'await-replica',
    ],
  ]);
});

test('a replica that is down goes first', () => {
  expect(evicted(planRolling(notReady(0)).steps)).toEqual(['db-0', 'db-2', 'db-1']);
});

test.for([
  ['budget-blocks', budget('db', 3)],
  ['budget-blocks', (world) => ['one', 'two'].forEach((name) => budget(name, 2)(world))],
  ['rollout-unfinished', ({ set }) => (set.status.updatedReplicas = 1)],
  ['replica-down', notReady(0), targeting('PersistentVolumeClaim', 'data-db-1')],
  [
    'cannot-roll',
    ({ set }) =>
      (set.spec.template.spec.volumes = [{ name: 'shared', persistentVolumeClaim: { claimName: 'home' } }]),
  ],
])('it is refused with %s (%#)', ([id, change, target]) => {
  expect(errorsOf(planRolling(change, { rolling: true, ...target }))).toEqual([id]);
});

test('without the flag, the plan names the budget that it breaks, and offers the flag', () => {
  expect(planRolling(budget('db', 2), {}).findings).toContainEqual({
    id: 'all-replicas-stop',
    severity: 'warning',
    object: 'sts/db',
    message: 'All 3 of its replicas stop, which breaks pdb/db.',
    fix: 'To stop only one at a time:\nkubectl storage move sts/db --class slow --rolling -n ci',
  });
});
