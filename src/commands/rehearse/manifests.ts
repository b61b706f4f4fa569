// The objects of the application.
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { filterMarks, type Marks } from '../../kube/objects/metadata.ts';
import type { Claim, Deployment, Pod, PodTemplate } from '../../kube/objects/types.ts';
import { identityOf } from '../../planning/copy-pods/copy-identity.ts';
import { helperPod } from '../../planning/copy-pods/copy-pod.ts';
import { copyResources } from '../../planning/copy-pods/copy-resources.ts';
import type { NamedMark } from '../../storage/class-templates.ts';
import { namesOf, REHEARSAL, type Scope, VOLUME } from './marks.ts';
import script from './records.sh';

export const CONTAINER = 'records';
const EXIT_NO_TOOL = 64;
const COMPONENT = { 'app.kubernetes.io/component': 'rehearsal' };
/** The application, and the two pods of a copy over the network. */
export const PODS_AT_ONCE = 3;
/** The application's user and group, unless the namespace assigns one. */
const USER = 1000;
const DISK = '/data';

export interface Design extends Scope {
  className: string;
  size: string;
  image: string;
  /** Those of `--label`, and the rehearsal's own. */
  labels: Marks['labels'];
  /** What the classes name a folder after. With another's value, or none, the claim could get a folder that has data. */
  folderMarks: NamedMark[];
}

export function claimManifest(design: Omit<Design, 'image'>): Claim {
  const { id, namespace, className, size, labels, folderMarks } = design;
  const marks: Marks = { labels };
  for (const { field, key } of folderMarks) marks[field] = { ...marks[field], [key]: namesOf(id).workload };
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: namesOf(id).claim, namespace, ...marks },
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: className,
      resources: { requests: { storage: size } },
    },
  };
}

/** Within Pod Security's `restricted` level. In the mode `probe` the script only looks for its tools. */
function podOf(state: ClusterState, design: Design, mode: 'probe' | 'write'): Pod {
  const { id, namespace, image, labels } = design;
  const claim = claimManifest(design);
  const identity = identityOf(state, claim, undefined, undefined, true);
  const { runAsUser = USER } = identity.container;
  // The probe has no fsGroup, since the kubelet would change the files of a volume that is not yet known to be ours.
  const fsGroup = mode === 'write' ? (identity.pod.fsGroup ?? USER) : undefined;
  const container = {
    name: CONTAINER,
    image,
    // The kubelet expands `$(NAME)` in a command, and turns `$$` into `$`.
    command: ['sh', '-c', script.replaceAll('$', () => '$$')],
    env: Object.entries({ MODE: mode, DISK, EXIT_NO_TOOL }).map(([name, value]) => ({
      name,
      value: String(value),
    })),
    resources: copyResources(state, PODS_AT_ONCE),
    securityContext: { ...identity.container, runAsUser, runAsGroup: runAsUser },
    volumeMounts: [{ name: VOLUME, mountPath: DISK, readOnly: mode === 'probe' || undefined }],
  };
  const pod = helperPod(
    {
      name: namesOf(id).probe,
      namespace,
      where: { nodeSelector: { 'kubernetes.io/os': 'linux' } },
      identity: { ...identity, pod: { ...identity.pod, fsGroup } },
    },
    container,
    [{ name: VOLUME, persistentVolumeClaim: { claimName: claim.metadata.name } }],
  );
  // An ordinary pod may be evicted. On Autopilot, one that may not waits for a node of its own.
  const { annotations } = filterMarks(pod.metadata, (key) => !/evict|disrupt/.test(key));
  return {
    ...pod,
    metadata: { ...pod.metadata, labels: { ...labels, ...pod.metadata.labels, ...COMPONENT }, annotations },
  };
}

/** Has the claim provisioned and mounted, and the image pulled, before anything is written. */
export function probeManifest(state: ClusterState, design: Design): Pod {
  return podOf(state, design, 'probe');
}

export function deploymentManifest(state: ClusterState, design: Design): Deployment {
  const { id, namespace, labels } = design;
  const { metadata, spec } = podOf(state, design, 'write');
  const template: PodTemplate = {
    metadata: { labels: metadata.labels, annotations: metadata.annotations },
    spec: { ...spec, restartPolicy: 'Always' },
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: namesOf(id).workload, namespace, labels },
    spec: {
      replicas: 1,
      strategy: { type: 'Recreate' },
      selector: { matchLabels: { [REHEARSAL]: id, ...COMPONENT } },
      template,
    },
  };
}
