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

const scaleUp = (request) => scales(request, 'statefulsets', 1);

describe.concurrent('status, resume and rollback', () => {
  test('status shows where a killed run stands, and the same migrate finishes it', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, 'migrate app --yes', scaleUp)).kill();

    const { json } = expectExit(await lab.storage('status app -o json'));
    expect(json).toMatchObject({ subject: 'deploy/app', status: 'stopped', state: { application: 'down' } });
    expect(json.steps.filter(({ done }) => !done).map(({ action }) => action)).toEqual([
      'await-release',
      'start',
      'delete',
      'delete',
      'close-journal',
    ]);
    const listed = expectExit(await lab.storage('status -A')).stdout;
    expect(listed).toMatch(new RegExp(`${lab.namespace} +deploy/app +migrate +stopped`));
    expect(listed).toContain(`kubectl storage resume storage-deploy-app.1 -n ${lab.namespace}`);
    expect(expectExit(await lab.storage('migrate app --name other --yes'), 3).stderr).toContain(
      'is not finished',
    );

    expectExit(await lab.storage('migrate app --yes'));
    await expectMigrated(lab, app);
    const written = (await lab.writes()).length;
    for (const command of ['migrate app', 'resume app'])
      expect(expectExit(await lab.storage(command)).stdout).toContain('Nothing to do');
    expect(await lab.writes()).toHaveLength(written);
  });

  test('a rollback after success keeps what was written since, and the claims of new replicas', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    expectExit(await lab.storage('migrate app --yes'));
    const retention = { whenDeleted: 'Delete', whenScaled: 'Delete' };
    await lab.api.patch('StatefulSet', 'app', {
      spec: { replicas: 2, persistentVolumeClaimRetentionPolicy: retention },
    });
    await lab.untilReady('app-1');

    const { stderr } = expectExit(await lab.storage('rollback deploy/app --yes'));
    expect(stderr).toContain('pvc/data-app-1, of replica 1, is kept');
    expect(stderr).toContain('sts/app: It has been edited since');
    await expectOriginal(lab, app);
    const { metadata, status } = await lab.api.get(PVC, 'data-app-1');
    expect([status.phase, metadata.ownerReferences, metadata.deletionTimestamp]).toEqual([
      'Bound',
      undefined,
      undefined,
    ]);
    expect(JSON.stringify(lab.labLog(app.volume))).toContain('app-0');
    expect(expectExit(await lab.storage('rollback app')).stdout).toContain('Nothing to do');
  });

  test.runIf(FULL_SUITE)(
    'a rollback before the downtime leaves the running pod alone, and migrate can then run again',
    async ({ lab }) => {
      const app = await lab.deployApp();
      await (await runUntil(lab, 'migrate app --yes', (request) => scales(request, 'deployments', 0))).kill();
      expect(expectExit(await lab.storage('rollback app --yes')).stdout).not.toContain('Downtime');
      await expectOriginal(lab, app);
      expect((await lab.api.list('Pod')).map(({ metadata }) => metadata.uid)).toEqual([app.pod.metadata.uid]);
      expectExit(await lab.storage('migrate app --yes'));
      await expectMigrated(lab, app);
    },
  );

  test.runIf(FULL_SUITE)(
    'a later operation neither hides a parked one from finish, nor is overtaken by it',
    async ({ lab }) => {
      const annotations = { 'meta.helm.sh/release-name': 'app' };
      await lab.deployApp({ edit: ({ deployment }) => (deployment.metadata.annotations = annotations) });
      expectExit(await lab.storage('migrate app --claims keep --yes'));
      expectExit(await lab.storage('retain deploy/app --yes'));
      await lab.api.remove('Deployment', 'app');
      expectExit(await lab.storage('rename pvc/app-data wiki --yes'));
      expectExit(await lab.storage('finish deploy/app --yes'));
      const [migration] = await journalsOf(lab);
      expect(migration.state).toBe('completed');
      expect(expectExit(await lab.storage(`rollback ${migration.name} --yes`), 3).stderr).toContain(
        'A later rename has changed it',
      );
    },
  );

  for (const signal of sample(['SIGINT', 'SIGTERM'])) {
    test(`${signal} sends nothing new, and prints the state and both commands`, async ({ lab }) => {
      const app = await lab.deployApp();
      const { run, proxy, held, proceed } = await runUntil(
        lab,
        'migrate app --yes -o json',
        ({ isWrite, body }) => isWrite && body.spec?.claimRef,
      );
      run.kill(signal);
      const { stderr, json } = expectExit(await run.result, 130);
      await proceed();
      expect(stderr).toMatch(
        /The application is DOWN[^]*kubectl storage resume storage-deploy-app\.1[^]*kubectl storage rollback storage-deploy-app\.1/,
      );
      expect(json.status).toBe('interrupted');
      expect(
        proxy.writes
          .slice(proxy.writes.indexOf(held) + 1)
          .filter(({ resource }) => resource !== 'configmaps'),
      ).toEqual([]);
      expectExit(await lab.storage('resume app --yes'));
      await expectMigrated(lab, app);
    });
  }

  test('a closed stdout and stderr, and a hang-up, do not abort a cutover', async ({ lab }) => {
    const app = await lab.deployApp();
    const { run, proceed } = await runUntil(lab, 'migrate app --yes', entering('stop'));
    run.child.stdout.destroy();
    run.child.stderr.destroy();
    run.kill('SIGHUP');
    expectExit(await proceed());
    await expectMigrated(lab, app);
  });
});

describe.concurrent('two runs', () => {
  test('the second is told who holds the workload, or the volume', async ({ lab }) => {
    const app = await lab.deployApp();
    const { run, proceed } = await runUntil(lab, 'migrate app --yes', (request) =>
      scales(request, 'deployments', 0),
    );
    for (const command of ['migrate app', 'rollback app', `retain pv/${app.volume} --undo`]) {
      const { stderr } = expectExit(await lab.storage(`${command} --yes`), 3);
      expect(stderr).toMatch(new RegExp(`${lab.user.user} on \\S+ \\(process ${run.child.pid}\\)`));
    }
    expectExit(await proceed());
    await expectMigrated(lab, app);
  });

  // It reads the journal's Secret before it looks at the lock, and the ConfigMap while it waits for the lock.
  for (const held of ['secrets', 'configmaps']) {
    test.runIf(FULL_SUITE)(
      `the second is told if the first has ended while it read ${held}`,
      async ({ lab }) => {
        const app = await lab.deployApp();
        const first = await runUntil(lab, 'migrate app --yes', (request) =>
          scales(request, 'deployments', 0),
        );
        const looksAgain = ({ verb, resource, name }) =>
          verb === 'get' && resource === held && name === 'storage-deploy-app.1';
        const second = await runUntil(lab, 'rollback app --yes', looksAgain);
        expectExit(await first.proceed());
        expect(expectExit(await second.proceed(), 3).stderr).toContain('has just ended');
        await expectMigrated(lab, app);
      },
    );
  }

  test('of two that start together, one proceeds', async ({ lab }) => {
    const app = await lab.deployApp();
    const opening = ({ isWrite }) => isWrite;
    const runs = await Promise.all([
      runUntil(lab, 'migrate app --yes', opening),
      runUntil(lab, 'migrate app --yes', opening),
    ]);
    const results = await Promise.all(runs.map(({ proceed }) => proceed()));
    expect(results.map(({ code }) => code).sort()).toEqual([0, 3]);
    await expectMigrated(lab, app);
  });

  const SLEEPS = {
    'the scale-up': scaleUp,
    'the scale-down': (request) => scales(request, 'deployments', 0),
    'the swap': ({ isWrite, body }) => isWrite && body.spec?.claimRef,
    'its last look': entering('start'),
  };
  for (const [moment, matches] of sample(Object.entries(SLEEPS))) {
    test.runIf(FULL_SUITE)(
      `one that sleeps at ${moment}, through a rollback, can write nothing more`,
      async ({ lab }) => {
        const app = await lab.deployApp();
        const { run, proxy, held, proceed } = await runUntil(lab, 'migrate app --yes', matches);
        run.kill('SIGSTOP');
        expectExit(await lab.storage('rollback app --yes'));
        const sentSoFar = proxy.writes.length;

        run.kill('SIGCONT');
        expect(expectExit(await proceed(), 1).stderr).toContain('Another run has taken this operation over');
        expect([held, ...proxy.writes.slice(sentSoFar)].filter(({ status }) => status < 300)).toEqual([]);
        await expectOriginal(lab, app);
      },
    );
  }
});

describe.concurrent('the journal', () => {
  test('is the audit record, keeps passwords in its Secret, and goes with --prune', async ({ lab }) => {
    const app = await lab.deployApp({
      edit: ({ deployment }) =>
        (deployment.spec.template.spec.containers[0].env = [{ name: 'PASSWORD', value: 'hunter2' }]),
    });
    const { stdout, stderr } = expectExit(await lab.storage('migrate app --yes -v'));
    const [{ configMap, name }] = await journalsOf(lab);
    expect(JSON.stringify(configMap) + stdout + stderr).not.toContain('hunter2');
    expect(stderr).toContain('PATCH /api/v1/persistentvolumes/');
    expect(stderr).not.toContain(lab.user.connection.token);
    const secret = await lab.api.get('Secret', name);
    expect(atob(secret.data.objects)).toContain('hunter2');
    expect(secret.metadata.ownerReferences).toMatchObject([{ uid: configMap.metadata.uid }]);

    expect(expectExit(await lab.storage('status deploy/app -o json')).json).toMatchObject({
      status: 'completed',
      runs: [{ action: 'run', user: lab.user.user, outcome: 'done' }],
      volumes: [
        {
          before: { workload: 'deploy/app', claim: 'pvc/app-data' },
          after: { workload: 'sts/app', claim: 'pvc/data-app-0', volume: `pv/${app.volume}` },
        },
      ],
      evidence: [
        {
          volume: app.volume,
          facts: expect.arrayContaining([expect.stringContaining('every container terminated')]),
        },
      ],
    });
    expectExit(await lab.storage('status --prune --yes'));
    await lab.api.untilGone('Secret', name);
    expect(expectExit(await lab.storage('migrate app')).stdout).toContain('Nothing to do');
  });

  test('is refused, with the cause, if it is newer, damaged or edited', async ({ lab }) => {
    const [app, victim] = await Promise.all([
      lab.deployApp(),
      lab.deployApp({ replicas: 0, namespace: await lab.anotherNamespace() }),
    ]);
    await (await runUntil(lab, 'migrate app --yes', scaleUp)).kill();
    const [{ configMap, name }] = await journalsOf(lab);
    const { data } = configMap;
    const written = (await lab.writes()).length;
    const edits = [
      [{ version: '99' }, 'format version 99'],
      [{ plan: data.plan.slice(0, 200) }, 'is not JSON'],
      [{ plan: data.plan.replace('"set-policy"', '"format-disk"') }, 'plan.steps.0.action is not valid'],
      [{ plan: data.plan.replaceAll(app.volume, victim.volume) }, 'no longer matches its seal'],
      [
        { progress: data.progress.replace('"reached":"start"', '"reached":"cleanup"') },
        'no longer matches its seal',
      ],
    ];
    for (const [edit, cause] of edits) {
      await lab.api.patch('ConfigMap', name, { data: { ...data, ...edit } });
      const results = await Promise.all(
        ['resume', 'rollback'].map((command) => lab.storage(`${command} app --yes`)),
      );
      for (const result of results) expect(expectExit(result, 3).stderr).toContain(cause);
    }
    expect(expectExit(await lab.storage('status --prune --yes')).stdout).toContain('Nothing to do');
    expect(await lab.writes()).toHaveLength(written);
  });

  test("that is forged whole, seal and all, cannot reach another namespace's volume", async ({ lab }) => {
    const { sealOf } = await import('../../../src/engine/journal/read.ts');
    const namespace = await lab.anotherNamespace();
    const [app, victim] = await Promise.all([
      lab.deployApp({ replicas: 0 }),
      lab.deployApp({ replicas: 0, namespace }),
    ]);
    await (
      await runUntil(
        lab,
        'retain deploy/app --yes',
        ({ isWrite, resource }) => isWrite && resource === 'persistentvolumes',
      )
    ).kill();
    const [{ configMap, name }] = await journalsOf(lab);
    const key = atob((await lab.api.get('Secret', name)).data.key);
    const before = await lab.api.get(PV, victim.volume);
    const forgeries = [
      { action: 'set-policy', volume: victim.volume, policy: 'Retain' },
      {
        action: 'delete',
        object: { kind: 'Deployment', namespace, name: 'app', uid: victim.deployment.metadata.uid },
      },
    ];
    for (const step of forgeries) {
      const plan = JSON.stringify({
        ...JSON.parse(configMap.data.plan),
        steps: [{ ...step, stage: 'prepare' }],
      });
      const seal = sealOf(
        key,
        { kind: 'ConfigMap', namespace: lab.namespace, name },
        { ...configMap.data, plan },
      );
      await lab.api.patch('ConfigMap', name, { data: { ...configMap.data, plan, seal } });
      expect(expectExit(await lab.storage('resume app --yes'), 1).stderr).toContain(
        "does not carry this operation's stamp",
      );
    }
    expect((await lab.api.get(PV, victim.volume)).spec).toEqual(before.spec);
    expect(await lab.api.in(namespace).find('Deployment', 'app')).toBeDefined();
    await app.expectData(app.claim);
  });
});
