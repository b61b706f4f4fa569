import {
  deployStatefulSet,
  expectNothingToDo,
  expectRefusal,
  expectRenamed,
  idleData,
  upgradeCameFirst,
} from '../../support/scenes.ts';
import { exhaustClaimQuota, expectExit, expectOriginal, PVC } from '../../support/expectations.ts';
import { pod, scale } from '../../support/by-hand.ts';
import { describe, expect, POD, sample, test } from '../../harness/index.ts';
import { runUntil } from '../../support/pausing.ts';

describe.concurrent('rename', () => {
  test("advice to run it again keeps all of the user's options", async ({ lab }) => {
    await Promise.all([lab.deployApp(), lab.deployApp({ name: 'other' })]);
    const options = '--source-paused --label team=a --timeout 1m --out plan.yaml';
    const { fix } = await expectRefusal(lab, `rename pvc/app-data other-data ${options}`, 'name-taken');
    expect(fix.split('\n').at(-1)).toBe(
      `kubectl storage rename pvc/app-data other-data --replace --source-paused -n ${lab.namespace} --label=team=a --timeout=1m --out=plan.yaml`,
    );
  });

  test.for(sample([false, true]))(
    'repoints a Deployment, and back (quota used up: %s)',
    async (isFull, { lab }) => {
      const app = await lab.deployApp();
      if (isFull) await exhaustClaimQuota(lab);
      expectExit(await lab.storage('rename pvc/app-data wiki --yes'));
      await expectRenamed(lab, app, 'wiki');
      await expectNothingToDo(lab, 'rename pvc/app-data wiki');
      expectExit(await lab.storage('rollback app-data --yes'));
      await expectOriginal(lab, app);
      await lab.api.untilGone(PVC, 'wiki');
    },
  );

  test.for(sample([true, false]))(
    'a Deployment that is scaled up at the swap is stopped again (killed: %s)',
    async (killed, { lab }) => {
      const app = await lab.deployApp({
        node: await lab.privateNode(),
        annotations: { [POD.stopSeconds]: '2' },
      });
      const swap = ({ isWrite, body }) => isWrite && body.spec?.claimRef;
      const paused = await runUntil(lab, 'rename pvc/app-data wiki --yes', swap);
      if (killed) await paused.kill();
      await scale(lab, 'Deployment', 1);
      await lab.api.untilAll('Pod', (pods) => pods.some(({ status }) => status.phase === 'Running'));
      if (!killed)
        expect(expectExit(await paused.proceed(), 1).stderr).toMatch(
          /scaled deploy.app up while it had to stay stopped|set spec.replicas of deploy.app to 1/,
        );
      expect(expectExit(await lab.storage('resume app-data --yes')).stderr).toContain(
        'Scale deploy/app to 0',
      );
      await expectRenamed(lab, app, 'wiki');
    },
  );

  test('goes to another namespace once its user is stopped, and comes back', async ({ lab }) => {
    const [app, there] = await Promise.all([lab.deployApp(), lab.anotherNamespace()]);
    const command = `rename app-data app-data --to-namespace ${there}`;
    expect((await expectRefusal(lab, command, 'claim-in-use')).fix).toContain('kubectl scale deploy/app');
    await scale(lab, 'Deployment', 0);
    expectExit(await lab.storage(`${command} --yes`));
    await app.expectData('app-data', 0, there);
    await expectNothingToDo(lab, command);
    await lab.api.in(there).create(pod('user', 'app-data'));
    await lab.api.in(there).until('Pod', 'user', ({ status }) => status.phase === 'Running');
    const rollback = lab.spawnStorage('rollback app-data --yes');
    await rollback.printed(/pod\/user/);
    await lab.api.in(there).remove('Pod', 'user');
    expectExit(await rollback.result);
    await app.expectData('app-data');
    await lab.api.in(there).untilGone(PVC, 'app-data');
  });

  test('refuses what it cannot do', async ({ lab }) => {
    await Promise.all([idleData(lab), deployStatefulSet(lab)]);
    await lab.api.create(pod('bare', 'app-data'));
    await Promise.all([
      expectRefusal(lab, 'rename app-data wiki', 'claim-in-use'),
      expectRefusal(lab, 'rename app-data data-app-0', 'name-taken'),
      expectRefusal(lab, 'rename data-app-0 wiki', 'claim-of-template'),
      expectRefusal(lab, 'rename app-dat wiki', 'not-found'),
    ]);
    expectExit(await lab.storage('rename app-data app-data'), 2);
  });
});

test.concurrent.for(sample([true, false]))(
  "migrate's advice after an upgrade that came first works (released: %s)",
  async (released, { lab }) => {
    const scene = await upgradeCameFirst(lab, { released });
    const { fix } = await expectRefusal(lab, 'migrate app', 'upgrade-came-first');
    const command = fix.split('\n').at(-1).replace('kubectl storage ', '');
    expect(expectExit(await lab.storage(`${command} --yes`)).stdout).toContain(scene.displaced);
    await scene.expectDone();
    await expectNothingToDo(lab, command);
    expectExit(await lab.storage(`rollback ${scene.subject} --discard-writes --yes`));
    await scene.expectUndone();
  },
);
