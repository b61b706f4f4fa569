import { expectExit, expectMigrated, expectOriginal, journalsOf, scales } from '../support/expectations.ts';
import { describe, expect, FULL_SUITE, POD, test } from '../harness/index.ts';

const FORCE = { gracePeriodSeconds: 0 };

async function expectNotStarted(lab) {
  expect((await lab.api.get('StatefulSet', 'app')).spec.replicas).toBe(0);
}

/** Runs a migration, force-deletes the old pod as soon as it is stopping, and resolves to the result. */
async function migrateForcing(lab, app, flags = '') {
  const run = lab.spawnStorage(`migrate app --yes ${flags}`);
  await lab.api.until('Pod', app.pod.metadata.name, ({ metadata }) => metadata.deletionTimestamp);
  await lab.api.remove('Pod', app.pod.metadata.name, FORCE);
  return run.result;
}

describe.concurrent('the release check', () => {
  test('outwaits a force-deleted pod that goes on writing on the same node', async ({ lab }) => {
    const node = await lab.privateNode();
    const app = await lab.deployApp({
      node,
      annotations: { [POD.stopSeconds]: '20', [POD.lingerSeconds]: '20' },
    });
    const { stderr } = expectExit(await migrateForcing(lab, app));
    expect(stderr).toContain(`is gone from ${node.name}, and was not seen to stop`);
    await expectMigrated(lab, app);
    expect((await journalsOf(lab))[0].evidence[0].facts[0]).toContain('was Ready and had unmounted');
  });

  test('on a volume that is never attached, such a pod needs --confirm-stopped, which is journalled', async ({
    lab,
    expect,
  }) => {
    const app = await lab.deployApp({
      static: 'local',
      annotations: { [POD.stopSeconds]: '20', [POD.lingerSeconds]: '1' },
    });
    const node = app.pod.spec.nodeName;
    expect(expectExit(await migrateForcing(lab, app), 1).stderr).toContain(`--confirm-stopped ${node}`);
    expectExit(await lab.storage('resume app --yes'), 1);
    await expectNotStarted(lab);

    await expect.poll(() => lab.ledger(app.volume).at(-1).event, { timeout: 60_000 }).toBe('unmount');
    expectExit(await lab.storage(`resume app --yes --confirm-stopped ${node}`));
    await expectMigrated(lab, app);
    expect((await journalsOf(lab))[0].runs.at(-1).confirmedStopped).toEqual([node]);
  });

  test('a pod that will not stop blocks the start and the rollback, whatever a person says of its Ready node', async ({
    lab,
  }) => {
    const app = await lab.deployApp({
      annotations: { [POD.neverStops]: 'true', [POD.onlyUnder]: 'ReplicaSet' },
    });
    const { name } = app.pod.metadata;
    const node = app.pod.spec.nodeName;
    const run = lab.spawnStorage('migrate app --yes');
    await run.printed(`pod/${name} is still stopping on ${node}`);
    run.kill('SIGINT');
    await run.result;

    for (const command of [`resume app --confirm-stopped ${node}`, 'rollback app']) {
      const { stderr } = expectExit(await lab.storage(`${command} --yes --timeout 5s`), 1);
      expect(stderr).toContain(`pod/${name} is still stopping on ${node}`);
      expect(stderr).toContain('Do not force-delete it');
    }
    expect((await lab.api.list('Pod')).map(({ metadata }) => metadata.name)).toEqual([name]);

    await lab.api.patch('Pod', name, { metadata: { annotations: { [POD.neverStops]: null } } });
    expectExit(await lab.storage('resume app --yes'));
    await expectOriginal(lab, app);
  });

  test.runIf(FULL_SUITE)(
    'a volume that never detaches blocks the start, and a rollback need not wait for it',
    async ({ lab }) => {
      const app = await lab.deployApp({ node: await lab.privateNode() });
      const letGo = await lab.holdDetach(app.volume);
      const run = lab.spawnStorage('migrate app --yes');
      await run.printed(/\[8\/12\] waiting: a VolumeAttachment holds/);
      run.kill('SIGINT');
      await run.result;
      const { stderr } = expectExit(await lab.storage('resume app --yes --timeout 5s'), 1);
      expect(stderr).toContain(`a VolumeAttachment holds pv/${app.volume} on ${app.pod.spec.nodeName}`);
      expect(stderr).toContain('kubectl describe volumeattachment');
      await expectNotStarted(lab);

      const rollback = lab.spawnStorage('rollback app --yes');
      await lab.api.until('Deployment', 'app', ({ spec }) => spec.replicas === 1);
      await letGo();
      expectExit(await rollback.result);
      await expectOriginal(lab, app);
    },
  );

  test('a node that is not Ready is unknown until it is declared out of service', async ({ lab }) => {
    const node = await lab.privateNode();
    const app = await lab.deployApp({ node });
    await node.markNotReady();
    const run = lab.spawnStorage('migrate app --yes');
    await run.printed(`on ${node.name}, which is not Ready`);
    await expectNotStarted(lab);

    await node.powerOff();
    await lab.kubectl(`taint node ${node.name} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute`);
    expect(expectExit(await run.result).stderr).toContain(`--confirm-stopped ${node.name}`);
    await expectMigrated(lab, app);
  });

  test('--confirm-stopped is the way out when a dead node holds a volume that is never attached', async ({
    lab,
  }) => {
    const node = await lab.privateNode();
    const app = await lab.deployApp({ node, static: 'nfs' });
    await node.markNotReady();
    await node.powerOff();
    expectExit(await lab.storage(`migrate app --claims keep --yes --confirm-stopped ${node.name}`));
    await expectMigrated(lab, app, app.claims);
  });

  test('the scale-up is sent only after the detach', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'sticky' });
    const proxy = await lab.proxy();
    expectExit(await lab.storage('migrate app --yes', { via: proxy }));
    const detach = lab.ledger(app.volume).find(({ event }) => event === 'detach');
    expect(proxy.requests.find((request) => scales(request, 'statefulsets', 1)).time).toBeGreaterThanOrEqual(
      detach.time,
    );
  });

  test('wait says who holds the volume, and exits 0 once nobody does', async ({ lab }) => {
    const app = await lab.deployApp();
    const holder = `pod/${app.pod.metadata.name} holds pv/${app.volume} on ${app.pod.spec.nodeName}`;
    const run = lab.spawnStorage(`wait pvc/${app.claim} -o json`);
    await run.printed(holder);
    await lab.api.patch('Deployment', 'app', { spec: { replicas: 0 } });
    expect(expectExit(await run.result).json).toMatchObject({ status: 'released', volume: app.volume });
    expect(
      (await lab.api.list('VolumeAttachment')).filter(
        ({ spec }) => spec.source.persistentVolumeName === app.volume,
      ),
    ).toEqual([]);
    expect(expectExit(await lab.storage('wait pvc/app-date'), 3).stderr).toContain('Did you mean app-data?');
    expect(await lab.writes()).toEqual([]);
  });
});
