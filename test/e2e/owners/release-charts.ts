import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '../harness/index.ts';
import { toYaml } from '../support/yaml.ts';
import { untilDeploymentReady } from './helm-release.ts';

const spec = {
  accessModes: ['ReadWriteOnce'],
  storageClassName: 'standard',
  resources: { requests: { storage: '1Gi' } },
};
export const claim = (name) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name },
  spec,
});

export function workload(kind, name, more, volumes) {
  const containers = [
    {
      name: 'app',
      image: `example.test/${name}:1.0.0`,
      volumeMounts: [{ name: 'data', mountPath: '/data' }],
    },
  ];
  const template = { metadata: { labels: { app: name } }, spec: { containers, volumes } };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name },
    spec: { selector: { matchLabels: { app: name } }, template, ...more },
  };
}

export const deployment = (name, claimName = name) => [
  claim(claimName),
  workload('Deployment', name, { strategy: { type: 'Recreate' } }, [
    { name: 'data', persistentVolumeClaim: { claimName } },
  ]),
];
export const statefulSet = (name) =>
  workload('StatefulSet', name, {
    serviceName: name,
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec }],
  });

export function writeCharts(lab, charts) {
  for (const [name, objects] of Object.entries(charts)) {
    mkdirSync(join(lab.folder, name, 'templates'), { recursive: true });
    writeFileSync(join(lab.folder, name, 'Chart.yaml'), 'apiVersion: v2\nname: wiki\nversion: 1.0.0\n');
    writeFileSync(join(lab.folder, name, 'templates', 'all.yaml'), toYaml(objects));
  }
}

/** Release `wiki` of `./old`, with the Deployments `wiki-web` and `wiki-db`. `./new` has a StatefulSet for the first. */
export async function installRelease(lab, rest, version = 4) {
  writeCharts(lab, {
    old: [...deployment('wiki-web'), ...deployment('wiki-db')],
    new: [statefulSet('wiki-web'), ...rest],
  });
  await lab.helm('install wiki ./old', { version });
  await Promise.all(['wiki-web', 'wiki-db'].map((name) => untilDeploymentReady(lab, name)));
  return { web: await lab.data.seed('wiki-web'), db: await lab.data.seed('wiki-db') };
}

/** Exactly these workloads exist, each Ready on the claim that has its seed, and Helm's release is deployed. */
export async function expectRelease(lab, seedsByWorkload) {
  const workloads = [...(await lab.api.list('Deployment')), ...(await lab.api.list('StatefulSet'))];
  const nameOf = ({ kind, metadata }) => `${kind === 'Deployment' ? 'deploy' : 'sts'}/${metadata.name}`;
  expect(workloads.map(nameOf).sort()).toEqual(Object.keys(seedsByWorkload).sort());
  const pods = await lab.api.list('Pod');
  for (const live of workloads) {
    const own = pods.filter(
      ({ metadata }) =>
        metadata.labels.app === live.spec.selector.matchLabels.app && !metadata.deletionTimestamp,
    );
    expect(
      own.map(({ status }) => status.phase),
      nameOf(live),
    ).toEqual(['Running']);
    await lab.data.expect(
      own[0].spec.volumes[0].persistentVolumeClaim.claimName,
      seedsByWorkload[nameOf(live)],
    );
  }
  expect(JSON.parse((await lab.helm('status wiki -o json')).stdout).info.status).toBe('deployed');
}
