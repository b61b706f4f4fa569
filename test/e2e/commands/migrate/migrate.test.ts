import {
  exhaustClaimQuota,
  expectExit,
  expectMigrated,
  expectOriginal,
  policyOf,
  PV,
  PVC,
} from '../../support/expectations.ts';
import { describe, expect, FULL_SUITE, POD, test } from '../../harness/index.ts';

const STORAGE = [
  ...['standard', 'late', 'slow', 'sticky', 'files'].map((name) => ({ name, options: { class: name } })),
  ...['hostPath', 'local', 'nfs'].map((name) => ({ name, options: { static: name } })),
];

describe.concurrent('migrate', () => {
  for (const { name, options } of STORAGE) {
    for (const mode of ['rename', 'keep']) {
      const isRun =
        FULL_SUITE ||
        name === 'standard' ||
        (mode === 'rename' && ['sticky', 'files', 'local'].includes(name));
      test.runIf(isRun)(`--claims ${mode} on ${name}`, async ({ lab }) => {
        const app = await lab.deployApp({
          ...options,
          annotations: options.class === 'standard' ? undefined : { [POD.stopSeconds]: '1' },
        });
        const { stdout } = expectExit(await lab.storage(`migrate app --claims ${mode} --yes`));
        await expectMigrated(lab, app, mode === 'keep' ? app.claims : undefined);
        expect(stdout).toContain(app.volume);
        expect(stdout).toMatch(/Downtime: [\d.]+s/);
        expect(stdout).toContain(`kubectl storage rollback storage-deploy-app.1 -n ${lab.namespace}`);
      });
    }
  }

  test('renames single-node claims, and keeps shared ones and those of --keep-claim', async ({ lab }) => {
    const app = await lab.deployApp({
      claims: ['data', 'logs', 'cache', { volume: 'media', class: 'files' }],
    });
    expectExit(
      await lab.storage('migrate deployment.apps/app --keep-claim app-cache --template logs=journal --yes'),
    );
    await expectMigrated(lab, app, ['data-app-0', 'journal-app-0', 'app-cache', 'app-media']);
    const { spec } = await lab.api.get('StatefulSet', 'app');
    expect(spec.volumeClaimTemplates.map(({ metadata }) => metadata.name)).toEqual(['data', 'journal']);
    expect(spec.template.spec.containers[0].volumeMounts).toContainEqual({
      name: 'journal',
      mountPath: '/logs',
    });
  });

  test('adopts a claim that has the right name already', async ({ lab }) => {
    const app = await lab.deployApp({ claims: [{ name: 'data-app-0' }] });
    const before = await lab.api.get(PVC, 'data-app-0');
    expectExit(await lab.storage('migrate app --yes'));
    await expectMigrated(lab, app);
    expect((await lab.api.get(PVC, 'data-app-0')).metadata.uid).toBe(before.metadata.uid);
    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
  });

  test("carries over the pod template and the claim's marks, and the Service goes on selecting the pod", async ({
    lab,
  }) => {
    const app = await lab.deployApp({
      edit: ({ deployment, claims: [claim] }) => {
        claim.metadata.annotations = { 'backup.example/schedule': 'daily' };
        Object.assign(deployment.spec.template.spec, {
          tolerations: [{ key: 'a', operator: 'Exists' }],
          terminationGracePeriodSeconds: 7,
        });
        deployment.spec.template.spec.containers[0].env = [{ name: 'ANSWER', value: 'no' }];
      },
    });
    expectExit(
      await lab.storage('migrate app --name db --service peers --pod-management-policy Parallel --yes'),
    );

    const { spec } = await lab.api.get('StatefulSet', 'db');
    const { template } = app.deployment.spec;
    expect(spec.template).toEqual({ ...template, spec: { ...template.spec, volumes: undefined } });
    expect(spec).toMatchObject({ serviceName: 'peers', podManagementPolicy: 'Parallel' });
    expect((await lab.api.get('Service', 'peers')).spec.clusterIP).toBe('None');
    expect((await lab.api.get(PVC, 'data-db-0')).metadata).toMatchObject({
      labels: { app: 'app' },
      annotations: { 'backup.example/schedule': 'daily' },
    });
    const { spec: service } = await lab.api.get('Service', 'app');
    expect((await lab.api.get('Pod', 'db-0')).metadata.labels).toMatchObject(service.selector);
    await app.expectData('data-db-0');
  });

  test('sends on a pod-template field that no client library knows', async ({ lab }) => {
    await lab.deployApp({ replicas: 0 });
    const deployment = await lab.api.get('Deployment', 'app');
    deployment.spec.template.spec.fromTheFuture = { level: 11 };
    deployment.spec.template.spec.containers[0].alsoNew = ['x'];
    // This API server would drop the fields, so the proxy serves them as a newer one would.
    const proxy = await lab.proxy((request, exchange) => {
      if (request.verb === 'list' && request.resource === 'deployments')
        exchange.respond(200, { body: { metadata: {}, items: [deployment] } });
    });
    await lab.storage('migrate app --dry-run=server', { via: proxy });
    const sent = proxy.requests.find(
      ({ verb, resource }) => verb === 'create' && resource === 'statefulsets',
    );
    expect(sent.body.spec.template.spec).toMatchObject({
      fromTheFuture: { level: 11 },
      containers: [{ alsoNew: ['x'] }],
    });
  });

  test('leaves a Deployment at 0 replicas stopped, with no downtime', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    expect(expectExit(await lab.storage('migrate app --yes')).stdout).not.toContain('Downtime');
    expect((await lab.api.get('StatefulSet', 'app')).spec.replicas).toBe(0);
    await app.expectData('data-app-0');
    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
  });

  test('--restore-reclaim-policy puts Delete back, and a rollback still keeps the disk', async ({ lab }) => {
    const app = await lab.deployApp();
    expectExit(await lab.storage('migrate app --restore-reclaim-policy --yes'));
    expect(await policyOf(lab, app.volume)).toBe('Delete');
    await app.expectData('data-app-0');
    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
  });

  test('with no quota for a second claim, says so and deletes the old one first', async ({ lab }) => {
    const app = await lab.deployApp();
    await exhaustClaimQuota(lab);
    expect(expectExit(await lab.storage('migrate app --yes')).stderr).toContain('no room for a second claim');
    await expectMigrated(lab, app);
    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
  });

  test('keeps the disk even if the new claim is deleted just after the swap', async ({ lab }) => {
    const app = await lab.deployApp();
    const proxy = await lab.proxy(async (request, exchange) => {
      if (!request.isWrite || request.resource !== 'persistentvolumes' || !request.body.spec?.claimRef)
        return;
      if ((await exchange.forward()) !== 200) return;
      await lab.api.remove(PVC, 'data-app-0');
      await lab.api.untilGone(PVC, 'data-app-0');
    });
    expectExit(await lab.storage('migrate app --yes', { via: proxy }), 1);
    await lab.api.until(PV, app.volume, ({ status }) => status.phase === 'Released');
    expectExit(await lab.storage('resume app --yes'));
    await expectMigrated(lab, app);
  });

  test('changes nothing without a terminal and without --yes', async ({ lab }) => {
    await lab.deployApp({ replicas: 0 });
    const { stderr } = expectExit(await lab.storage('migrate app', { stdin: 'y\n' }), 2);
    expect(stderr).toContain('--yes');
    expect((await lab.writes()).filter(({ dryRun }) => !dryRun)).toEqual([]);
  });

  test('prints text from the cluster as text', async ({ lab }) => {
    lab.requireLab();
    await lab.deployApp({
      edit: ({ deployment }) => (deployment.spec.template.spec.containers[0].image = 'a\u001b[2J\u009bb'),
    });
    for (const output of ['', '-o json', '-o yaml']) {
      const { stdout } = expectExit(await lab.storage(`migrate app --dry-run ${output}`));
      expect(stdout).toContain('[2J');
      expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
    }
  });
});
