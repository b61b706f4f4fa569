import { expect } from '../../harness/index.ts';

/** The Deployments `app` and `worker`, pinned to one node, on one ReadWriteOnce claim. */
export async function twoOnOneClaim(lab) {
  const app = await lab.deployApp({
    edit: ({ deployment }) =>
      (deployment.spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': 'node-1' }),
  });
  lab.expectSharedWriters(app.volume);
  const { spec } = structuredClone(app.deployment);
  spec.selector.matchLabels = spec.template.metadata.labels = { app: 'worker' };
  await lab.api.create({ kind: 'Deployment', metadata: { name: 'worker' }, spec });
  await lab.api.until('Deployment', 'worker', ({ status }) => status.readyReplicas);
  const workers = async () =>
    (await lab.api.list('Pod')).flatMap(({ metadata }) =>
      metadata.labels.app === 'worker' ? metadata.uid : [],
    );
  const before = await workers();
  return { app, expectWorkerUntouched: async () => expect(await workers()).toEqual(before) };
}
