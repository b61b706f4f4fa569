import type { Container, Pod, PodSpec, Volume } from '../../kube/objects/types.ts';
import { MANAGED_BY } from '../../owners/marks.ts';
import { COPY_CONTAINER, type CopyPass } from '../../steps/shared/copy-protocol.ts';
import { COPY_SCRIPT } from './copy-script.ts';

type NodeTerm = NonNullable<
  NonNullable<Volume['spec']['nodeAffinity']>['required']
>['nodeSelectorTerms'][number];

interface CopyPodOptions {
  name: string;
  namespace: string;
  pass: CopyPass;
  image: string;
  /** The names of the source and target claims. */
  from: string;
  to: string;
  /** The old volume. */
  volume: Volume;
  /** The application's pod, whose placement and pull secrets the copy shares. */
  like?: PodSpec;
  /** The node that the pod must run on. */
  node?: string;
  /** The size of the new volume, if the data may not fit. */
  roomBytes?: number;
  /** Whether a quota demands limits. */
  limited: boolean;
}

/** A proxy would wait for a network that the copy does not use, and keep the pod running after it. */
const NO_SIDECARS = {
  labels: { 'sidecar.istio.io/inject': 'false', 'kuma.io/sidecar-injection': 'disabled' },
  annotations: { 'linkerd.io/inject': 'disabled', 'consul.hashicorp.com/connect-inject': 'false' },
};
const NO_EVICTION = {
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
  'karpenter.sh/do-not-disrupt': 'true',
};

/** What it takes to read any file and give it any owner. Pod Security's `baseline` allows all of them. */
const CAPABILITIES = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'MKNOD', 'SETFCAP'];

/** Node selector terms are ORed, so requiring two lists means ORing every pair of their terms. */
function both(a: NodeTerm[] | undefined, b: NodeTerm[] | undefined): NodeTerm[] | undefined {
  if (!a || !b) return a ?? b;
  return a.flatMap((one) =>
    b.map((other) => ({
      matchExpressions: [...(one.matchExpressions ?? []), ...(other.matchExpressions ?? [])],
      matchFields: [...(one.matchFields ?? []), ...(other.matchFields ?? [])],
    })),
  );
}

/** Uses affinity, since `nodeName` bypasses the scheduler, and a WaitForFirstConsumer class would never provision. */
function affinityOf({ node, like, volume }: CopyPodOptions): PodSpec['affinity'] {
  const ofApplication = like?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const nodeSelectorTerms = node
    ? [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }]
    : both(ofApplication?.nodeSelectorTerms, volume.spec.nodeAffinity?.required?.nodeSelectorTerms);
  return (
    nodeSelectorTerms && {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
    }
  );
}

function containerOf({ pass, image, roomBytes, limited }: CopyPodOptions): Container {
  const variables = {
    PASS: pass,
    SOURCE: '/source',
    TARGET: '/target',
    ROOM_KB: roomBytes === undefined ? '' : String(Math.floor(roomBytes / 1024)),
  };
  return {
    name: COPY_CONTAINER,
    image,
    // The kubelet expands `$(NAME)` in a command, and turns `$$` into `$`.
    command: ['sh', '-c', COPY_SCRIPT.replaceAll('$', () => '$$')],
    env: Object.entries(variables).map(([name, value]) => ({ name, value })),
    resources: {
      requests: { cpu: '100m', memory: '128Mi' },
      ...(limited && { limits: { cpu: '1', memory: '1Gi' } }),
    },
    securityContext: {
      runAsUser: 0,
      runAsGroup: 0,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'], add: CAPABILITIES },
    },
    volumeMounts: [
      ...(pass === 'trial' ? [] : [{ name: 'source', mountPath: variables.SOURCE, readOnly: true }]),
      { name: 'target', mountPath: variables.TARGET },
      { name: 'scratch', mountPath: '/tmp' },
    ],
  };
}

export function copyPod(options: CopyPodOptions): Pod {
  const { name, namespace, pass, from, to, like } = options;
  const source = { name: 'source', persistentVolumeClaim: { claimName: from, readOnly: true } };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace,
      labels: {
        [MANAGED_BY]: 'kubectl-storage',
        'app.kubernetes.io/component': 'copy',
        ...NO_SIDECARS.labels,
      },
      annotations: { ...NO_SIDECARS.annotations, ...NO_EVICTION },
    },
    spec: {
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      serviceAccountName: like?.serviceAccountName,
      imagePullSecrets: like?.imagePullSecrets,
      tolerations: like?.tolerations,
      nodeSelector: like?.nodeSelector,
      affinity: affinityOf(options),
      // No fsGroup: the kubelet would change the owners of the files.
      securityContext: {
        seccompProfile: { type: 'RuntimeDefault' },
        seLinuxOptions: like?.securityContext?.seLinuxOptions,
      },
      containers: [containerOf(options)],
      volumes: [
        ...(pass === 'trial' ? [] : [source]),
        { name: 'target', persistentVolumeClaim: { claimName: to } },
        { name: 'scratch', emptyDir: {} },
      ],
    },
  };
}
