import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { scale } from '../support/by-hand.ts';
import { expectExit, expectMigrated, expectOriginal, PVC } from '../support/expectations.ts';
import { expectFreshSnapshot } from '../support/moving.ts';
import { entering, runUntil } from '../support/pausing.ts';

test.concurrent('rename --snapshot cuts it while no pod has the disk', async ({ lab }) => {
  const app = await lab.deployApp();
  expectExit(await lab.storage('rename app-data pages --snapshot --yes'));
  await app.expectData('pages');
  const events = lab.ledger(app.volume).map(({ event }) => event);
  expect(events.filter((event) => /mount|snapshot/.test(event))).toEqual([
    'mount',
    'unmount',
    'snapshot',
    'mount',
  ]);
});

describe.concurrent('migrate --snapshot', () => {
  test('cuts it before the new pod starts, says how to restore it, and keeps it in a rollback', async ({
    lab,
  }) => {
    lab.requireLab();
    const app = await lab.deployApp();
    const { stdout } = expectExit(await lab.storage('migrate --snapshot app --yes'));
    await expectMigrated(lab, app);
    await expectFreshSnapshot(lab, app.volume);

    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
    const [{ metadata }] = await lab.api.list('VolumeSnapshot');
    expect(stdout).toContain(`kubectl storage restore volumesnapshot/${metadata.name} data-app-0 --replace`);
    expectExit(await lab.storage(`restore ${metadata.name} restored --yes`));
    lab.expectCopy((await lab.api.get(PVC, 'restored')).spec.volumeName);
    await app.expectData('restored');
  });

  test.runIf(FULL_SUITE)('keeps it when it is resumed, in the class that was named', async ({ lab }) => {
    const app = await lab.deployApp();
    await (
      await runUntil(lab, 'migrate app --snapshot=standard --claims keep --yes', entering('start'))
    ).kill();
    expectExit(await lab.storage('resume app --yes'));
    await expectMigrated(lab, app, app.claims);
    const snapshots = await lab.api.list('VolumeSnapshot');
    expect(snapshots.map(({ spec }) => spec.volumeSnapshotClassName)).toEqual(['standard']);
  });

  test.runIf(FULL_SUITE)('takes another if a pod has run between two runs', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, 'migrate app --snapshot --claims keep --yes', entering('start'))).kill();
    await scale(lab, 'StatefulSet', 1);
    await lab.untilReady('app-0');
    await scale(lab, 'StatefulSet', 0);
    await lab.api.untilGone('Pod', 'app-0');
    expectExit(await lab.storage('resume app --yes'));
    await expectMigrated(lab, app, app.claims);
    expect(await lab.api.list('VolumeSnapshot')).toHaveLength(2);
  });

  test('is refused where the driver has no class', async ({ lab }) => {
    await lab.deployApp({ class: 'files' });
    expect(expectExit(await lab.storage('migrate app --snapshot --yes'), 3).stderr).toContain(
      'no default snapshot class',
    );
    expect(await lab.writes()).toEqual([]);
  });
});
