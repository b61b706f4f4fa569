import { describe, expect, test } from 'vitest';
import { putStamp } from '../../../src/storage/stamp.ts';
import { hasSwapWork } from '../../../src/engine/resume.ts';
import { stepsOf } from '../../../src/engine/run-plan.ts';
import { intentOf } from '../../../src/engine/plan/intent.ts';
import { operationOf } from '../../../src/workflow/operation.ts';
import { planRecovery } from '../../../src/recovery/replan.ts';
import { brief, RENAME, underway } from '../engine/underway.ts';
import { mounting, object } from '../commands/migrate/world.ts';
import { addClaim, addSet } from '../commands/world.ts';

async function recover(world, direction, reached) {
  const { plan, stamp } = world;
  const rollingBack = direction === 'rollback';
  const context = {
    ...{ plan, stamp, rollingBack, reached, state: world.state(), replicasToRestore: {}, protection: {} },
    intent: intentOf(plan),
    entered: rollingBack ? undefined : reached,
    isOpen: reached !== 'cleanup',
  };
  const revision = await planRecovery(context, {
    steps: stepsOf(plan, direction, reached),
    hasSwapWork: (steps) => hasSwapWork(steps, world.view()),
    recoverWorkloads: operationOf(world).recoverWorkloads,
  });
  return {
    ...revision,
    briefs: revision.steps.map(brief),
    ids: revision.findings.map(({ severity, id }) => `${severity} ${id}`),
    step: (wanted) => revision.steps.find(({ action }) => action === wanted),
  };
}

const STOP = ['stop: stop app', 'stop: await-release'];
const SWAP = ['swap: rebind disk', 'swap: edit app'];
const START = 'start: start app';
const user = (name, claim, metadata = {}) =>
  object('Deployment', name, { spec: { replicas: 1, template: { spec: mounting(claim) } } }, metadata);

describe('a rename', () => {
  function rename(state, change = (world) => world) {
    const world = underway('rename');
    RENAME[state](world);
    change(world);
    return world;
  }
  const [RETAIN, CREATE, DELETE] = [
    'prepare: set-policy disk',
    'prepare: create wiki',
    'cleanup: delete home',
  ];
  const BACK = ['prepare: create home', ...STOP, ...SWAP, START];
  const TIDY = ['cleanup: delete wiki', 'cleanup: set-policy disk'];
  const retainedSince = ({ volume, stamp }) => putStamp(volume, { ...stamp, id: 'later', command: 'retain' });

  test.for([
    ['forward', 'prepare', 'prepared', [RETAIN, CREATE, ...STOP, ...SWAP, START, DELETE]],
    ['forward', 'swap', 'stopped', [RETAIN, CREATE, ...STOP, ...SWAP, START, DELETE]],
    ['forward', 'start', 'swapped', [RETAIN, CREATE, ...STOP, START, DELETE]],
    ['forward', 'start', 'started', [RETAIN, CREATE, START, DELETE]],
    ['rollback', 'prepare', 'untouched', ['cleanup: delete wiki']],
    ['rollback', 'prepare', 'prepared', TIDY],
    ['rollback', 'swap', 'stopped', [RETAIN, 'prepare: create home', ...STOP, START, ...TIDY]],
    ['rollback', 'swap', 'swapped', [RETAIN, ...BACK, ...TIDY]],
    ['rollback', 'cleanup', 'finished', [RETAIN, ...BACK, ...TIDY]],
    ['rollback', 'cleanup', 'finished', [RETAIN, ...BACK, 'cleanup: delete wiki'], retainedSince],
  ])('going %s from %s, when %s (%#)', async ([direction, reached, state, briefs, change]) => {
    expect(await recover(rename(state, change), direction, reached)).toMatchObject({ briefs, ids: [] });
  });

  test('a workload that has been replaced and scaled is taken as it is', async () => {
    const world = rename('finished', ({ deployment }) => {
      deployment.metadata.uid = 'other';
      deployment.spec.replicas = 3;
    });
    const { step, locks } = await recover(world, 'rollback', 'cleanup');
    const expected = { workload: { uid: 'other' }, replicas: 3 };
    expect([step('stop'), step('start'), locks]).toMatchObject([expected, expected, [{ uid: 'other' }]]);
  });

  test('a workload that its owner has scaled to 0 is repointed, and not started', async () => {
    const world = rename('finished', ({ deployment }) => (deployment.spec.replicas = 0));
    const { briefs } = await recover(world, 'rollback', 'cleanup');
    expect(briefs).toContain('swap: edit app');
    expect(briefs).not.toContain(START);
  });

  test('a workload that is gone is not started', async () => {
    const world = rename('stopped', ({ remove, deployment }) => remove(deployment));
    const { ids, step } = await recover(world, 'forward', 'swap');
    expect([ids, step('start')]).toEqual([['warning workload-gone'], undefined]);
  });

  test.for([
    ['is taken along', {}, ['stop: stop new', 'swap: edit new', 'start: start new']],
    ['of a controller is not', { ownerReferences: [{ kind: 'Operator', controller: true }] }, []],
  ])('a new user of the claim %s', async ([, metadata, expected]) => {
    const world = rename('finished', ({ add }) => add(user('new', 'wiki', metadata)));
    const { briefs } = await recover(world, 'rollback', 'cleanup');
    expect(briefs.filter((line) => line.endsWith(' new'))).toEqual(expected);
  });

  function withBlankClaim(world) {
    const { claim } = addClaim(world, 'home');
    claim.metadata.uid = 'blank';
  }

  test('a blank claim under the old name makes way, in the downtime', async () => {
    const { ids, briefs, step } = await recover(rename('finished', withBlankClaim), 'rollback', 'cleanup');
    expect(ids).toEqual(['warning claim-displaced']);
    expect(briefs.slice(1, 6)).toEqual([...STOP, 'swap: delete home', 'swap: create home', SWAP[0]]);
    expect(step('delete')).toMatchObject({ object: { uid: 'blank' }, displace: true });
  });

  test("a unrelated's claim under the old name does not", async () => {
    const world = rename('finished', withBlankClaim);
    world.add(user('unrelated', 'home'));
    expect((await recover(world, 'rollback', 'cleanup')).ids).toEqual(['error name-taken']);
  });

  test('a StatefulSet that has come since is protected around its stop', async () => {
    const world = rename('finished', (one) => {
      addSet(one);
      one.objects.find(
        ({ metadata }) => metadata.name === 'disk-data-db-0',
      ).spec.persistentVolumeReclaimPolicy = 'Delete';
      one.set.spec.template.spec.volumes = [{ name: 'wiki', persistentVolumeClaim: { claimName: 'wiki' } }];
      one.set.spec.persistentVolumeClaimRetentionPolicy = { whenScaled: 'Delete', whenDeleted: 'Retain' };
    });
    const { briefs, step } = await recover(world, 'rollback', 'cleanup');
    expect(briefs.filter((line) => line.endsWith(' db'))).toEqual([
      'prepare: protect-claims db',
      'stop: stop db',
      'swap: edit db',
      'start: start db',
      'cleanup: unprotect-claims db',
    ]);
    expect(step('protect-claims').volumes).toEqual({ 'disk-data-db-0': 'Delete' });
  });
});

describe('a migration', () => {
  function migrated() {
    const world = underway('migrate');
    world.prepare();
    world.stop();
    world.bind(world.made['pvc-data-app-0']);
    for (const gone of [world.deployment, world.claim]) world.remove(gone);
    world.made['sts-app'].spec.replicas = 1;
    return { ...world, set: world.made['sts-app'] };
  }

  test.each([
    [1, 1],
    [0, 0],
    [3, 1],
  ])('with %i replicas today goes back to %i', async (today, replicas) => {
    const world = migrated();
    world.set.spec.replicas = today;
    const { step, replicasToRestore } = await recover(world, 'rollback', 'cleanup');
    expect([step('start').replicas, replicasToRestore]).toEqual([replicas, { 'Deployment/app': replicas }]);
  });

  test('takes a new image back to the Deployment, which keeps its own claim', async () => {
    const world = migrated();
    world.set.spec.template.spec.containers[0].image = 'app:2';
    const { spec } = (await recover(world, 'rollback', 'cleanup')).step('edit').changes[0].to;
    expect(spec).toMatchObject({ containers: [{ image: 'app:2' }], volumes: mounting('home').volumes });
  });

  test('stops a Deployment that an old manifest has started on a blank claim', async () => {
    const world = migrated();
    world.add(user('app', 'home', { uid: 'again' }));
    addClaim(world, 'home');
    const { steps } = await recover(world, 'rollback', 'cleanup');
    const stopped = steps.filter(({ action }) => action === 'stop').map(({ workload }) => workload.uid);
    expect(stopped).toEqual(['again', 'made-sts-app']);
  });

  test("is not resumed onto someone else's StatefulSet", async () => {
    const world = underway('migrate');
    world.prepare();
    world.made['sts-app'].metadata.annotations = {};
    expect((await recover(world, 'forward', 'prepare')).ids).toEqual(['error name-taken']);
  });
});

test.for([
  ['prepare', 'error plan-outdated'],
  ['swap', 'warning claim-displaced'],
])('a move that is resumed from %s, and finds another claim of that name', async ([reached, id]) => {
  const world = underway('move');
  world.prepare();
  world.claim.metadata.uid = 'other';
  world.claim.spec.volumeName = 'newer';
  expect((await recover(world, 'forward', reached)).ids).toEqual([id]);
});
