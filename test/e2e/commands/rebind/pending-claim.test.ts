import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { isReady } from '../../harness/app.ts';
import { claim, inPhase, statefulSet } from '../../support/by-hand.ts';
import { expectExit, policyOf, PV, PVC } from '../../support/expectations.ts';
import { deletesClaim, runUntil } from '../../support/pausing.ts';
import { expectNothingToDo, expectRefusal, idleData } from '../../support/scenes.ts';

const CLAIM = 'data-app-0';

/** A Released volume, and a StatefulSet whose claim is Pending, since its class has no volumes. */
async function waitingApp(lab, spec = {}) {
  const { volume, text } = await idleData(lab, { released: true });
  const storageClassName = lab.uniqueName('manual');
  await lab.api.create(statefulSet({ volumeClaimTemplates: [claim('data', { storageClassName })], ...spec }));
  const pending = await lab.api.until(PVC, CLAIM, inPhase('Pending'));
  const expectOnData = async () => {
    expect(isReady(await lab.api.get('Pod', 'app-0'))).toBe(true);
    await lab.data.expect(CLAIM, text);
  };
  return { volume, pending, expectOnData, command: `rebind pv/${volume} ${CLAIM} --yes` };
}

describe.concurrent('rebind to a Pending claim', () => {
  test('ends with the application Ready on the data, and rolls back to a Pending claim', async ({ lab }) => {
    const { volume, pending, command, expectOnData } = await waitingApp(lab);
    expectExit(await lab.storage(command));
    await expectOnData();
    await expectNothingToDo(lab, `rebind pv/${volume} ${CLAIM}`);
    expectExit(await lab.storage(`rollback pv/${volume} --discard-writes --yes`));
    expect((await lab.api.get(PVC, CLAIM)).spec).toEqual(pending.spec);
    expect((await lab.api.until(PV, volume, inPhase('Released'))).spec).toMatchObject({
      persistentVolumeReclaimPolicy: 'Retain',
      claimRef: { name: 'app-data' },
    });
  });

  test.runIf(FULL_SUITE).for(['resume', 'rollback'])(
    'is killed while there is no claim, and then comes a %s',
    async (recovery, { lab }) => {
      const { volume, pending, command, expectOnData } = await waitingApp(lab);
      const creates = ({ isWrite, verb, name }) => isWrite && verb === 'create' && name === CLAIM;
      await (await runUntil(lab, command, creates)).kill();
      expectExit(await lab.storage(`${recovery} pv/${volume} --yes`));
      if (recovery === 'resume') await expectOnData();
      else expect((await lab.api.get(PVC, CLAIM)).spec).toEqual(pending.spec);
    },
  );

  test('retains a volume that the claim gets just before its deletion', async ({ lab }) => {
    const { pending, command, expectOnData } = await waitingApp(lab);
    const paused = await runUntil(lab, command, deletesClaim(CLAIM));
    const name = pending.spec.storageClassName;
    await lab.api.create({ kind: 'StorageClass', metadata: { name }, provisioner: 'disk.lab.test' });
    lab.defer(() => lab.api.remove('StorageClass', name));
    const late = (await lab.api.until(PVC, CLAIM, inPhase('Bound'))).spec.volumeName;
    expect(expectExit(await paused.proceed()).stderr).toContain(`is kept on pv/${late}`);
    await expectOnData();
    expect(await policyOf(lab, late)).toBe('Retain');
  });

  test.runIf(FULL_SUITE)('does not wait for a workload that lacks another volume too', async ({ lab }) => {
    const volumeClaimTemplates = ['data', 'logs'].map((name) => claim(name, { storageClassName: 'none' }));
    const { command } = await waitingApp(lab, { volumeClaimTemplates });
    const { json } = expectExit(await lab.storage(`${command} -o json`));
    expect(json.findings.map(({ id }) => id)).toContain('needs-other-claims');
  });

  test('needs --replace if the claim names another volume', async ({ lab }) => {
    const { volume, text } = await idleData(lab, { released: true });
    await lab.api.create(claim('data', { volumeName: 'gone' }));
    await expectRefusal(lab, `rebind pv/${volume} data`, 'name-taken');
    expectExit(await lab.storage(`rebind pv/${volume} data --replace --yes`));
    await lab.data.expect('data', text);
  });
});
