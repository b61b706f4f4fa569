import { existsSync, mkdirSync } from 'node:fs';
import { DISK_DRIVER } from '../../../lab/driver/classes.ts';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { claim, inPhase } from '../../support/by-hand.ts';
import { expectExit, isHeartbeat, PV, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, idleClaim, moveClaim } from '../../support/moving.ts';
import { runUntil } from '../../support/pausing.ts';
import { upgradeCameFirst } from '../../support/scenes.ts';
import { snapshotOf } from '../../support/snapshots.ts';

const exists = (lab, volume) => existsSync(lab.disk(volume));

/** Neither a plain cleanup nor one that names the volume deletes it. Gives what the first said of it. */
async function expectKept(lab, volume) {
  const { kept } = expectExit(await lab.storage('cleanup --yes -o json')).json;
  expectExit(await lab.storage(`cleanup pv/${volume} --yes`), 3);
  expect(exists(lab, volume)).toBe(true);
  return kept.find((one) => one.volume === volume);
}

async function expectDeletedBy(lab, command, volume) {
  lab.expectDestroyed(volume);
  for (const paste of [1, 2])
    expect(await runLine(lab, `${command} --yes`), `paste ${paste}`).toMatchObject({ code: 0 });
  expect(exists(lab, volume)).toBe(false);
}

describe.skipIf(CANNOT_COPY).concurrent('cleanup keeps', () => {
  test('the new volume of a move that was rolled back, until it is named with --discard-data', async ({
    lab,
  }) => {
    const idle = await idleClaim(lab, 'data');
    const volume = await moveClaim(lab, 'data');
    expectExit(await lab.storage('rollback pvc/data --discard-writes --yes'));
    const kept = await expectKept(lab, volume);
    expect(kept).toMatchObject({
      onlyCopy: true,
      holds: expect.stringContaining('between the move and its rollback'),
    });
    expectExit(await lab.storage('cleanup --discard-data --yes'), 2);
    expectExit(await lab.storage(`cleanup pv/${idle.volume} --discard-data --yes`), 3);
    await expectDeletedBy(lab, kept.next.at(-1), volume);
    await lab.data.expect('data', idle.text);
  });

  test('the old volume while the application is not Ready, even if that begins after the plan', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    await moveClaim(lab, app.claim);
    const held = await runUntil(lab, `cleanup pv/${app.volume} --yes`, ({ isWrite }) => isWrite);
    const template = { spec: { nodeSelector: { 'example.com/none': 'none' } } };
    await lab.api.patch('Deployment', 'app', {
      spec: { strategy: { type: 'Recreate', rollingUpdate: null }, template },
    });
    await lab.api.until('Deployment', 'app', ({ status }) => !status.readyReplicas);
    expect(expectExit(await held.proceed(), 1).stderr).toContain('deploy/app is not Ready');
    expect((await expectKept(lab, app.volume)).why).toContain('deploy/app is not Ready');
  });

  test('what --replace displaced, even once its record is pruned', async ({ lab }) => {
    const scene = await upgradeCameFirst(lab);
    const { stdout } = expectExit(await lab.storage(`${scene.command} --yes`));
    await scene.expectDone();
    expectExit(await lab.storage('status --prune --yes'));
    await expectKept(lab, scene.displaced);
    await expectDeletedBy(lab, /kubectl storage cleanup .*/.exec(stdout)[0], scene.displaced);
  });

  test('a volume that has a snapshot, whatever the flags', async ({ lab }) => {
    const idle = await idleClaim(lab, 'data');
    const snapshot = await snapshotOf(lab, 'data');
    await moveClaim(lab, 'data');
    expect((await expectKept(lab, idle.volume)).why).toContain(snapshot);
    expectExit(await lab.storage(`cleanup pv/${idle.volume} --discard-data --yes`), 3);
    await lab.kubectl(`delete volumesnapshot/${snapshot}`);
    await expectDeletedBy(lab, 'kubectl storage cleanup pvc/data', idle.volume);
  });

  test('the disk of a volume that only says that it was provisioned', async ({ lab }) => {
    const name = lab.uniqueName('share');
    const metadata = { name, annotations: { 'pv.kubernetes.io/provisioned-by': DISK_DRIVER } };
    const spec = { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], storageClassName: name };
    mkdirSync(lab.disk(name));
    await lab.api.create({
      kind: PV,
      metadata,
      spec: { ...spec, csi: { driver: DISK_DRIVER, volumeHandle: name } },
    });
    await idleClaim(lab, 'data', name);
    await moveClaim(lab, 'data');
    const { findings } = expectExit(await lab.storage('cleanup --yes -o json')).json;
    expect(findings.map(({ id }) => id)).toContain('disk-stays');
    expect([await lab.api.find(PV, name), exists(lab, name)]).toEqual([undefined, true]);
  });
});

describe.skipIf(CANNOT_COPY).concurrent('cleanup takes', () => {
  test('only what is named or selected, in any order', async ({ lab }) => {
    const [one, other] = await Promise.all([
      idleClaim(lab, 'one'),
      idleClaim(lab, 'other', 'standard', { labels: { team: 'b' } }),
    ]);
    const [middle] = await Promise.all([moveClaim(lab, 'one'), moveClaim(lab, 'other')]);
    const { stdout } = expectExit(await lab.storage('move pvc/one --class standard --yes'));
    lab.expectCopy((await lab.api.get(PVC, 'one')).spec.volumeName);
    await lab.api.until(PV, middle, inPhase('Released'));
    expectExit(await lab.storage('cleanup pvc/none --yes'), 3);

    await expectDeletedBy(lab, /kubectl storage cleanup .*/.exec(stdout)[0], middle);
    expect([one, other].map(({ volume }) => exists(lab, volume))).toEqual([true, true]);
    await expectDeletedBy(lab, 'kubectl storage cleanup -l team=b', other.volume);
    expect(exists(lab, one.volume)).toBe(true);
    await expectDeletedBy(lab, 'kubectl storage cleanup pvc/one', one.volume);
    await lab.data.expect('one', one.text);
  });

  test.runIf(FULL_SUITE)(
    'a volume whose namespace is gone, if its data lives on in another',
    async ({ lab }) => {
      const namespace = lab.uniqueName('gone');
      await lab.kubectl(`create namespace ${namespace}`);
      await lab.api.in(namespace).until('ServiceAccount', 'default', () => true);
      await lab.api.in(namespace).create(claim('data'));
      const { spec } = await lab.api.in(namespace).until(PVC, 'data', inPhase('Bound'));
      const text = await lab.data.seed('data', namespace);
      expectExit(await lab.storage(`move pvc/data --class fixed --yes -n ${namespace}`));
      expectExit(
        await lab.storage(`rename pvc/data data --to-namespace ${lab.namespace} --yes -n ${namespace}`),
      );
      await lab.kubectl(`delete namespace ${namespace}`);
      await expectDeletedBy(lab, `kubectl storage cleanup pv/${spec.volumeName}`, spec.volumeName);
      await lab.data.expect('data', text);
    },
  );

  test.runIf(FULL_SUITE)('several volumes with no more lists than one', async ({ lab }) => {
    const listsFor = async (names) => {
      const idle = await Promise.all(names.map((name) => idleClaim(lab, name)));
      await Promise.all(names.map((name) => moveClaim(lab, name)));
      for (const { volume } of idle) lab.expectDestroyed(volume);
      const via = await lab.proxy(() => undefined);
      expectExit(await lab.storage('cleanup --yes', { via }));
      expect(idle.filter(({ volume }) => exists(lab, volume))).toEqual([]);
      return via.requests.filter((request) => request.verb === 'list' && !isHeartbeat(request)).length;
    };
    const forOne = await listsFor(['a']);
    expect(await listsFor(['b', 'c', 'd', 'e'])).toBeLessThanOrEqual(forOne);
  });
});
