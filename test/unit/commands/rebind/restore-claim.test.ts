import { expect, test } from 'vitest';
import { planSchema } from '../../../../src/engine/journal/format.ts';
import { mounting, object } from '../migrate/world.ts';
import { addClaim, addSet, planOperation } from '../world.ts';

const doom = (...objects) =>
  objects.forEach(({ metadata }) => (metadata.deletionTimestamp = '2025-01-01T00:00:00Z'));
const rebind = (change, options?) =>
  planOperation('rebind', change, { volume: 'disk', claim: 'home', ...options });
const swap = (steps) => steps.filter(({ stage }) => stage === 'swap').map(({ action }) => action);
const problems = ({ findings }) => findings.filter(({ severity }) => severity !== 'info');
const commands = ({ fix }) => fix.split('\n').filter((line) => line.startsWith('kubectl'));
const RETAIN = 'kubectl storage retain pvc/home -n ci';
const REBIND = 'kubectl storage rebind pv/disk home -n ci';
const ONTO_COPY = { volume: 'copy', replace: true };

function copyOfDeleted(world, policy = 'Retain') {
  const copy = structuredClone(world.volume);
  Object.assign(copy, { metadata: { name: 'copy', uid: 'uid-copy' }, status: { phase: 'Available' } });
  Object.assign(copy.spec, {
    persistentVolumeReclaimPolicy: 'Retain',
    claimRef: { namespace: 'ci', name: 'home' },
  });
  world.volume.spec.persistentVolumeReclaimPolicy = policy;
  doom(world.volume);
  world.add(copy);
  return copy;
}

test.for([
  ['claim', ({ claim }) => doom(claim), {}, ['create', 'rebind'], 'disk'],
  ['volume', copyOfDeleted, ONTO_COPY, ['delete', 'create', 'rebind'], 'copy'],
  [
    'claim and volume',
    (world) => [doom(world.claim), copyOfDeleted(world)],
    ONTO_COPY,
    ['create', 'rebind'],
    'copy',
  ],
])('a deleted %s is put back, by a rollback too, and stays Retain', ([, change, options, steps, volume]) => {
  const plan = rebind(change, options);
  expect(problems(plan)).toEqual([]);
  expect(planSchema.safeParse(plan).error).toBeUndefined();
  expect([swap(plan.steps), swap(plan.undo)]).toEqual([steps, steps]);
  const all = [...plan.steps, ...plan.undo];
  expect(all.flatMap(({ policy }) => policy ?? [])).toEqual(['Retain', 'Retain']);
  expect(all.filter(({ action }) => action === 'start')).toMatchObject(
    Array(2).fill({ claims: { home: volume } }),
  );
});

test.for([
  ['is not Retain', (world) => copyOfDeleted(world, 'Delete')],
  ['is another disk', (world) => (copyOfDeleted(world).spec.csi.volumeHandle = 'other')],
])('a deleted volume is not replaced if it %s', ([, change]) => {
  expect(problems(rebind(change, ONTO_COPY))).toContainEqual(
    expect.objectContaining({ id: 'being-deleted', object: 'pv/disk' }),
  );
});

test('under another name, the claim is to be put back first', () => {
  expect(problems(rebind(({ claim }) => doom(claim), { claim: 'wiki' })).map(commands)).toEqual([
    [RETAIN, REBIND],
  ]);
});

test('a bare pod is to be deleted only once the disk is retained', () => {
  const plan = rebind((world) => {
    doom(world.claim);
    world.add(
      object('Pod', 'bare', { spec: { ...mounting('home'), nodeName: 'a' }, status: { phase: 'Running' } }),
    );
  });
  expect(problems(plan).map(commands)).toEqual([[RETAIN, 'kubectl delete pod/bare -n ci']]);
});

test("no workload is stopped while that would complete another claim's deletion", () => {
  const change = (world) => {
    addSet(world, ['data'], 2);
    doom(addClaim(world, 'data-db-1').claim);
  };
  const plan = planOperation('rebind', change, { claim: 'data-db-0', replace: true });
  expect(plan.findings[0]).toMatchObject({ severity: 'error', id: 'being-deleted', object: 'pvc/data-db-1' });
});

test.for([
  ['serves, and the other does not', ['db-0'], { awaitReady: false, serving: 1 }],
  ['is down, like the other', [], { awaitReady: true }],
])('--replace awaits only what it can mend, for a replica that %s', ([, serving, awaited]) => {
  const change = (world) => {
    addSet(world, ['data'], 2);
    addClaim(world, 'data-db-1');
    world.set.status.readyReplicas = serving.length;
    const ownerReferences = [
      { kind: 'StatefulSet', name: 'db', uid: world.set.metadata.uid, controller: true },
    ];
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    for (const name of serving)
      world.add(object('Pod', name, { spec: mounting(`data-${name}`), status }, { ownerReferences }));
  };
  const { steps } = planOperation('rebind', change, { claim: 'data-db-0', replace: true });
  expect(steps.find(({ action }) => action === 'start')).toMatchObject(awaited);
});
