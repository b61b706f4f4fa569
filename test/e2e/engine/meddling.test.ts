import {
  expectExit,
  expectMigrated,
  expectOriginal,
  journalsOf,
  PV,
  PVC,
  scales,
} from '../support/expectations.ts';
import { describe, expect, FULL_SUITE, sample, test } from '../harness/index.ts';
import { entering, runUntil } from '../support/pausing.ts';

const setImage = (lab) =>
  lab.api.patch('Deployment', 'app', [
    { op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'busybox:1.38.0' },
  ]);

describe.concurrent('someone else, part-way,', () => {
  test('scales the Deployment up: no pod starts, it is noticed, and a resume finishes', async ({ lab }) => {
    const app = await lab.deployApp();
    const { proceed } = await runUntil(lab, 'migrate app --claims keep --yes', entering('start'));
    await lab.api.patch('Deployment', 'app', { spec: { replicas: 1 } });
    expect(expectExit(await proceed(), 1).stderr).toContain('Someone has scaled deploy/app up again');
    expectExit(await lab.storage('resume app --yes'));
    await expectMigrated(lab, app, app.claims);
  });

  test('scales it up after the last look: the gate keeps it from writing', async ({ lab }) => {
    const app = await lab.deployApp();
    const { proceed } = await runUntil(lab, 'migrate app --claims keep --yes', (request) =>
      scales(request, 'statefulsets', 1),
    );
    await lab.api.patch('Deployment', 'app', { spec: { replicas: 1 } });
    await lab.api.untilAll('Pod', (pods) =>
      pods.some(({ status }) => status.conditions?.some(({ reason }) => reason === 'SchedulingGated')),
    );
    expectExit(await proceed());
    await expectMigrated(lab, app, app.claims);
  });

  test.runIf(FULL_SUITE)(
    'starts another pod on the claim: the replacement waits for it to go',
    async ({ lab }) => {
      const app = await lab.deployApp();
      const { proceed } = await runUntil(lab, 'migrate app --claims keep --yes', entering('start'));
      await lab.api.create({
        kind: 'Pod',
        metadata: { name: 'debug' },
        spec: app.deployment.spec.template.spec,
      });
      await lab.untilReady('debug');
      expect(expectExit(await proceed(), 1).stderr).toMatch(
        /pod\/debug holds .* so sts\/app was not started/,
      );

      const resumed = lab.spawnStorage('resume app --yes');
      await resumed.printed('waiting: pod/debug holds');
      await lab.api.remove('Pod', 'debug');
      expectExit(await resumed.result);
      await expectMigrated(lab, app, app.claims);
    },
  );

  for (const stage of ['stop', 'cleanup']) {
    test(`edits the Deployment before the ${stage}: the edit is not lost`, async ({ lab }) => {
      const app = await lab.deployApp();
      const { proceed } = await runUntil(lab, 'migrate app --yes', entering(stage));
      await setImage(lab);
      expect(expectExit(await proceed(), 1).stderr).toContain('deploy/app has been edited since the plan');
      expectExit(await lab.storage('rollback app --yes'));
      app.deployment.spec.template.spec.containers[0].image = 'busybox:1.38.0';
      await expectOriginal(lab, app);
    });
  }

  const DELETIONS = [
    ['StatefulSet', 'app'],
    [PVC, 'data-app-0'],
    ['Deployment', 'app'],
    [PVC, 'app-data'],
  ];
  for (const [kind, name] of sample(DELETIONS)) {
    for (const recovery of ['resume', 'rollback']) {
      test(`deletes the ${kind} ${name}: ${recovery} still ends right`, async ({ lab }) => {
        const app = await lab.deployApp();
        const { proceed } = await runUntil(lab, 'migrate app --yes', entering('start'));
        await lab.api.remove(kind, name);
        await lab.api.untilGone(kind, name);
        const wasOurs = kind === 'StatefulSet' || name === 'data-app-0';
        expectExit(await proceed(), wasOurs ? 1 : 0);
        expectExit(await lab.storage(`${recovery} app --yes`));
        await (recovery === 'resume' ? expectMigrated(lab, app) : expectOriginal(lab, app));
      });
    }
  }

  test('is the binder, and marks the claim Lost from an old view: the start goes ahead', async ({ lab }) => {
    const app = await lab.deployApp();
    const { proxy, proceed } = await runUntil(lab, 'migrate app --yes', entering('start'));
    const items = (await lab.api.list(PVC)).map((claim) => ({ ...claim, status: { phase: 'Lost' } }));
    proxy.hook = ({ verb, resource }, exchange) =>
      verb === 'list' &&
      resource === 'persistentvolumeclaims' &&
      exchange.respond(200, { body: { metadata: {}, items } });
    expectExit(await proceed());
    await expectMigrated(lab, app);
  });

  test.runIf(FULL_SUITE)('deletes the journal: the run writes it again', async ({ lab }) => {
    const app = await lab.deployApp();
    const { proceed } = await runUntil(lab, 'migrate app --yes', entering('start'));
    await lab.api.remove('ConfigMap', (await journalsOf(lab))[0].name);
    expectExit(await proceed());
    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
  });

  test('sets the volume back to Delete: it is not moved until a resume has protected it again', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    const { proceed } = await runUntil(lab, 'migrate app --yes', entering('stop'));
    await lab.api.patch(PV, app.volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
    expect(expectExit(await proceed(), 1).stderr).toContain('has been set back to Delete');
    expectExit(await lab.storage('resume app --yes'));
    await expectMigrated(lab, app);
  });
});
