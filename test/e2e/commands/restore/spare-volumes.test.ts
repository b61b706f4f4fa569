import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { expectExit, expectNoWrites, PVC } from '../../support/expectations.ts';
import { classWith } from '../../support/moving.ts';
import { runUntil } from '../../support/pausing.ts';
import { appPastSnapshot } from '../../support/snapshots.ts';
import { spareAppearingFor, spareVolume } from '../../support/spare-volume.ts';

const CLONE = 'migrate app --other-replicas clone --yes';

async function appInOwnClass(lab, more) {
  lab.requireLab();
  const className = await classWith(lab, {}, more);
  return { className, ...(await appPastSnapshot(lab, { class: className })) };
}

const errorsOf = ({ json }) => json.findings.filter(({ severity }) => severity === 'error');

describe.concurrent('a spare volume', () => {
  test('that appears after the plan fails a restore, which stops nothing and gives it back', async ({
    lab,
  }) => {
    const { app, className, snapshot, expectNotRestored } = await appInOwnClass(lab);
    const race = await spareAppearingFor(lab, className, /-new-/);
    const result = await lab.storage(`restore ${snapshot} app-data --replace --yes`, { via: race.via });
    expect(expectExit(result, 1).stderr).toContain('was not made for it');
    await race.spare.expectAsItWas();
    expect(lab.ledger(race.spare.name)).toEqual([]);
    expect(await lab.api.find('Pod', app.pod.metadata.name)).toBeDefined();
    await expectNotRestored();
  });

  test.runIf(FULL_SUITE)(
    'is refused by whatever could bind it, until the advice reserves it',
    async ({ lab }) => {
      const { className, snapshot, expectRestored } = await appInOwnClass(lab);
      const spare = await spareVolume(lab, className);
      const via = await lab.identity();
      const restore = `restore ${snapshot} app-data --replace --yes`;
      let fix;
      for (const command of [
        restore,
        `restore ${snapshot} copy --yes`,
        'move pvc/app-data --size 900Mi --yes',
      ]) {
        const errors = errorsOf(expectExit(await lab.storage(`${command} -o json`, { via }), 3));
        expect(errors).toMatchObject([{ id: 'spare-volume', object: `pv/${spare.name}` }]);
        fix = [errors[0].fix].flat().join('\n');
      }
      await expectNoWrites(lab, via);
      await spare.expectAsItWas();
      const reserve = /kubectl patch .*/.exec(fix)[0];
      expectExit(await runLine(lab, reserve));
      expectExit(await runLine(lab, reserve));
      expectExit(await lab.storage(restore));
      await expectRestored();
    },
  );

  test.runIf(FULL_SUITE)('is passed by in a WaitForFirstConsumer class', async ({ lab }) => {
    const late = { volumeBindingMode: 'WaitForFirstConsumer' };
    const { className, snapshot, expectRestored } = await appInOwnClass(lab, late);
    const spare = await spareVolume(lab, className);
    expectExit(await lab.storage(`restore ${snapshot} app-data --replace --yes`));
    await expectRestored();
    await spare.expectAsItWas();
  });

  test.runIf(FULL_SUITE)('is given back by a move', async ({ lab }) => {
    const { expectNotRestored } = await appInOwnClass(lab);
    const other = await classWith(lab, {});
    const moving = await spareAppearingFor(lab, other, /-new-/);
    expectExit(await lab.storage(`move pvc/app-data --class ${other} --yes`, { via: moving.via }), 1);
    await moving.spare.expectAsItWas();
    await expectNotRestored();
  });

  test.runIf(FULL_SUITE)('is given back by a clone, and then refuses the next', async ({ lab }) => {
    lab.requireLab();
    const className = await classWith(lab, {});
    const edit = ({ deployment }) =>
      (deployment.spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': 'node-2' });
    const app = await lab.deployApp({ class: className, replicas: 2, edit });
    const cloning = await spareAppearingFor(lab, className, /^data-app-1$/);
    expect(expectExit(await lab.storage(CLONE, { via: cloning.via }), 1).stderr).toContain(
      'was not made for it',
    );
    await cloning.spare.expectAsItWas();
    expect(await lab.api.find(PVC, 'data-app-1')).toBeUndefined();
    expect((await lab.api.get(PVC, app.claim)).spec.volumeName).toBe(app.volume);
    expect(errorsOf(expectExit(await lab.storage(`${CLONE} -o json`), 3))).toMatchObject([
      { id: 'spare-volume' },
    ]);
  });

  const moments = {
    reserves: ({ resource, body }) =>
      resource === 'persistentvolumes' && /-spare$/.test(body?.spec?.claimRef?.name),
    'deletes the claim of': ({ verb, resource }) =>
      verb === 'delete' && resource === 'persistentvolumeclaims',
    frees: ({ resource, body }) => resource === 'persistentvolumes' && body?.spec?.claimRef === null,
  };
  for (const [doing, isMoment] of Object.entries(moments))
    test.runIf(FULL_SUITE)(`is given back after a rollback dies as it ${doing} it`, async ({ lab }) => {
      const { className, snapshot, expectNotRestored } = await appInOwnClass(lab);
      const isClaim = ({ isWrite, resource }) => isWrite && resource === 'persistentvolumeclaims';
      const first = await runUntil(lab, `restore ${snapshot} app-data --replace --yes`, isClaim);
      await first.kill();
      const spare = await spareVolume(lab, className);
      await (await runUntil(lab, 'resume pvc/app-data --yes', (one) => one.isWrite && isMoment(one))).kill();
      expectExit(await lab.storage('rollback pvc/app-data --yes'));
      await spare.expectAsItWas();
      await expectNotRestored();
    });
});
