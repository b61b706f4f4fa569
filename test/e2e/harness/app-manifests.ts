import type { Claim, Deployment, Service, Volume } from '../../../src/kube/objects/types.ts';
import type { PrivateNode } from './private-node.ts';
import type { Sandbox } from './sandbox.ts';

export interface ClaimOptions {
  /** The pod's name for the volume, which is mounted at `/<volume>`. */
  volume?: string;
  /** By default `<app>-<volume>`. */
  name?: string;
  class?: string;
  /** By default ReadWriteOnce, and ReadWriteMany on the class `files`. */
  accessModes?: string[];
  size?: string;
  /** A volume made by hand, with the policy Retain and no class. */
  static?: 'hostPath' | 'local' | 'nfs';
  block?: boolean;
}

export interface AppOptions extends Omit<ClaimOptions, 'volume' | 'name'> {
  name?: string;
  namespace?: string;
  /** A string is a volume's name. What a claim leaves out comes from these options. */
  claims?: (string | ClaimOptions)[];
  replicas?: number;
  /** On the pod template. */
  annotations?: Record<string, string>;
  node?: PrivateNode;
  /** With `false`, it waits only until the pods run. */
  ready?: boolean;
  /** Changes the objects before they are created. */
  edit?: (manifests: AppManifests) => unknown;
}

export interface AppManifests {
  deployment: Deployment;
  service: Service;
  claims: Claim[];
  /** The static ones. */
  volumes: Volume[];
}

type Disk = ClaimOptions & { volume: string; name: string; accessModes: string[]; size: string };

export const IMAGE = 'busybox:1.37.0';
export const COMMAND = ['sh', '-c', 'trap "exit 0" TERM; while :; do sleep 1; done'];

function staticVolume(sandbox: Sandbox, disk: Disk, namespace: string, node: string): Volume {
  const name = sandbox.uniqueName('pv');
  const path = `${sandbox.simulation.layout.disks}/${name}`;
  const onNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }] };
  const sources = {
    hostPath: { hostPath: { path } },
    local: { local: { path }, nodeAffinity: { required: { nodeSelectorTerms: [onNode] } } },
    nfs: { nfs: { server: '127.0.0.1', path } },
  };
  const spec = {
    ...sources[disk.static ?? 'hostPath'],
    accessModes: disk.accessModes,
    capacity: { storage: disk.size },
    // Reserved, so that the claim of another test cannot take it.
    claimRef: { namespace, name: disk.name },
    persistentVolumeReclaimPolicy: 'Retain',
    volumeMode: disk.block ? 'Block' : 'Filesystem',
  };
  return { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec };
}

function claimOf(disk: Disk, app: string, volume?: Volume): Claim {
  const spec = {
    accessModes: disk.accessModes,
    resources: { requests: { storage: disk.size } },
    storageClassName: volume ? '' : disk.class,
    volumeName: volume?.metadata.name,
    volumeMode: disk.block ? 'Block' : 'Filesystem',
  };
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: disk.name, labels: { app } },
    spec,
  };
}

function deploymentOf(
  app: string,
  disks: Disk[],
  { replicas = 1, annotations, node }: AppOptions,
): Deployment {
  const container = {
    name: 'main',
    image: IMAGE,
    command: COMMAND,
    readinessProbe: { exec: { command: ['true'] }, periodSeconds: 1 },
    volumeMounts: disks
      .filter(({ block }) => !block)
      .map(({ volume }) => ({ name: volume, mountPath: `/${volume}` })),
    volumeDevices: disks
      .filter(({ block }) => block)
      .map(({ volume }) => ({ name: volume, devicePath: `/dev/${volume}` })),
  };
  const volumes = disks.map(({ volume, name }) => ({
    name: volume,
    persistentVolumeClaim: { claimName: name },
  }));
  const template = {
    metadata: { labels: { app }, annotations },
    spec: { containers: [container], volumes, ...node?.placement },
  };
  const spec = { replicas, strategy: { type: 'Recreate' }, selector: { matchLabels: { app } }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: app, labels: { app } }, spec };
}

export function appManifests(sandbox: Sandbox, options: AppOptions): AppManifests {
  const { name: app = 'app', namespace = sandbox.namespace, claims = ['data'], node } = options;
  const disks = claims.map((claim): Disk => {
    const own = { ...options, name: undefined, ...(typeof claim === 'string' ? { volume: claim } : claim) };
    const { volume = 'data', name = `${app}-${volume}`, size = '1Gi' } = own;
    const accessModes = own.accessModes ?? [own.class === 'files' ? 'ReadWriteMany' : 'ReadWriteOnce'];
    return { ...own, volume, name, size, accessModes };
  });
  const volumes = disks.map(
    (disk) => disk.static && staticVolume(sandbox, disk, namespace, node?.name ?? 'node-1'),
  );
  const serviceSpec = { selector: { app }, ports: [{ name: 'http', port: 80 }] };
  return {
    deployment: deploymentOf(app, disks, options),
    service: {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: app, labels: { app } },
      spec: serviceSpec,
    },
    claims: disks.map((disk, index) => claimOf(disk, app, volumes[index])),
    volumes: volumes.filter((volume) => volume !== undefined),
  };
}
