import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { expectExit, policyOf, PV, PVC } from '../../support/expectations.ts';
import { expectCopies, zoneOfVolume } from '../../support/moving.ts';
import { deployStatefulSet } from '../../support/scenes.ts';
import { appPastSnapshot, snapshotOf } from '../../support/snapshots.ts';

describe.concurrent('restore', () => {
  test('--replace takes the application back on a WaitForFirstConsumer class, and rollback forward again', async ({
    lab,
  }) => {
    const { app, snapshot, expectRestored, expectNotRestored } = await appPastSnapshot(lab, {
      class: 'late',
    });
    const command = `restore volumesnapshot/${snapshot} app-data --yes`;
    expect(expectExit(await lab.storage(command), 3).stderr).toContain('--replace');
    expectExit(await lab.storage(`${command} --replace`));
    await expectRestored();
    const { volumeName } = (await lab.api.get(PVC, app.claim)).spec;
    expect(await zoneOfVolume(lab, volumeName)).toBe(await zoneOfVolume(lab, app.volume));

    expectExit(await lab.storage('rollback pvc/app-data --discard-writes --yes'));
    await expectNotRestored();
    expect(await policyOf(lab, volumeName)).toBe('Retain');
  });

  test('--restore-reclaim-policy makes only the new volume Delete, until a rollback', async ({ lab }) => {
    const { app, snapshot, expectNotRestored } = await appPastSnapshot(lab, {});
    expectExit(await lab.storage(`restore ${snapshot} app-data --replace --restore-reclaim-policy --yes`));
    const { volumeName } = (await lab.api.get(PVC, app.claim)).spec;
    expect([await policyOf(lab, app.volume), await policyOf(lab, volumeName)]).toEqual(['Retain', 'Delete']);
    expectExit(await lab.storage('rollback pvc/app-data --discard-writes --yes'));
    await expectNotRestored();
    expect(await policyOf(lab, volumeName)).toBe('Retain');
  });

  test.runIf(FULL_SUITE)(
    'into a new claim stops nothing, does nothing the second time, and rolls back',
    async ({ lab }) => {
      const { app, snapshot } = await appPastSnapshot(lab, { class: 'late' });
      expectExit(await lab.storage(`restore ${snapshot} copy --yes`));
      expectCopies(lab, app.volumes);
      await app.expectData('copy');
      expect(await lab.api.find('Pod', app.pod.metadata.name)).toBeDefined();
      expect(expectExit(await lab.storage(`restore ${snapshot} copy --yes -o json`)).json.status).toBe(
        'unchanged',
      );
      const { volumeName } = (await lab.api.get(PVC, 'copy')).spec;
      expectExit(await lab.storage('rollback pvc/copy --yes'));
      expect(await lab.api.find(PVC, 'copy')).toBeUndefined();
      expect(await policyOf(lab, volumeName)).toBe('Retain');
    },
  );

  test.runIf(FULL_SUITE)(
    'brings back a claim that was deleted with its disk, under a pod that waits for it',
    async ({ lab }) => {
      const { app, snapshot } = await appPastSnapshot(lab, { class: 'late' });
      lab.expectDestroyed(app.volume);
      await lab.api.remove(PVC, app.claim);
      await lab.api.remove('Pod', app.pod.metadata.name);
      await lab.api.untilGone(PV, app.volume);
      expectExit(await lab.storage(`restore ${snapshot} app-data --yes`));
      expectCopies(lab, app.volumes);
      await app.expectData(app.claim);
      expect((await lab.api.get('Deployment', 'app')).status.readyReplicas).toBe(1);
    },
  );

  test.runIf(FULL_SUITE)(
    'replaces one claim of a StatefulSet that deletes claims, and cleanup keeps the displaced volume',
    async ({ lab }) => {
      lab.requireLab();
      const retention = { whenDeleted: 'Delete', whenScaled: 'Delete' };
      await deployStatefulSet(lab, { replicas: 2, persistentVolumeClaimRetentionPolicy: retention });
      const originals = (await lab.api.list(PVC)).map(({ spec }) => spec.volumeName);
      const [first, second] = [await lab.data.seed('data-app-0'), await lab.data.seed('data-app-1')];
      const snapshot = await snapshotOf(lab, 'data-app-1');
      await lab.data.seed('data-app-1');
      expectExit(await lab.storage(`restore ${snapshot} data-app-1 --replace --yes`));
      expectCopies(lab, originals);
      await lab.api.until(PV, originals[1], ({ status }) => status.phase === 'Released');
      const { kept } = expectExit(await lab.storage('cleanup --yes -o json')).json;
      expect(kept).toMatchObject([
        { volume: originals[1], holds: expect.stringContaining('before the restore') },
      ]);
      await lab.data.expect('data-app-0', first);
      await lab.data.expect('data-app-1', second);
      expect(await lab.api.list('VolumeSnapshot')).toHaveLength(1);
    },
  );

  test.runIf(FULL_SUITE)(
    'stops nothing until a pod has mounted the volume, and can be resumed',
    async ({ lab }) => {
      const { app, snapshot, expectRestored } = await appPastSnapshot(lab);
      // The lab's node mounts nothing for a pod until its ConfigMaps exist.
      const via = await lab.proxy(async ({ isWrite, verb, resource, body }, exchange) => {
        if (!isWrite || verb !== 'create' || resource !== 'pods') return;
        body.spec.volumes.push({ name: 'absent', configMap: { name: 'absent' } });
        exchange.respond(201, { body: await lab.api.create(body) });
      });
      const run = lab.spawnStorage(`restore ${snapshot} app-data --replace --yes`, { via });
      await run.printed(/has not mounted the new volume/);
      await lab.api.remove('Pod', 'app-data-trial');
      expect(expectExit(await run.result, 1).stderr).toContain('before it had mounted');
      expect((await lab.api.get('Pod', app.pod.metadata.name)).metadata.deletionTimestamp).toBeUndefined();
      expectExit(await lab.storage('resume pvc/app-data --yes'));
      await expectRestored();
    },
  );

  test.runIf(FULL_SUITE)(
    'tries a block device in a namespace that admits only restricted pods',
    async ({ lab }) => {
      lab.requireLab();
      const app = await lab.deployApp({ block: true });
      const snapshot = await snapshotOf(lab, app.claim);
      const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
      await lab.api.patch('Namespace', lab.namespace, { metadata: { labels } });
      expectExit(await lab.storage(`restore ${snapshot} copy --yes`));
      expectCopies(lab, app.volumes);
      const { volumeName } = (await lab.api.get(PVC, 'copy')).spec;
      expect(lab.ledger(volumeName)).toContainEqual(
        expect.objectContaining({ event: 'mount', pod: `${lab.namespace}/copy-trial` }),
      );
    },
  );

  test.runIf(FULL_SUITE)('refuses what cannot work', async ({ lab }) => {
    const { snapshot } = await appPastSnapshot(lab);
    for (const [words, id] of [
      ['absent copy', 'not-found'],
      [`${snapshot} copy --size 1Mi`, 'does-not-fit'],
      [`${snapshot} copy --class files`, 'no-class'],
      [`${snapshot} copy --node absent`, 'no-common-node'],
    ]) {
      const { findings } = expectExit(await lab.storage(`restore ${words} --yes -o json`), 3).json;
      expect(findings.filter(({ severity }) => severity === 'error')).toMatchObject([{ id }]);
    }
  });
});
