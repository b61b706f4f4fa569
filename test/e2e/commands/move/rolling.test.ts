import { isUp } from '../../../../src/kube/objects/pods.ts';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, POD, test } from '../../harness/index.ts';
import { isBound } from '../../support/by-hand.ts';
import { expectExit, PVC } from '../../support/expectations.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { deployReplicas } from '../../support/replicas.ts';
const ROLL = 'move sts/app --class fixed --rolling --yes';
const evicts =
  (pod) =>
  ({ isWrite, subresource, name }) =>
    isWrite && subresource === 'eviction' && name === pod;
const createsClaim =
  (claim) =>
  ({ isWrite, verb, resource, name }) =>
    isWrite && verb === 'create' && resource === 'persistentvolumeclaims' && name === claim;

describe.concurrent('move --rolling', () => {
  test('restarts each replica once, one at a time, and rolls back in the same way', async ({ lab }) => {
    lab.requireLab();
    const retention = { whenDeleted: 'Delete', whenScaled: 'Delete' };
    const set = await deployReplicas(lab, {
      persistentVolumeClaimRetentionPolicy: retention,
      annotations: { [POD.readySeconds]: '0.5' },
    });
    let leastReady = Infinity;
    const via = await lab.proxy(async (request) => {
      if (request.subresource !== 'eviction' || !request.isWrite) return;
      leastReady = Math.min(
        leastReady,
        (await lab.api.list('Pod', { labelSelector: 'app=app' })).filter(isUp).length,
      );
    });
    expect(expectExit(await lab.storage(ROLL, { via })).stdout).toContain('Longest downtime of a replica');
    await set.expectOn('fixed');
    expect([leastReady, ...[0, 1, 2].map(set.starts)]).toEqual([3, 2, 2, 2]);
    expect(expectExit(await lab.storage(ROLL)).stdout).toContain('Nothing to do');

    const { stderr } = expectExit(await lab.storage('rollback app --discard-writes --yes', { via }));
    expect(stderr.match(/\d\. Delete pod\/app-\d \(the placeholder\)/g)).toHaveLength(3);
    expect(stderr).not.toContain('(node:');
    await set.expectOriginal();
    expect([leastReady, ...[0, 1, 2].map(set.starts)]).toEqual([3, 3, 3, 3]);
  });

  test.runIf(FULL_SUITE)(
    "moves one replica's claim alone, and is resumed while its StatefulSet is absent",
    async ({ lab }) => {
      const set = await deployReplicas(lab, { replicas: 2 });
      await (
        await runUntil(lab, 'move pvc/data-app-0 --class fixed --rolling --yes', createsClaim('data-app-0'))
      ).kill();
      expect(await lab.api.find('StatefulSet', 'app')).toBeUndefined();
      expectExit(await lab.storage('resume pvc/data-app-0 --yes'));
      await set.expectOn('fixed', [0], 'standard');
      expect([0, 1].map(set.starts)).toEqual([2, 1]);
    },
  );
});

describe.runIf(FULL_SUITE).concurrent('move --rolling, when', () => {
  test('the budget allows no eviction, waits, and holds no pod meanwhile', async ({ lab }) => {
    const set = await deployReplicas(lab, { replicas: 2 });
    const allow = async (maxUnavailable) => {
      const { metadata } = await lab.api.patch('PodDisruptionBudget', 'app', { spec: { maxUnavailable } });
      await lab.api.until(
        'PodDisruptionBudget',
        'app',
        ({ status }) => status.observedGeneration === metadata.generation,
      );
    };
    const paused = await runUntil(lab, ROLL, evicts('app-1'));
    await allow(0);
    const result = paused.proceed();
    await paused.run.printed('disruption budget');
    expect((await lab.api.get('Pod', 'app-1')).metadata.finalizers).toBeUndefined();
    expect(set.starts(1)).toBe(1);
    await allow(1);
    expectExit(await result);
    await set.expectOn('fixed');
  });

  test('another replica is not Ready, waits for it', async ({ lab }) => {
    lab.requireLab();
    const set = await deployReplicas(lab, { replicas: 2, podManagementPolicy: 'Parallel' });
    const spoil = (value) =>
      lab.api.patch('Pod', 'app-0', { metadata: { annotations: { [POD.neverReady]: value } } });
    const paused = await runUntil(lab, ROLL, entering('stop'));
    await spoil('true');
    await lab.api.until('StatefulSet', 'app', ({ status }) => status.readyReplicas === 1);
    const result = paused.proceed();
    await paused.run.printed('pod/app-0 is not Ready');
    await spoil(null);
    expectExit(await result);
    await set.expectOn('fixed');
  });

  test('someone creates the StatefulSet while a claim is absent, starts no replica on a blank one', async ({
    lab,
  }) => {
    const set = await deployReplicas(lab, { replicas: 2 });
    const { spec } = await lab.api.get('StatefulSet', 'app');
    await (await runUntil(lab, ROLL, createsClaim('data-app-0'))).kill();
    await lab.api.create({ kind: 'StatefulSet', metadata: { name: 'app' }, spec });
    await lab.api.until(PVC, 'data-app-0', isBound);
    expect(expectExit(await lab.storage('resume app --yes')).stderr).toContain('without the data');
    await set.expectOn('fixed');
    expect([0, 1].map(set.starts)).toEqual([2, 2]);
  });

  test('a write fails in a later swap, says that the other replica runs', async ({ lab }) => {
    const set = await deployReplicas(lab, { replicas: 2 });
    const via = await lab.proxy(
      (request, exchange) => createsClaim('data-app-0')(request) && exchange.respond(400),
    );
    const { stderr } = expectExit(await lab.storage(ROLL, { via }), 1);
    expect(stderr).toMatch(/UP: sts\/app has 1\/2 Ready.*has been deleted for the swap/s);
    expectExit(await lab.storage('rollback app --discard-writes --yes'));
    await set.expectOriginal();
  });

  test.for([
    ['a pod held', entering('swap'), []],
    ['a claim absent', createsClaim('data-app-0'), [1]],
    [
      'a claim not yet bound',
      ({ isWrite, body }) => isWrite && body?.spec?.claimRef?.name === 'data-app-0',
      [1],
    ],
    ['a blank claim that someone has caused', createsClaim('data-app-1'), [], true],
  ])(
    'it is abandoned with %s, leaves each replica on its data',
    async ([, moment, moved, isApplied], { lab }) => {
      const set = await deployReplicas(lab, { replicas: 2 });
      const { spec } = await lab.api.get('StatefulSet', 'app');
      await (await runUntil(lab, ROLL, moment)).kill();
      if (isApplied) {
        await lab.api.create({ kind: 'StatefulSet', metadata: { name: 'app' }, spec });
        await lab.api.until(PVC, 'data-app-1', isBound);
      }
      const { json } = expectExit(await lab.storage('abandon app --yes -o json'));
      for (const line of json.operations[0].next.filter((one) => one.startsWith('kubectl')))
        expectExit(await runLine(lab, line));
      await lab.api.untilAll(PVC, (claims) => claims.length === 2);
      await set.expectOn('fixed', moved, moved.length > 0 || isApplied ? 'fixed' : 'standard');
    },
  );

  test('a copy fails after a replica has started unrecorded, does not roll that back', async ({ lab }) => {
    const set = await deployReplicas(lab, { replicas: 2 });
    await (await runUntil(lab, ROLL, entering('start'))).kill();
    await lab.untilReady('app-1');
    const via = await lab.proxy(async ({ isWrite, verb, body }, exchange) => {
      if (!isWrite || verb !== 'create' || body.metadata.name !== 'data-app-0-copy') return;
      body.spec.containers[0].command = ['false'];
      exchange.respond(201, { body: await lab.api.create(body) });
    });
    expect(expectExit(await lab.storage('resume app --yes', { via }), 1).stderr).not.toContain(
      'Rolling back',
    );
    expectExit(await lab.storage('resume app --yes'));
    await set.expectOn('fixed');
    expect([0, 1].map(set.starts)).toEqual([2, 2]);
  });
});
