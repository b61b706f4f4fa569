import { expect } from 'vitest';
import type { Deployment, Pod } from '../../../src/kube/objects/types.ts';
import type { Api } from '../../lab/api/client.ts';
import { appManifests, type AppOptions } from './app-manifests.ts';
import type { DiskData } from './disk-data.ts';
import type { Inspector } from './inspector.ts';
import type { Sandbox } from './sandbox.ts';

export interface App {
  name: string;
  deployment: Deployment;
  /** The names of its claims and of their PersistentVolumes, in the order of the `claims` option. */
  claims: string[];
  volumes: string[];
  pods: Pod[];
  /** The first of each. */
  claim: string;
  volume: string;
  pod?: Pod;
  /** Asserts that `claim` is Bound, to a disk with the data that the app's claim number `index` was given. */
  expectData(claim: string, index?: number, namespace?: string): Promise<void>;
}

export function isReady({ status }: Pod): boolean {
  return !!status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
}

async function awaitPods(api: Api, { metadata, spec }: Deployment, ready: boolean): Promise<Pod[]> {
  const labels = Object.entries(spec.selector.matchLabels ?? {});
  const query = { labelSelector: labels.map((label) => label.join('=')).join() };
  const isUp = (pod: Pod) => (ready ? isReady(pod) : pod.status?.phase === 'Running');
  const pods = await api.untilAll('Pod', (all) => all.filter(isUp).length === spec.replicas && all, {
    query,
  });
  await api.until(
    'Deployment',
    metadata.name,
    ({ status }) =>
      status?.observedGeneration && (!ready || (status.availableReplicas ?? 0) === spec.replicas),
  );
  return pods;
}

/** Claims, a Deployment on them and a Service, running, with known data on each disk. */
export async function deployApp(
  { sandbox, data, inspector }: { sandbox: Sandbox; data: DiskData; inspector: Inspector },
  options: AppOptions = {},
): Promise<App> {
  const api = sandbox.api.in(options.namespace ?? sandbox.namespace);
  const manifests = appManifests(sandbox, options);
  await options.edit?.(manifests);
  for (const { spec } of sandbox.cluster.simulation ? [] : manifests.claims) {
    const name = spec.storageClassName;
    if (name && !(await api.find('StorageClass', name))) sandbox.skip(`needs the class ${name}`);
  }
  for (const volume of manifests.volumes) {
    await api.create({ ...volume });
    // A claim that the binder sees before its volume waits for the next resync, 15 s away.
    await api.until('PersistentVolume', volume.metadata.name, ({ status }) => status?.phase !== 'Pending');
  }
  for (const object of [...manifests.claims, manifests.service]) await api.create({ ...object });
  const claims = manifests.claims.map(({ metadata }) => metadata.name);
  const created = (await api.create({ ...manifests.deployment })) as Deployment;
  const pods = await awaitPods(api, created, options.ready ?? true);
  if (options.node) for (const { spec } of pods) expect(spec.nodeName).toBe(options.node.name);

  const volumes: string[] = [];
  const seeds: string[] = [];
  for (const claim of claims) {
    const { spec } = await api.until(
      'PersistentVolumeClaim',
      claim,
      ({ status }) => status?.phase === 'Bound',
    );
    volumes.push(`${spec.volumeName}`);
    seeds.push(await data.seed(claim, api.namespace));
  }
  if (pods.length > 1) for (const volume of volumes) inspector.shared.add(volume);
  const { name } = created.metadata;
  return {
    ...{ name, deployment: await api.get('Deployment', name), claims, volumes, pods },
    ...{ claim: claims[0] ?? '', volume: volumes[0] ?? '', pod: pods[0] },
    expectData: (claim, index = 0, namespace = api.namespace) => data.expect(claim, seeds[index], namespace),
  };
}
