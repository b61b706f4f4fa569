import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { scale } from '../../support/by-hand.ts';
import { expectExit, PVC } from '../../support/expectations.ts';
import { expectCopies } from '../../support/moving.ts';
import { deployStatefulSet } from '../../support/scenes.ts';
import { appPastSet } from '../../support/snapshots.ts';
import { deletesClaim, runUntil } from '../../support/pausing.ts';
import { runLine } from '../../harness/doc-commands.ts';

async function refusalOf(lab, command) {
  const { findings } = expectExit(await lab.storage(`${command} --yes -o json`), 3).json;
  const [only, ...others] = findings.filter(({ severity }) => severity === 'error');
  expect(others).toEqual([]);
  return { ...only, advice: /(?<=kubectl storage )restore .*/.exec([only.fix].flat().join('\n'))?.[0] };
}

describe.concurrent('the snapshots of one operation', () => {
  test('are restored together in one outage, and only once', async ({ lab }) => {
    const { app, command, snapshots, expectRestored } = await appPastSet(lab, { class: 'late' });
    expect(await refusalOf(lab, `restore ${snapshots[1]} app-wal --replace`)).toMatchObject({
      id: 'part-of-set',
      advice: command,
    });
    const before = lab.ledger().length;
    expectExit(await lab.storage(`${command} --yes`));
    await expectRestored();
    const events = lab
      .ledger()
      .slice(before)
      .filter(({ event }) => /mount/.test(event));
    expect(
      events.map(({ event, workload }) => `${workload === 'Deployment/app' ? 'app' : 'trial'} ${event}`),
    ).toEqual(
      ['trial mount', 'trial unmount', 'app unmount', 'app mount'].flatMap((event) => [event, event]),
    );

    const newer = await lab.data.seed(app.claims[1]);
    expect(expectExit(await lab.storage(`${command} --yes -o json`)).json.status).toBe('unchanged');
    await lab.data.expect(app.claims[1], newer);
  });

  test.runIf(FULL_SUITE)('can be restored one by one while the workload is scaled to 0', async ({ lab }) => {
    const { snapshots, expectRestored } = await appPastSet(lab);
    await scale(lab, 'Deployment', 0);
    const warns = async (words) =>
      expectExit(await lab.storage(`restore ${words} --replace --yes -o json`)).json.findings.some(
        ({ id }) => id === 'part-of-set',
      );
    expect([await warns(`${snapshots[0]} app-data`), await warns(`${snapshots[1]} app-wal`)]).toEqual([
      true,
      false,
    ]);
    await scale(lab, 'Deployment', 1);
    await expectRestored();
  });

  test.runIf(FULL_SUITE)('follow a renamed claim, and are missed when deleted', async ({ lab }) => {
    const { app, command, snapshots } = await appPastSet(lab);
    expectExit(await lab.storage('rename app-wal log --yes'));
    expect(await refusalOf(lab, command)).toMatchObject({
      id: 'claim-renamed',
      advice: command.replace(' app-wal ', ' log '),
    });
    await lab.api.remove('VolumeSnapshot', snapshots[1]);
    const single = `restore ${snapshots[0]} app-data --replace`;
    expect(await refusalOf(lab, single)).toMatchObject({ id: 'part-of-set', advice: undefined });
    expectExit(await lab.storage(`${single} --alone --yes`));
    expectCopies(lab, app.volumes);
    await app.expectData('app-data', 0);
    expect((await lab.api.get(PVC, 'log')).spec.volumeName).toBe(app.volumes[1]);
  });

  test.runIf(FULL_SUITE)('are refused for a claim that was moved and then renamed', async ({ lab }) => {
    const { app, command } = await appPastSet(lab);
    expectExit(await lab.storage('move pvc/app-wal --size 2Gi --yes'));
    expectExit(await lab.storage('rename app-wal log --yes'));
    expectCopies(lab, app.volumes);
    expect(await refusalOf(lab, command)).toMatchObject({ id: 'claim-renamed', object: 'pvc/app-wal' });
  });

  test.runIf(FULL_SUITE)('are not resumed once the application has run on half of them', async ({ lab }) => {
    const { app, command } = await appPastSet(lab);
    await (await runUntil(lab, `${command} --yes`, deletesClaim('app-wal'))).kill();
    await scale(lab, 'Deployment', 1);
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
    expect(await refusalOf(lab, 'resume pvc/app-data')).toMatchObject({ id: 'part-of-set' });
    const { stdout } = expectExit(await lab.storage('abandon pvc/app-data --yes'));
    expect(stdout).not.toMatch(/storage (rebind|rename)/);
    expectExit(await lab.storage(`${command} --discard-writes --yes`));
    expectCopies(lab, app.volumes);
    for (const [index, claim] of app.claims.entries()) await app.expectData(claim, index);
  });

  test.runIf(FULL_SUITE)('are not restored again after a claim was lost and rebound', async ({ lab }) => {
    const { app, snapshots } = await appPastSet(lab);
    const command = `restore ${snapshots[0]} app-data --replace --alone`;
    expectExit(await lab.storage(`${command} --yes`));
    expectCopies(lab, app.volumes);
    const { volumeName } = (await lab.api.get(PVC, 'app-data')).spec;
    await scale(lab, 'Deployment', 0);
    await lab.api.remove(PVC, 'app-data');
    await lab.api.until('PersistentVolume', volumeName, ({ status }) => status.phase === 'Released');
    expectExit(await lab.storage(`rebind pv/${volumeName} app-data --yes`));
    expect(await refusalOf(lab, command)).toMatchObject({ id: 'already-restored' });
  });

  test.runIf(FULL_SUITE)('replace a Lost claim, once the advice is followed', async ({ lab }) => {
    const { app, command } = await appPastSet(lab);
    await scale(lab, 'Deployment', 0);
    lab.expectDestroyed(app.volumes[1]);
    await lab.api.remove('PersistentVolume', app.volumes[1]);
    await lab.api.patch('PersistentVolume', app.volumes[1], { metadata: { finalizers: null } });
    await lab.api.until(PVC, 'app-wal', ({ status }) => status.phase === 'Lost');
    const { fix } = await refusalOf(lab, command);
    for (const line of fix.match(/^kubectl .*/gm)) expectExit(await runLine(lab, line));
    await lab.api.untilGone(PVC, 'app-wal');
    expectExit(await lab.storage(`${command} --yes`));
    expectCopies(lab, app.volumes);
    await scale(lab, 'Deployment', 1);
    await app.expectData('app-wal', 1);
  });

  test.runIf(FULL_SUITE)('are told from others after a restore and a rename', async ({ lab }) => {
    const { app, command, snapshots } = await appPastSet(lab);
    expectExit(await lab.storage(`${command} --yes`));
    expectCopies(lab, app.volumes);
    expectExit(await lab.storage('rename app-wal log --yes'));
    const into = (snapshot) => `restore ${snapshot} log --replace --alone --dry-run`;
    expect(await refusalOf(lab, into(snapshots[1]))).toMatchObject({ id: 'already-restored' });
    expectExit(await lab.storage(into(snapshots[0])));
  });

  test.runIf(FULL_SUITE)('take every replica of a StatefulSet back', async ({ lab }) => {
    lab.requireLab();
    const retention = { whenDeleted: 'Delete', whenScaled: 'Delete' };
    await deployStatefulSet(lab, { replicas: 2, persistentVolumeClaimRetentionPolicy: retention });
    const originals = (await lab.api.list(PVC)).map(({ spec }) => spec.volumeName);
    const seed = () => Promise.all([0, 1].map((ordinal) => lab.data.seed(`data-app-${ordinal}`)));
    const texts = await seed();
    const { stdout } = expectExit(await lab.storage('snapshot sts/app --stop --yes'));
    await seed();
    expectExit(await lab.storage(`${/restore volumesnapshot.*/.exec(stdout)[0]} --yes`));
    expectCopies(lab, originals);
    for (const [ordinal, text] of texts.entries()) await lab.data.expect(`data-app-${ordinal}`, text);
    expect((await lab.api.get('StatefulSet', 'app')).status.readyReplicas).toBe(2);
  });
});
