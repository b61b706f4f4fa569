import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { expectExit, PV, PVC } from '../../support/expectations.ts';
import {
  appInZoneA,
  expectCopies,
  expectMoved,
  expectNotMoved,
  temporaryClaim,
  zoneOfVolume,
} from '../../support/moving.ts';
import { deletesClaim, entering, runUntil } from '../../support/pausing.ts';
import { deployReplicas } from '../../support/replicas.ts';
import { bySnapshot, expectToolsGone, holdSnapshots } from '../../support/snapshot-moves.ts';

const MOVE = 'move deploy/app --class fixed --yes';
const creates =
  (wanted, pattern = /./) =>
  ({ verb, resource, body, isWrite }) =>
    isWrite && verb === 'create' && resource === wanted && pattern.test(body.metadata.name);

async function runOnce(lab) {
  await lab.api.patch('Deployment', 'app', { spec: { replicas: 1 } });
  await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
}

describe.concurrent('move --method snapshot', () => {
  test('never uses the snapshot of a run after which the application has run again', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, `${MOVE} ${await bySnapshot(lab)}`, deletesClaim(app.claim))).kill();
    const stale = (await temporaryClaim(lab)).spec.volumeName;
    await runOnce(lab);
    const newer = await lab.data.seed(app.claim);

    expectExit(await lab.storage('resume app --yes'));
    const [volume] = await expectMoved(
      lab,
      { ...app, expectData: (claim) => lab.data.expect(claim, newer) },
      'fixed',
    );
    expect(volume).not.toBe(stale);
    await expectToolsGone(lab);

    await lab.api.until(PV, app.volume, ({ status }) => status.phase === 'Released');
    lab.expectDestroyed(app.volume);
    expectExit(await lab.storage('cleanup --yes'));
    expect(await lab.api.find(PV, app.volume)).toBeUndefined();
  });

  test('starts the application again on its old volume if the final snapshot is slow', async ({ lab }) => {
    const app = await lab.deployApp();
    const paused = await runUntil(
      lab,
      `${MOVE} ${await bySnapshot(lab)} --max-downtime 15s`,
      entering('stop'),
    );
    await holdSnapshots(lab, app.volume);
    const { stderr } = expectExit(await paused.proceed(), 1);
    expect(stderr).toMatch(/within the 15s of --max-downtime: volumesnapshot\S+ is not yet ready/);
    await expectNotMoved(lab, app);
    await expectToolsGone(lab);
  });

  describe.runIf(FULL_SUITE)('rarer cases', () => {
    test('takes a raw block volume to another zone, and tries that before it stops anything', async ({
      lab,
    }) => {
      const app = await appInZoneA(lab, { block: true });
      expectExit(await lab.storage(`move pvc/${app.claim} --zone zone-b --yes ${await bySnapshot(lab)}`));
      const [volume] = await expectMoved(lab, app, 'late');
      expect(await zoneOfVolume(lab, volume)).toBe('zone-b');
      expect((await lab.api.get(PVC, app.claim)).spec.volumeMode).toBe('Block');
      await expectToolsGone(lab);
      const events = lab.ledger().filter(({ event }) => /mount|snapshot/.test(event));
      const story = events.map(({ event, pod }) => (pod?.endsWith('-trial') ? `trial ${event}` : event));
      expect(story.filter((one) => one !== 'trial unmount')).toEqual([
        'mount',
        'snapshot',
        'trial mount',
        'unmount',
        'snapshot',
        'trial mount',
        'mount',
      ]);
    });

    test("stops nothing if the trial's restore alone exceeds --max-downtime", async ({ lab }) => {
      const app = await lab.deployApp();
      const { stderr } = expectExit(
        await lab.storage(`${MOVE} ${await bySnapshot(lab)} --max-downtime 0`),
        1,
      );
      expect(stderr).toContain('kubectl storage modify deploy/app --class fixed');
      expect(lab.ledger(app.volume).filter(({ event }) => event === 'unmount')).toEqual([]);
      expect(stderr).toMatch(/for the restore alone.*\n +kubectl storage resume \S+ --max-downtime none/s);
      expectExit(await lab.storage('resume app --yes --max-downtime none'));
      await expectMoved(lab, app, 'fixed');
      await expectToolsGone(lab);
      expect(lab.ledger(app.volume).filter(({ event }) => event === 'snapshot')).toHaveLength(2);
    });

    test('stops nothing if the first snapshot is slow, and a rollback removes it', async ({ lab }) => {
      const app = await lab.deployApp();
      await holdSnapshots(lab, app.volume);
      expectExit(await lab.storage(`${MOVE} ${await bySnapshot(lab)} --timeout 3s`), 1);
      expectExit(await lab.storage('rollback app --yes'));
      expect(lab.ledger(app.volume).filter(({ event }) => event === 'unmount')).toEqual([]);
      await expectNotMoved(lab, app);
      await expectToolsGone(lab);
    });

    test('rolls back if a pod runs on the old volume after the final snapshot', async ({ lab }) => {
      const app = await lab.deployApp();
      const paused = await runUntil(
        lab,
        `${MOVE} ${await bySnapshot(lab)}`,
        creates('persistentvolumeclaims', /-new-/),
      );
      await lab.api.create({
        kind: 'Pod',
        metadata: { name: 'job' },
        spec: app.deployment.spec.template.spec,
      });
      await lab.untilReady('job');
      await lab.api.remove('Pod', 'job');
      await lab.api.untilGone('Pod', 'job');
      expect(expectExit(await paused.proceed(), 1).stderr).toContain('Someone started pod/job');
      await expectNotMoved(lab, app);
      await expectToolsGone(lab);
    });

    test('lets a later replica start again on its old volume, and goes on from there', async ({ lab }) => {
      const set = await deployReplicas(lab, { replicas: 2 });
      const command = `move sts/app --class fixed --rolling --yes --max-downtime 15s ${await bySnapshot(lab)}`;
      const paused = await runUntil(lab, command, entering('stop'));
      const release = await holdSnapshots(lab, set.volumes[0]);
      expectExit(await paused.proceed(), 1);
      await lab.api.until('StatefulSet', 'app', ({ status }) => status.readyReplicas === 2);
      expect([set.starts(0), (await lab.api.get(PVC, 'data-app-0')).spec.volumeName]).toEqual([
        2,
        set.volumes[0],
      ]);

      await release();
      await lab.api.until(PVC, 'data-app-0', ({ metadata }) => metadata.finalizers.length === 1);
      expectExit(await lab.storage('resume app --yes --max-downtime 5m'));
      await set.expectOn('fixed');
      await expectToolsGone(lab);
    });

    test('runs a saved batch, and with --snapshot keeps the final snapshots', async ({ lab }) => {
      const apps = [await lab.deployApp({ claims: ['data', 'wal'] }), await lab.deployApp({ name: 'web' })];
      const flags = `--from-class standard --class fixed --parallel 2 --snapshot ${await bySnapshot(lab)}`;
      expect(expectExit(await lab.storage(`move ${flags} --out plan.yaml`)).stdout).toContain('by snapshot');
      expectExit(await lab.storage('apply plan.yaml --yes'));
      expectCopies(
        lab,
        apps.flatMap(({ volumes }) => volumes),
      );
      for (const app of apps)
        for (const [index, claim] of app.claims.entries()) {
          expect((await lab.api.get(PVC, claim)).spec.storageClassName).toBe('fixed');
          await app.expectData(claim, index);
        }
      await expectToolsGone(lab, 3);
      for (const { metadata } of await lab.api.list('VolumeSnapshot'))
        expect(metadata.name).not.toContain('-try-');
    });

    test('removes its tools when it is abandoned', async ({ lab }) => {
      const app = await lab.deployApp();
      await (await runUntil(lab, `${MOVE} ${await bySnapshot(lab)}`, deletesClaim(app.claim))).kill();
      expectExit(await lab.storage('abandon app --yes'));
      await runOnce(lab);
      await app.expectData(app.claim);
      await expectToolsGone(lab);
    });
  });
});
