import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { NEW_CLAIM, scale, statefulSet } from '../support/by-hand.ts';

const PVC = 'PersistentVolumeClaim';

async function start(lab, spec, podSpec) {
  await lab.api.create(statefulSet(spec, podSpec));
  const pod = await lab.untilReady('app-0');
  return { pod, volume: (await lab.api.get(PVC, NEW_CLAIM)).spec.volumeName };
}

describe.runIf(FULL_SUITE).concurrent('StatefulSets', () => {
  test('a partition does not hold the older template through a scale to 0', async ({ lab }) => {
    await start(lab, { updateStrategy: { rollingUpdate: { partition: 1 } } });
    const template = { metadata: { labels: { version: 'new' } } };
    await lab.api.patch('StatefulSet', 'app', { spec: { template, replicas: 0 } });
    await lab.api.untilGone('Pod', 'app-0');
    await lab.api.until(
      'StatefulSet',
      'app',
      ({ metadata, status }) => status.observedGeneration === metadata.generation && status.replicas === 0,
    );
    await scale(lab, 'StatefulSet', 1);
    expect((await lab.untilReady('app-0')).metadata.labels.version).toBe('new');
  });

  test('a name too long for its revision label is accepted, and then no pod can be created', async ({
    lab,
  }) => {
    await lab.api.create(
      statefulSet(
        { volumeClaimTemplates: [] },
        { containers: [{ name: 'main', image: 'busybox' }] },
        'a'.repeat(60),
      ),
    );
    const { message } = await lab.api.untilAll('Event', (events) =>
      events.find(({ reason }) => reason === 'FailedCreate'),
    );
    expect(message).toContain('must be no more than 63');
  });

  test('the controller overrides readOnly, hostname and subdomain', async ({ lab }) => {
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'other', readOnly: true } }];
    const { pod } = await start(lab, {}, { volumes, hostname: 'mine', subdomain: 'mine' });
    expect(pod.spec).toMatchObject({ hostname: 'app-0', subdomain: 'app' });
    expect(pod.spec.volumes[0].persistentVolumeClaim).toEqual({ claimName: NEW_CLAIM });
  });

  test('each replica whose claim is missing gets a new one', async ({ lab }) => {
    await start(lab, { replicas: 2 });
    await lab.untilReady('app-1');
    const claims = await lab.api.list(PVC);
    expect(claims.map(({ metadata }) => metadata.name)).toEqual(['data-app-0', 'data-app-1']);
    expect(claims[0].spec.volumeName).not.toBe(claims[1].spec.volumeName);
  });

  test('templates, service, selector and pod management are immutable', async ({ lab }) => {
    await lab.api.create(statefulSet({ replicas: 0 }));
    const selector = { matchExpressions: [{ key: 'app', operator: 'Exists' }] };
    for (const spec of [
      { volumeClaimTemplates: [] },
      { serviceName: 'other' },
      { selector },
      { podManagementPolicy: 'Parallel' },
    ]) {
      await expect(lab.api.patch('StatefulSet', 'app', { spec })).rejects.toMatchObject({ status: 422 });
    }
  });

  test('whenScaled: Delete destroys the disk on a scale-down', async ({ lab }) => {
    const { volume } = await start(lab, { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } });
    lab.expectDestroyed(volume);
    await scale(lab, 'StatefulSet', 0);
    await lab.api.untilGone('PersistentVolume', volume);
    expect(await lab.api.find(PVC, NEW_CLAIM)).toBeUndefined();
  });

  test('whenDeleted: Delete puts its owner reference back, and destroys the disk', async ({ lab }) => {
    const { volume } = await start(lab, { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } });
    const isOwned = ({ metadata }) => metadata.ownerReferences?.[0]?.kind === 'StatefulSet';
    await lab.api.until(PVC, NEW_CLAIM, isOwned);
    await lab.api.patch(PVC, NEW_CLAIM, { metadata: { ownerReferences: null } });
    // The controller does not watch claims: it looks at them whenever the StatefulSet changes.
    const nudge = async () => {
      await lab.api.patch('StatefulSet', 'app', {
        metadata: { annotations: { touched: `${Math.random()}` } },
      });
      return isOwned(await lab.api.get(PVC, NEW_CLAIM));
    };
    while (!(await nudge()));
    lab.expectDestroyed(volume);
    await lab.api.remove('StatefulSet', 'app');
    await lab.api.untilGone('PersistentVolume', volume);
    expect(await lab.api.find(PVC, NEW_CLAIM)).toBeUndefined();
  });

  test('deleting with orphan propagation keeps the pod and the claim, under whenDeleted: Delete too', async ({
    lab,
  }) => {
    const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } };
    const { pod } = await start(lab, spec);
    await lab.api.remove('StatefulSet', 'app', { propagationPolicy: 'Orphan' });
    await lab.api.untilGone('StatefulSet', 'app');
    const { metadata } = await lab.api.create(statefulSet(spec));
    const adopted = await lab.api.until(
      'Pod',
      'app-0',
      (one) => one.metadata.ownerReferences?.[0]?.uid === metadata.uid,
    );
    expect(adopted.metadata.uid).toBe(pod.metadata.uid);
  });

  test('a pod on an unreachable node is not replaced until the node is out of service', async ({ lab }) => {
    const node = await lab.privateNode();
    const { pod } = await start(lab, {}, node.placement);
    await node.markNotReady();
    await lab.api.remove('Pod', 'app-0');
    await lab.api.until('StatefulSet', 'app', ({ status }) => !status.currentReplicas);
    expect((await lab.api.get('Pod', 'app-0')).metadata.uid).toBe(pod.metadata.uid);

    await node.powerOff();
    const taint = { key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' };
    await lab.api.patch('Node', node.name, [{ op: 'add', path: '/spec/taints/-', value: taint }]);
    await lab.api.until(
      'Pod',
      'app-0',
      ({ metadata, status }) => metadata.uid !== pod.metadata.uid && status.phase === 'Running',
    );
  });
});
