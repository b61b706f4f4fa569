import { enforceRestricted, untilRejected } from '../support/admission.ts';
import { deployStatefulSet } from '../support/scenes.ts';
import {
  expectExit,
  expectMigrated,
  expectOriginal,
  journalsOf,
  policyOf,
  PVC,
} from '../support/expectations.ts';
import { scale, stopApp } from '../support/by-hand.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { CANNOT_COPY, expectCopies, expectNotMoved } from '../support/moving.ts';
import { entering, runUntil } from '../support/pausing.ts';

const MOVE = 'move pvc/app-data --class fixed --yes';
const MOVE_FIRST_REPLICA = 'move pvc/data-app-0 --class fixed --yes';
// A run that cannot end well waits this long.
const BRIEFLY = '--yes --timeout 45s';
const DELETES_WHEN_SCALED = {
  persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete', whenDeleted: 'Retain' },
};

const createsPod = ({ isWrite, verb, resource }) => isWrite && verb === 'create' && resource === 'pods';

async function succeed(lab, ...commands) {
  for (const command of commands) expectExit(await lab.storage(command));
}

async function seedReplica(lab, ordinal) {
  const claim = `data-app-${ordinal}`;
  const { spec } = await lab.api.get(PVC, claim);
  return { claim, volume: spec.volumeName, text: await lab.data.seed(claim) };
}

async function expectOnItsDisk(lab, { claim, volume, text }) {
  expect((await lab.api.find(PVC, claim))?.spec.volumeName, `the volume of pvc/${claim}`).toBe(volume);
  await lab.data.expect(claim, text);
  expect(await policyOf(lab, volume)).toBe('Delete');
}

/** Does not wait, since exit status 0 says that this has been seen. */
async function expectReadyPods(lab, count) {
  const pods = await lab.api.list('Pod', { labelSelector: 'app=app' });
  const readiness = pods.map(({ status }) => status.conditions?.find(({ type }) => type === 'Ready')?.status);
  expect(readiness).toEqual(Array(count).fill('True'));
}

describe.skipIf(CANNOT_COPY).concurrent('a change during the first pass of a move', () => {
  test('whenScaled: Delete, applied again, costs no replica its disk', async ({ lab }) => {
    const before = await deployStatefulSet(lab, { replicas: 2, ...DELETES_WHEN_SCALED });
    const [moved, other] = [await seedReplica(lab, 0), await seedReplica(lab, 1)];
    const paused = await runUntil(lab, `${MOVE_FIRST_REPLICA} --timeout 45s`, createsPod);
    await lab.api.apply({ kind: 'StatefulSet', metadata: { name: 'app' }, spec: before.spec });
    const result = await paused.proceed();
    expectCopies(lab, [moved.volume, other.volume]);

    await expectOnItsDisk(lab, other);
    expectExit(result);
    await expectReadyPods(lab, 2);
    await lab.data.expect(moved.claim, moved.text);
    expect((await lab.api.get(PVC, moved.claim)).spec.storageClassName).toBe('fixed');
    expect((await lab.api.get('StatefulSet', 'app')).spec).toEqual(before.spec);
  });

  test('an edit to the StatefulSet is kept, and the move completes', async ({ lab }) => {
    await deployStatefulSet(lab);
    const { claim, volume, text } = await seedReplica(lab, 0);
    const paused = await runUntil(lab, `move sts/app --class fixed ${BRIEFLY}`, createsPod);
    await lab.api.patch('StatefulSet', 'app', { spec: { revisionHistoryLimit: 3 } });
    const result = await paused.proceed();
    expectCopies(lab, [volume]);

    expectExit(result);
    await expectReadyPods(lab, 1);
    await lab.data.expect(claim, text);
    expect((await lab.api.get('StatefulSet', 'app')).spec).toMatchObject({
      revisionHistoryLimit: 3,
      volumeClaimTemplates: [{ spec: { storageClassName: 'fixed' } }],
    });
  });
});

describe.skipIf(CANNOT_COPY).concurrent('the rollback of a move', () => {
  test('follows a Deployment that was deleted and created again', async ({ lab }) => {
    const app = await lab.deployApp();
    await succeed(lab, MOVE);
    expectCopies(lab, app.volumes);
    await stopApp(lab);
    await lab.api.remove('Deployment', 'app');
    const { metadata, spec } = app.deployment;
    await lab.api.create({ kind: 'Deployment', metadata: { name: 'app', labels: metadata.labels }, spec });
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);

    await succeed(lab, `rollback pvc/app-data --discard-writes ${BRIEFLY}`);
    await expectReadyPods(lab, 1);
    await expectNotMoved(lab, app);
  });

  test.runIf(FULL_SUITE)('keeps a Deployment running that was stopped when it was moved', async ({ lab }) => {
    const app = await lab.deployApp();
    await stopApp(lab);
    await succeed(lab, MOVE);
    expectCopies(lab, app.volumes);
    await scale(lab, 'Deployment', 1);
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);

    await succeed(lab, `rollback pvc/app-data --discard-writes ${BRIEFLY}`);
    await expectReadyPods(lab, 1);
    await expectNotMoved(lab, app);
  });

  test('costs no replica its disk under a whenScaled: Delete that was set since', async ({ lab }) => {
    await deployStatefulSet(lab, { replicas: 2 });
    const replicas = [await seedReplica(lab, 0), await seedReplica(lab, 1)];
    await succeed(lab, MOVE_FIRST_REPLICA);
    expectCopies(lab, [replicas[0].volume, replicas[1].volume]);
    const { spec } = await lab.api.patch('StatefulSet', 'app', { spec: DELETES_WHEN_SCALED });

    await succeed(lab, `rollback pvc/data-app-0 --discard-writes ${BRIEFLY}`);
    await expectReadyPods(lab, 2);
    for (const replica of replicas) await expectOnItsDisk(lab, replica);
    expect((await lab.api.get('StatefulSet', 'app')).spec).toEqual(spec);
  });

  test.runIf(FULL_SUITE)('works after that of a later move', async ({ lab }) => {
    const app = await lab.deployApp();
    await succeed(lab, MOVE, 'move pvc/app-data --class standard --yes');
    expectCopies(lab, app.volumes);
    for (const number of [2, 1])
      await succeed(lab, `rollback storage-pvc-app-data.${number} --discard-writes ${BRIEFLY}`);
    await expectReadyPods(lab, 1);
    await expectNotMoved(lab, app);
  });
});

describe.concurrent('a rollback', () => {
  test('of a rename works after that of a later migration', async ({ lab }) => {
    const app = await lab.deployApp();
    await succeed(lab, 'rename pvc/app-data renamed --yes', 'migrate app --claims keep --yes');
    await succeed(lab, 'rollback deploy/app --yes', `rollback pvc/app-data ${BRIEFLY}`);
    await expectReadyPods(lab, 1);
    await expectOriginal(lab, app);
    await lab.api.untilGone(PVC, 'renamed');
  });

  test.runIf(FULL_SUITE)('follows a later operation whose record was pruned', async ({ lab }) => {
    const app = await lab.deployApp();
    await succeed(
      lab,
      'migrate app --yes',
      'resize sts/app --size 2Gi --yes',
      'status --prune sts/app --yes',
    );
    await succeed(lab, `rollback deploy/app ${BRIEFLY}`);
    await expectReadyPods(lab, 1);
    await expectOriginal(lab, app);
  });

  test.runIf(FULL_SUITE)("leaves text alone that reads like a plan's placeholder", async ({ lab }) => {
    lab.requireLab();
    const image = 'example.test/app:SNAPSHOT-1';
    const edit = ({ deployment }) => (deployment.spec.template.spec.containers[0].image = image);
    const app = await lab.deployApp({ edit });
    await succeed(lab, 'migrate app --snapshot --yes');
    expect((await lab.api.get('Pod', 'app-0')).spec.containers[0].image).toBe(image);
    await succeed(lab, 'rollback app --yes');
    await expectOriginal(lab, app);
  });

  test('lets the loser of a race for a shared volume migrate after all', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'files' });
    lab.expectSharedWriters(app.volume);
    const spec = structuredClone(app.deployment.spec);
    spec.selector.matchLabels = spec.template.metadata.labels = { app: 'rival' };
    await lab.api.create({ kind: 'Deployment', metadata: { name: 'rival' }, spec });
    await lab.api.until('Deployment', 'rival', ({ status }) => status.readyReplicas === 1);

    // Both have passed their checks and have a journal before either has marked the volume.
    const marksVolume = ({ isWrite, resource }) => isWrite && resource === 'persistentvolumes';
    const loser = await runUntil(lab, `migrate app ${BRIEFLY}`, marksVolume);
    const winner = await runUntil(lab, 'migrate rival --yes', entering('stop'));
    expectExit(await loser.proceed(), 1);
    expect((await lab.api.get('Pod', app.pod.metadata.name)).metadata.deletionTimestamp).toBeUndefined();
    expectExit(await winner.proceed());

    await succeed(lab, `rollback deploy/app ${BRIEFLY}`, `migrate app ${BRIEFLY}`);
    await expectMigrated(lab, app, app.claims);
    await lab.untilReady('rival-0');
  });
});

describe.concurrent('a command is refused', () => {
  test('in a server dry run too, where a quota has no room for its journal', async ({ lab }) => {
    await lab.deployApp();
    const hard = { secrets: '0' };
    await lab.api.create({ kind: 'ResourceQuota', metadata: { name: 'secrets' }, spec: { hard } });
    await untilRejected(
      lab,
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'probe' } },
      'exceeded quota',
    );

    for (const flag of ['--dry-run=server', '--yes'])
      expect(expectExit(await lab.storage(`migrate app ${flag} -o json`), 3).stdout).toMatch(/quota/i);
    expect((await lab.writes()).filter(({ dryRun }) => !dryRun)).toEqual([]);
  });

  test('where the pod that it would stop is no longer admitted', async ({ lab }) => {
    const app = await lab.deployApp();
    await enforceRestricted(lab);
    const { json } = expectExit(await lab.storage(`rename pvc/app-data renamed ${BRIEFLY} -o json`), 3);
    expect(json.findings).toContainEqual(expect.objectContaining({ id: 'admission', severity: 'error' }));
    expect((await lab.writes()).filter(({ dryRun }) => !dryRun)).toEqual([]);
    await expectOriginal(lab, app);
  });

  test('where a run was killed in its downtime, and its journal is gone', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, 'migrate app --yes', entering('start'))).kill();
    for (const { name } of await journalsOf(lab)) await lab.api.remove('ConfigMap', name);

    const proxy = await lab.proxy();
    expectExit(await lab.storage(`migrate app ${BRIEFLY}`, { via: proxy }), 3);
    expect(proxy.writes).toEqual([]);
    expect(await policyOf(lab, app.volume)).toBe('Retain');
  });
});
