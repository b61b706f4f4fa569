import type { Container, ObjectsByKind, Pod, PodSpec, PodVolume } from '../../kube/objects/types.ts';
import { MANAGED_BY } from '../../storage/owners/marks.ts';
import { COPY_CONTAINER, type Metadata, type PlannedVariables } from '../../steps/copying/protocol.ts';
import type { Identity } from './copy-identity.ts';

/** Constraints on a copy pod's node, in addition to the node affinity of its volumes. */
export type Where = Pick<PodSpec, 'affinity' | 'nodeSelector' | 'tolerations'>;

export interface CopyPodOptions {
  name: string;
  namespace: string;
  pass: PlannedVariables['PASS'];
  image: string;
  /** The claims that the pod mounts. A sender that only tests the network mounts neither. */
  from?: string;
  to?: string;
  /** The Secret of a copy over the network. */
  secret?: string;
  /** The application's pod, whose service account and pull secrets the copy shares. */
  like?: PodSpec;
  where: Where;
  identity: Identity;
  resources: Container['resources'];
  verifyFull?: boolean;
  /** The size of the new volume, if the data may not fit. */
  roomBytes?: number;
  /** What the copy may lose. */
  discard?: Metadata[];
}

const LABELS = { [MANAGED_BY]: 'kubectl-storage', 'app.kubernetes.io/component': 'copy' };
const FOLDERS = { SOURCE: '/source', TARGET: '/target', KEYS: '/keys', RESULT: '/dev/termination-log' };
/** A service mesh's sidecar would keep the pod running after the copy. */
const NO_SIDECARS = {
  labels: { 'sidecar.istio.io/inject': 'false', 'kuma.io/sidecar-injection': 'disabled' },
  annotations: { 'linkerd.io/inject': 'disabled', 'consul.hashicorp.com/connect-inject': 'false' },
};
const NO_EVICTION = {
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
  'karpenter.sh/do-not-disrupt': 'true',
};

/** The pod's volumes, each with its mount path. */
function volumesOf({ pass, from, to, secret, identity }: CopyPodOptions): [string, PodVolume][] {
  // The kubelet does not relabel a read-only volume. The container's mount is read-only in either case.
  const source = from
    ? { persistentVolumeClaim: { claimName: from, readOnly: !identity.relabels } }
    : { emptyDir: {} };
  const volumes: [string, PodVolume][] = [['/tmp', { name: 'scratch', emptyDir: {} }]];
  if (from || pass === 'send') volumes.push([FOLDERS.SOURCE, { name: 'source', ...source }]);
  if (to) volumes.push([FOLDERS.TARGET, { name: 'target', persistentVolumeClaim: { claimName: to } }]);
  if (secret) volumes.push([FOLDERS.KEYS, { name: 'keys', secret: { secretName: secret } }]);
  return volumes;
}

/** The step that runs the pod adds the script. */
function containerOf(options: CopyPodOptions): Container {
  const { pass, image, identity, resources, verifyFull, roomBytes, discard } = options;
  const variables: PlannedVariables = {
    PASS: pass,
    ...FOLDERS,
    ROOM_KB: roomBytes === undefined ? '' : String(Math.floor(roomBytes / 1024)),
    VERIFY: verifyFull ? 'full' : 'changed',
    AS_OWNER: identity.container.runAsNonRoot ? 'yes' : '',
    ...(discard && { DISCARD: discard.join() }),
  };
  const address = { name: 'ADDRESS', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } };
  return {
    name: COPY_CONTAINER,
    image,
    env: [
      ...Object.entries<string>({ ...variables }).map(([name, value]) => ({ name, value })),
      ...(pass === 'send' ? [address] : []),
    ],
    resources,
    securityContext: identity.container,
    volumeMounts: volumesOf(options).map(([mountPath, { name }]) => ({
      name,
      mountPath,
      ...(name === 'source' && { readOnly: true }),
    })),
  };
}

/** A pod of ours that runs one container to its end, beside the application. */
export function helperPod(
  {
    name,
    namespace,
    like,
    where,
    identity,
  }: Pick<CopyPodOptions, 'name' | 'namespace' | 'like' | 'where' | 'identity'>,
  container: Container,
  volumes: PodVolume[],
): Pod {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace,
      labels: { ...LABELS, ...NO_SIDECARS.labels },
      annotations: { ...NO_SIDECARS.annotations, ...(!identity.onAutopilot && NO_EVICTION) },
    },
    spec: {
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      serviceAccountName: like?.serviceAccountName,
      imagePullSecrets: like?.imagePullSecrets,
      ...where,
      securityContext: identity.pod,
      containers: [container],
      volumes,
    },
  };
}

/**
 * The top folder of a new disk is root's. An fsGroup has the kubelet open it to the application's group, for good. Only
 * the trial gets it, because that pod does not mount the old volume.
 */
function withTopFolderOpened(identity: Identity): Identity {
  const { pod, container } = identity;
  if (!container.runAsNonRoot) return identity;
  return { ...identity, pod: { ...pod, fsGroup: pod.fsGroup ?? container.runAsGroup } };
}

export function copyPod(options: CopyPodOptions): Pod {
  const volumes = volumesOf(options).map(([, volume]) => volume);
  const identity = options.pass === 'trial' ? withTopFolderOpened(options.identity) : options.identity;
  return helperPod({ ...options, identity }, containerOf(options), volumes);
}

/** The Secret, without its data. Each pass adds a new key, so that no plan or journal holds one. */
export function copySecret(name: string, namespace: string): ObjectsByKind['Secret'] {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace, labels: LABELS }, immutable: true };
}
