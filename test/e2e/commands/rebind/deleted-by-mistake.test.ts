import { deployStatefulSet } from '../../support/scenes.ts';
import { expectExit, PV, PVC } from '../../support/expectations.ts';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, sample, test } from '../../harness/index.ts';
import { runUntil } from '../../support/pausing.ts';

/** Runs the commands of a finding's fix as they are printed, and answers yes. */
async function follow(lab, { json }, id = 'being-deleted') {
  const { fix } = json.findings.find((finding) => finding.id === id);
  for (const line of fix.split('\n').filter((one) => one.startsWith('kubectl ')))
    expectExit(await runLine(lab, line.startsWith('kubectl storage') ? `${line} --yes` : line));
}

async function expectUp(lab, kind, claims, replicas = 1) {
  await lab.api.until(kind, 'app', ({ status }) => status.readyReplicas === replicas);
  for (const claim of claims)
    expect((await lab.api.get(PVC, claim)).metadata.deletionTimestamp).toBeUndefined();
}

describe.concurrent('deleted by mistake', () => {
  test("audit's advice puts a Deployment's claim back", async ({ lab }) => {
    const app = await lab.deployApp({ edit: ({ claims }) => (claims[0].metadata.labels = { team: 'wiki' }) });
    await lab.api.remove(PVC, app.claim);
    await follow(lab, await lab.storage('audit -o json'));
    await expectUp(lab, 'Deployment', [app.claim]);
    await app.expectData(app.claim);
    expect((await lab.api.get(PVC, app.claim)).metadata.labels).toMatchObject({ team: 'wiki' });
    expect(lab.ledger(app.volume).filter(({ event }) => event === 'mount')).toHaveLength(2);
  });

  test("rebind alone puts a StatefulSet's claim back, and so does its rollback", async ({ lab }) => {
    await deployStatefulSet(lab, {
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' },
    });
    const text = await lab.data.seed('data-app-0');
    const { volumeName } = (await lab.api.get(PVC, 'data-app-0')).spec;
    await lab.api.remove(PVC, 'data-app-0');
    for (const command of [`rebind pv/${volumeName} data-app-0`, `rollback pv/${volumeName}`]) {
      expectExit(await lab.storage(`${command} --yes`));
      await expectUp(lab, 'StatefulSet', ['data-app-0']);
      await lab.data.expect('data-app-0', text);
      expect((await lab.api.get(PV, volumeName)).spec.persistentVolumeReclaimPolicy).toBe('Retain');
    }
  });

  test.for(
    sample([
      ['resume', 'the claim is gone', ({ isWrite, body }) => isWrite && body?.kind === PVC],
      ['rollback', 'the claim is gone', ({ isWrite, body }) => isWrite && body?.kind === PVC],
      ['rollback', 'it stops the pod', ({ isWrite, body }) => isWrite && body?.spec?.replicas === 0],
    ]),
  )('%s puts the claim back after a kill when %s', async ([command, , moment], { lab }) => {
    const app = await lab.deployApp();
    await lab.api.remove(PVC, app.claim);
    await (await runUntil(lab, `rebind pv/${app.volume} ${app.claim} --yes`, moment)).kill();
    expectExit(await lab.storage(`${command} pv/${app.volume} --yes`));
    await expectUp(lab, 'Deployment', [app.claim]);
    await app.expectData(app.claim);
  });

  test.runIf(FULL_SUITE)(
    'rebind refuses to stop a pod that holds two deleted claims, and its advice puts both back',
    async ({ lab }) => {
      const app = await lab.deployApp({ claims: ['data', 'logs'] });
      for (const claim of app.claims) await lab.api.remove(PVC, claim);
      await follow(
        lab,
        expectExit(await lab.storage(`rebind pv/${app.volume} ${app.claim} --yes -o json`), 3),
      );
      await expectUp(lab, 'Deployment', app.claims);
      for (const [index, claim] of app.claims.entries()) await app.expectData(claim, index);
    },
  );

  test.runIf(FULL_SUITE)("rebind's advice gives the disk of a deleted volume another", async ({ lab }) => {
    const app = await lab.deployApp();
    const { csi } = (await lab.api.get(PV, app.volume)).spec;
    await lab.api.remove(PV, app.volume);
    await follow(lab, expectExit(await lab.storage(`rebind pv/${app.volume} ${app.claim} --yes -o json`), 3));
    await expectUp(lab, 'Deployment', [app.claim]);
    await lab.api.untilGone(PV, app.volume);
    const { volumeName } = (await lab.api.get(PVC, app.claim)).spec;
    expect((await lab.api.get(PV, volumeName)).spec).toMatchObject({
      csi,
      persistentVolumeReclaimPolicy: 'Retain',
    });
    // The ledger names a disk after its first volume.
    expect(lab.ledger(app.volume).filter(({ event }) => event === 'mount')).toHaveLength(2);
  });

  test("audit's advice ends the wait for a claim that is gone", async ({ lab }) => {
    const app = await lab.deployApp();
    expectExit(await lab.storage(`retain pvc/${app.claim} --yes`));
    await lab.api.remove(PVC, app.claim);
    await lab.api.remove('Pod', app.pod.metadata.name);
    await lab.api.until(PV, app.volume, ({ status }) => status.phase === 'Released');
    await follow(lab, await lab.storage('audit -o json'), 'claim-missing');
    await expectUp(lab, 'Deployment', [app.claim]);
    await app.expectData(app.claim);
  });
});
