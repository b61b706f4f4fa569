import { describe, expect, test } from '../../harness/index.ts';
import { expectExit, policyOf, PV, PVC } from '../../support/expectations.ts';
import { runUntil } from '../../support/pausing.ts';
import { deployStatefulSet } from '../../support/scenes.ts';

const DELETE_CLAIMS = { whenDeleted: 'Delete', whenScaled: 'Delete' };

function statefulSet(replicas, persistentVolumeClaimRetentionPolicy) {
  const labels = { app: 'db' };
  const container = {
    name: 'main',
    image: 'busybox:1.37.0',
    command: ['sleep', 'infinity'],
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  };
  const template = {
    metadata: { labels },
    spec: { containers: [container], terminationGracePeriodSeconds: 2 },
  };
  const volumeClaimTemplates = [
    {
      metadata: { name: 'data' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    },
  ];
  const spec = {
    replicas,
    serviceName: 'db',
    selector: { matchLabels: labels },
    template,
    volumeClaimTemplates,
    persistentVolumeClaimRetentionPolicy,
  };
  return { kind: 'StatefulSet', metadata: { name: 'db', labels }, spec };
}

async function scaleTo(lab, replicas) {
  await lab.api.patch('StatefulSet', 'db', { spec: { replicas } });
  await lab.api.until(
    'StatefulSet',
    'db',
    ({ status }) => status.replicas === replicas && status.readyReplicas === replicas,
  );
}

/** Two replicas whose claims go with them, and what is on the disk of the last. */
async function deployDatabase(lab, retention = DELETE_CLAIMS) {
  await lab.api.create(statefulSet(2, retention));
  await scaleTo(lab, 2);
  const volumes = await Promise.all(
    [0, 1].map(async (ordinal) => (await lab.api.get(PVC, `data-db-${ordinal}`)).spec.volumeName),
  );
  return { volumes, seed: await lab.data.seed('data-db-1') };
}

describe.concurrent('retain', () => {
  test('the data of a StatefulSet is back after it is deleted and created again', async ({ lab }) => {
    const { volumes, seed } = await deployDatabase(lab);
    const { stdout } = expectExit(await lab.storage('retain sts/db --yes'));
    expect(stdout).toMatch(/BEFORE +AFTER\n.*data-db-0.*Delete +Retain\n.*data-db-1.*Delete +Retain/);
    await lab.api.remove('StatefulSet', 'db', { propagationPolicy: 'Foreground' });
    await lab.api.untilGone('StatefulSet', 'db');

    await lab.api.create(statefulSet(2));
    await scaleTo(lab, 2);
    expect((await lab.api.get(PVC, 'data-db-1')).spec.volumeName).toBe(volumes[1]);
    await lab.data.expect('data-db-1', seed);
  });

  test('scaling up, down and up keeps the data, and after --undo destroys it', async ({ lab }) => {
    const { volumes, seed } = await deployDatabase(lab);
    expectExit(await lab.storage('retain sts/db --yes'));
    await scaleTo(lab, 1);
    await scaleTo(lab, 2);
    await lab.data.expect('data-db-1', seed);

    expectExit(await lab.storage('retain sts/db --undo --yes'));
    const { spec, metadata } = await lab.api.get('StatefulSet', 'db');
    expect(spec.persistentVolumeClaimRetentionPolicy).toEqual(DELETE_CLAIMS);
    expect(metadata.annotations).not.toHaveProperty(['kubectl-storage.io/original']);
    lab.expectDestroyed(volumes[1]);
    await scaleTo(lab, 1);
    await lab.api.untilGone(PV, volumes[1]);
    await scaleTo(lab, 2);
    expect((await lab.api.get(PVC, 'data-db-1')).spec.volumeName).not.toBe(volumes[1]);
  });

  test('covers the claims of scaled-down ordinals, and is idempotent', async ({ lab }) => {
    const { volumes } = await deployDatabase(lab, { whenDeleted: 'Delete', whenScaled: 'Retain' });
    await scaleTo(lab, 1);
    expectExit(await lab.storage('retain statefulset db --yes'));
    expect(await policyOf(lab, volumes[1])).toBe('Retain');
    expect((await lab.api.get(PVC, 'data-db-1')).metadata.ownerReferences).toBeUndefined();
    const written = (await lab.writes()).length;
    expect(expectExit(await lab.storage('retain sts/db')).stdout).toContain('Nothing to do');
    expect(await lab.writes()).toHaveLength(written);
  });

  test('a claim outlives the Deployment that owned it, and --undo restores no reference to that', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    const owner = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      name: 'app',
      uid: app.deployment.metadata.uid,
    };
    await lab.api.patch(PVC, app.claim, { metadata: { ownerReferences: [owner] } });
    expect(expectExit(await lab.storage('retain deploy/app --yes')).stderr).toContain(
      'helm uninstall, or deleting the namespace',
    );
    await lab.api.remove('Deployment', 'app', { propagationPolicy: 'Foreground' });
    await lab.api.untilGone('Deployment', 'app');
    await lab.api.create({ kind: 'Deployment', metadata: { name: 'app' }, spec: app.deployment.spec });
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas);
    await app.expectData(app.claim);

    expect(expectExit(await lab.storage('retain deploy/app --undo --yes')).stderr).toContain(
      'deploy/app is gone',
    );
    expect((await lab.api.get(PVC, app.claim)).metadata.ownerReferences).toBeUndefined();
    expect(await policyOf(lab, app.volume)).toBe('Delete');
  });

  test('--policy Delete goes the other way, and the disk then goes with its claim', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    expectExit(await lab.storage(`retain pv/${app.volume} --yes`));
    expect(await policyOf(lab, app.volume)).toBe('Retain');
    expectExit(await lab.storage(`retain pvc/${app.claim} --policy Delete --yes`));
    lab.expectDestroyed(app.volume);
    await lab.api.remove(PVC, app.claim);
    await lab.api.untilGone(PV, app.volume);
  });

  test('neither --undo nor --policy Delete touches a Released volume', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    expectExit(await lab.storage('retain --all --yes'));
    await lab.api.remove(PVC, app.claim);
    await lab.api.until(PV, app.volume, ({ status }) => status.phase === 'Released');
    for (const flags of ['--undo', '--policy Delete']) {
      const { json } = expectExit(await lab.storage(`retain pv/${app.volume} ${flags} --yes -o json`), 3);
      expect(json.findings).toContainEqual(
        expect.objectContaining({ id: 'policy-would-destroy', severity: 'error' }),
      );
    }
    const { stdout, stderr } = expectExit(await lab.storage(`rollback ${app.claim} --yes`));
    expect(stdout).toMatch(/Retain +Retain/);
    expect(stderr).toContain('stays Retain');
    expect(await policyOf(lab, app.volume)).toBe('Retain');
  });

  test('nor a volume whose claim is deleted between the plan and the write', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    expectExit(await lab.storage('retain deploy/app --yes'));
    const proxy = await lab.proxy(async ({ isWrite, resource }) => {
      if (!isWrite || resource !== 'persistentvolumes') return;
      await lab.api.remove(PVC, app.claim);
      await lab.api.until(PV, app.volume, ({ status }) => status.phase === 'Released');
    });
    expect(
      expectExit(await lab.storage('retain deploy/app --undo --yes', { via: proxy }), 1).stderr,
    ).toContain('stays Retain');
    expect(await policyOf(lab, app.volume)).toBe('Retain');
  });

  test('marks the claims of Helm, Argo CD and Flux to be kept, and --undo takes just that off', async ({
    lab,
  }) => {
    const app = await lab.deployApp({ replicas: 0 });
    const annotations = {
      'meta.helm.sh/release-name': 'app',
      'argocd.argoproj.io/tracking-id': `app:/PersistentVolumeClaim:${lab.namespace}/${app.claim}`,
      'argocd.argoproj.io/sync-options': 'Validate=false',
    };
    const labels = {
      'kustomize.toolkit.fluxcd.io/name': 'apps',
      'kustomize.toolkit.fluxcd.io/namespace': lab.namespace,
    };
    const before = await lab.api.patch(PVC, app.claim, { metadata: { annotations, labels } });
    expectExit(await lab.storage('retain deploy/app --yes'));
    expect((await lab.api.get(PVC, app.claim)).metadata.annotations).toMatchObject({
      'helm.sh/resource-policy': 'keep',
      'argocd.argoproj.io/sync-options': 'Validate=false,Prune=false,Delete=false',
      'kustomize.toolkit.fluxcd.io/prune': 'disabled',
    });
    expectExit(await lab.storage('retain deploy/app --undo --yes'));
    expect((await lab.api.get(PVC, app.claim)).metadata.annotations).toEqual(before.metadata.annotations);
  });

  test('-l with -A reaches what matches in every namespace, and nothing else', async ({ lab }) => {
    const name = lab.namespace;
    const [here, there, other] = await Promise.all([
      lab.deployApp({ name, replicas: 0 }),
      lab.deployApp({ name, replicas: 0, namespace: await lab.anotherNamespace() }),
      lab.deployApp({ replicas: 0 }),
    ]);
    expectExit(await lab.storage(`retain -A -l app=${name} --yes`));
    expect(await Promise.all([here, there, other].map(({ volume }) => policyOf(lab, volume)))).toEqual([
      'Retain',
      'Retain',
      'Delete',
    ]);
  });
});

test.concurrent(
  'retain is resumed after someone has set another retention policy, and its undo restores that',
  async ({ lab }) => {
    const policy = (whenDeleted) => ({
      persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete', whenDeleted },
    });
    await deployStatefulSet(lab, policy('Retain'));
    const paused = await runUntil(
      lab,
      'retain sts/app --yes',
      ({ isWrite, resource }) => isWrite && resource === 'persistentvolumes',
    );
    await lab.api.patch('StatefulSet', 'app', { spec: policy('Delete') });
    expectExit(await paused.proceed(), 1);
    expectExit(await lab.storage('resume sts/app --yes'));
    expect(
      (await lab.api.get('StatefulSet', 'app')).spec.persistentVolumeClaimRetentionPolicy.whenScaled,
    ).toBe('Retain');
    expectExit(await lab.storage('retain sts/app --undo --yes'));
    expect((await lab.api.get('StatefulSet', 'app')).spec).toMatchObject(policy('Delete'));
  },
);
