import { standInForKeda } from '../../support/add-ons.ts';
import { installKind } from '../../../lab/api/custom-kinds.ts';
import { expectExit, expectMigrated, expectOriginal, PVC } from '../../support/expectations.ts';
import { describe, expect, FULL_SUITE, sample, test } from '../../harness/index.ts';

const TARGET = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app' };
const AUTOSCALERS = {
  HorizontalPodAutoscaler: { scaleTargetRef: TARGET, maxReplicas: 1 },
  VerticalPodAutoscaler: { targetRef: TARGET },
  ScaledObject: { scaleTargetRef: { name: 'app' }, maxReplicaCount: 1 },
};

describe.concurrent('autoscalers and owners', () => {
  test('follow the workload there and back, with KEDA paused meanwhile', async ({ lab }) => {
    const app = await lab.deployApp();
    for (const kind of ['VerticalPodAutoscaler', 'ScaledObject']) await installKind(lab.api, kind);
    for (const [kind, spec] of Object.entries(AUTOSCALERS))
      await lab.api.create({ kind, metadata: { name: 'app' }, spec });
    const read = () => Promise.all(Object.keys(AUTOSCALERS).map((kind) => lab.api.get(kind, 'app')));
    const before = await read();
    const keda = standInForKeda(lab);
    await lab.api.patch('Deployment', 'app', { spec: { replicas: 0 } });
    await keda();
    expect((await lab.api.get('Deployment', 'app')).spec.replicas, 'KEDA fights back').toBe(1);

    expectExit(await lab.storage('migrate app --yes'));
    await expectMigrated(lab, app);
    for (const { spec, metadata } of await read()) {
      expect(spec.scaleTargetRef ?? spec.targetRef).toEqual({ ...TARGET, kind: 'StatefulSet' });
      expect(JSON.stringify(metadata.annotations ?? {})).not.toContain('paused');
    }

    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
    const restored = await read();
    expect(restored.map(({ spec }) => spec)).toEqual(before.map(({ spec }) => spec));
    expect(JSON.stringify(restored.map(({ metadata }) => metadata.annotations))).not.toContain('paused');
  });

  test("an operator's Deployment is refused, naming it", async ({ lab }) => {
    await lab.deployApp();
    const { metadata } = await lab.api.create({ kind: 'ConfigMap', metadata: { name: 'grafana' } });
    const owner = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      name: 'grafana',
      uid: metadata.uid,
      controller: true,
    };
    await lab.api.patch('Deployment', 'app', { metadata: { ownerReferences: [owner] } });
    const { findings } = expectExit(await lab.storage('migrate app --yes -o json'), 3).json;
    expect(findings[0]).toMatchObject({
      id: 'controller-owned',
      message: expect.stringContaining('ConfigMap grafana'),
    });
    expect(await lab.writes()).toEqual([]);
  });

  test.runIf(FULL_SUITE)('what the Deployment owns passes to the StatefulSet, and back', async ({ lab }) => {
    const app = await lab.deployApp();
    const ownerReferences = [{ ...TARGET, uid: app.deployment.metadata.uid }];
    const { metadata } = await lab.api.create({ kind: 'Secret', metadata: { name: 'key', ownerReferences } });
    for (const [command, kind] of [
      ['migrate', 'StatefulSet'],
      ['rollback', 'Deployment'],
    ]) {
      expectExit(await lab.storage(`${command} app --yes`));
      const { uid } = (await lab.api.get(kind, 'app')).metadata;
      expect((await lab.api.get('Secret', 'key')).metadata).toMatchObject({
        uid: metadata.uid,
        ownerReferences: [{ kind, uid }],
      });
    }
  });
});

describe.concurrent('several replicas', () => {
  test('go on sharing a shared claim', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'files', replicas: 2 });
    expectExit(await lab.storage('migrate app --yes'));
    await expectMigrated(lab, app, app.claims);
    expect((await lab.untilReady('app-1')).spec.volumes[0].persistentVolumeClaim.claimName).toBe(app.claim);
  });

  test('get an empty volume only when told to', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'files', replicas: 2 });
    const { findings } = expectExit(await lab.storage('migrate app --claims rename --yes -o json'), 3).json;
    expect(findings[0].id).toBe('several-replicas');
    expectExit(await lab.storage('migrate app --claims rename --other-replicas empty --yes'));
    await expectMigrated(lab, app);
    await expect(app.expectData('data-app-1')).rejects.toThrow('the data behind');
  });

  test.for(sample(['late', 'standard']))(
    'get a clone of the stopped volume, on class %s',
    async (className, { lab }) => {
      const edit = ({ deployment }) =>
        (deployment.spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': 'node-2' });
      const app = await lab.deployApp({ class: className, replicas: 2, edit });
      expectExit(await lab.storage('migrate app --other-replicas clone --yes --timeout 1m'));
      await expectMigrated(lab, app);
      await app.expectData('data-app-1');
      const clone = (await lab.api.get(PVC, 'data-app-1')).spec.volumeName;
      lab.expectCopy(clone);
      lab.expectSharedWriters(clone);
      const events = lab.ledger();
      const made = events.findIndex(({ event, volume }) => event === 'create' && volume === clone);
      const count = (name) => events.slice(0, made).filter(({ event }) => event === name).length;
      expect([count('mount'), count('unmount')], 'it was made while nothing had the volume').toEqual([2, 2]);

      expectExit(await lab.storage('rollback app --yes'));
      await expectOriginal(lab, app);
      await app.expectData('data-app-1');
    },
  );
});
