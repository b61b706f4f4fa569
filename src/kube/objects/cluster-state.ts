import { AUTOSCALER_KINDS } from './autoscalers.ts';
import { jobHasEnded } from './jobs.ts';
import type { Kind, Ref } from './kinds.ts';
import { claimsOf } from './pods.ts';
import { quantity } from './quantity.ts';
import type { Disk, OtherDisk } from './release.ts';
import type {
  Claim,
  KubeObject,
  ObjectsByKind,
  Pod,
  PodSpec,
  StatefulSet,
  Volume,
  Workload,
} from './types.ts';
import { unstageSeconds } from './unstage.ts';
import { isOfWholeFileSystem, type ReportedStats } from './volume-stats.ts';
import { diskId, isShared, namesDisk, templateClaims } from './volumes.ts';
import { claimsMountedBy, isWorkload, podSpecOf, usesClaim } from './workloads.ts';
import type { OtherClaim } from './writers.ts';

/** Kinds of which only the names and owners matter. */
export const METADATA_KINDS: Kind[] = ['ConfigMap', 'Secret', 'ServiceAccount', 'Ingress', 'NetworkPolicy'];
/** What an operation that stops pods or creates objects reads, besides its workloads, claims and volumes. */
export const PLANNING_KINDS: Kind[] = [
  'Pod',
  'ReplicaSet',
  'DaemonSet',
  'Job',
  'CronJob',
  'Service',
  'ResourceQuota',
  'LimitRange',
  'StorageClass',
  'CSIDriver',
  'Node',
  'PodDisruptionBudget',
  ...AUTOSCALER_KINDS,
  ...METADATA_KINDS,
];

/** As in Kubernetes' own clients. */
export const ALL_NAMESPACES = '';

/** What was read from the cluster, for a plan or for `audit`. Checks and planners see nothing else. */
export interface ClusterState {
  /** A plan is always for one namespace. `audit` and the selectors may read `ALL_NAMESPACES`. */
  namespace: string;
  objects: { [K in Kind]?: ObjectsByKind[K][] };
  /** Kinds that we were not allowed to read, which is not the same as there being none. */
  unreadable: Kind[];
  /** Whether we may not suspend CronJobs, or delete pods. Asked only where one of them names a claim. */
  unwritable?: Kind[];
  /** The uids of the owners of claims and StatefulSets that are gone, are being deleted, or cannot be read. */
  missingOwners?: string[];
  /** The owners of claims and workloads, and their owners, of any kind. Read only for a forecast. */
  ownersByUid?: Map<string, KubeObject>;
  /** The existing claims in other namespaces that the request names. */
  claimsElsewhere?: Claim[];
  /** The workloads, claims and volumes of the other namespaces that the planner asked for. */
  otherNamespaces?: ClusterState[];
  /** By the name of each volume that was read, the claims that reach its storage through other volumes. */
  otherClaims?: Map<string, OtherClaim[]>;
  /**
   * The pods in the namespaces of `otherClaims`, except this namespace. A namespace that we may not read has no entry.
   */
  podsElsewhere?: Map<string, Pod[]>;
  /** We were not allowed to look for `otherClaims`. */
  cannotListVolumes?: boolean;
  /**
   * The objects that the planner asked to read in full, by `refKey`. A missing object is undefined. An unreadable one
   * has no entry.
   */
  whole?: Map<string, KubeObject | undefined>;
  /**
   * The cluster's Available volumes, if we may list them. If we may not, a run finds out only when Kubernetes binds one
   * to a new claim.
   */
  spareVolumes?: Volume[];
  /** How full the claims are. Read only if the planner asks for it. */
  stats?: ReportedStats;
  /** The pods of all other namespaces, with only what the scheduler looks at. Absent if unread or unreadable. */
  otherPods?: Pod[];
}

export function all<K extends Kind>(state: ClusterState, kind: K): ObjectsByKind[K][] {
  return state.objects[kind] ?? [];
}

export function allWorkloads(state: ClusterState): Workload[] {
  return [...all(state, 'Deployment'), ...all(state, 'StatefulSet')];
}

export function allObjects(state: ClusterState): KubeObject[] {
  return Object.values(state.objects).flat();
}

export function named<K extends Kind>(
  state: ClusterState,
  kind: K,
  name: string | undefined,
): ObjectsByKind[K] | undefined {
  return all(state, kind).find(({ metadata }) => metadata.name === name);
}

export function volumeOf(state: ClusterState, claim: Claim): Volume | undefined {
  return named(state, 'PersistentVolume', claim.spec.volumeName);
}

/**
 * The bytes used on the claim. Undefined if no kubelet reported them, or if the figure is for a whole, shared file
 * system.
 */
export function usedBytesOf(state: ClusterState, claim: Claim): number | undefined {
  const { metadata, status } = claim;
  const stats = state.stats?.claims.get(`${metadata.namespace}/${metadata.name}`);
  return stats && !isOfWholeFileSystem(stats, quantity(status?.capacity?.storage), volumeOf(state, claim))
    ? stats.usedBytes
    : undefined;
}

/** The claims that a `pv/`, `pvc/`, `deploy/` or `sts/` argument refers to. */
export function claimsOfTarget(state: ClusterState, { kind, name }: Ref): Claim[] {
  const claims = all(state, 'PersistentVolumeClaim');
  if (kind === 'Deployment' || kind === 'StatefulSet') {
    const workload = named(state, kind, name);
    if (!workload) return [];
    const templated = workload.kind === 'StatefulSet' ? templateClaims(workload as StatefulSet, claims) : [];
    return [...new Set([...claimsMountedBy(workload, claims), ...templated.map(({ claim }) => claim)])];
  }
  return claims.filter(({ metadata, spec }) =>
    kind === 'PersistentVolume' ? spec.volumeName === name : metadata.name === name,
  );
}

/** The workloads, of any kind, that would start a pod and pass the test. */
export function workloadsWhere(
  state: ClusterState,
  test: (pod: PodSpec, workload: KubeObject) => boolean,
): KubeObject[] {
  const isIndependent = ({ metadata }: KubeObject): boolean =>
    !metadata.ownerReferences?.some(({ kind }) => kind === 'Deployment' || kind === 'CronJob');
  const jobs = all(state, 'Job').filter((job) => !jobHasEnded(job));
  return [
    ...[
      ...all(state, 'Deployment'),
      ...all(state, 'DaemonSet'),
      ...[...all(state, 'ReplicaSet'), ...jobs].filter(isIndependent),
      ...all(state, 'StatefulSet'),
    ].filter((workload) => test(podSpecOf(workload), workload)),
    ...all(state, 'CronJob').filter((cronJob) => test(podSpecOf(cronJob.spec.jobTemplate), cronJob)),
  ];
}

/** The workloads, of any kind, that would start a pod on this claim. */
export function workloadsUsing(state: ClusterState, { metadata: { name } }: Claim): KubeObject[] {
  return workloadsWhere(state, (pod, one) =>
    isWorkload(one) ? usesClaim(one, name) : claimsOf(pod).includes(name),
  );
}

/** Whether the volume is known to be attached wherever it is mounted. A CSI volume is, unless its driver opts out. */
export function isAttachable(state: ClusterState, volume: Volume): boolean {
  const { csi, rbd } = volume.spec;
  if (!csi) return diskId(volume) !== undefined && !rbd;
  return (
    !state.unreadable.includes('CSIDriver') &&
    named(state, 'CSIDriver', csi.driver)?.spec.attachRequired !== false
  );
}

/** A node reports only volumes that are attached. That spares the wait for a user who may not read the CSIDriver. */
function isReportedByNode(state: ClusterState, volume: Volume): boolean {
  const id = diskId(volume);
  const reported = all(state, 'Node').flatMap(({ status }) => status?.volumesInUse ?? []);
  return id !== undefined && reported.some((name) => namesDisk(name, id));
}

export function unstageSecondsOf(state: ClusterState, volume: Volume): number | undefined {
  const driver = named(state, 'CSIDriver', volume.spec.csi?.driver);
  const isSeen = isAttachable(state, volume) || (!driver && isReportedByNode(state, volume));
  return isSeen ? undefined : unstageSeconds(volume, driver);
}

function diskAlone(state: ClusterState, volume: Volume, claims: string[]): Disk {
  return {
    volume: volume.metadata.name,
    claims: [...new Set(claims)],
    id: diskId(volume),
    attachable: isAttachable(state, volume),
    unstageSeconds: unstageSecondsOf(state, volume),
  };
}

/**
 * The other volumes on the same storage that must be unmounted along with this one:
 * - With `mustBeIdle`: all of them.
 * - Otherwise: only if this is a single-node volume, those that are certainly the same disk. Their pods would be a
 *   second writer.
 */
export function otherDisksOf(
  state: ClusterState,
  volume: Volume,
  { claims, mustBeIdle }: Pick<Disk, 'claims' | 'mustBeIdle'>,
): OtherDisk[] {
  return (state.otherClaims?.get(volume.metadata.name) ?? [])
    .filter(({ namespace, name }) => namespace !== state.namespace || !claims.includes(name))
    .flatMap((other): OtherDisk[] => {
      const found = { namespace: other.namespace, disk: diskAlone(state, other.volume, [other.name]) };
      if (other.certain && other.isSame && !isShared(volume)) return [found];
      return mustBeIdle ? [{ ...found, mayRunBeside: true }] : [];
    });
}

export function diskOf(
  state: ClusterState,
  volume: Volume,
  claims: string[],
  need: Pick<Disk, 'mustBeIdle'> = {},
): Disk {
  const disk = { ...diskAlone(state, volume, claims), ...need };
  const others = otherDisksOf(state, volume, disk);
  return others.length > 0 ? { ...disk, others } : disk;
}

/** The Deployments and StatefulSets that use any of these claims, which need not exist yet. */
export function usersOf(state: ClusterState, claims: Claim[]): Workload[] {
  return [...new Set(claims.flatMap((claim) => workloadsUsing(state, claim)))].filter(isWorkload);
}

/** The claims that a pod of the workload mounts: those that it names, and those of this ordinal. */
export function claimsOfReplica(
  state: ClusterState,
  workload: Workload,
  ordinal: number | undefined,
): Claim[] {
  const claims = all(state, 'PersistentVolumeClaim');
  const templated = templateClaims(workload as StatefulSet, claims).filter((one) => one.ordinal === ordinal);
  return [...claimsMountedBy(workload, claims), ...templated.map(({ claim }) => claim)];
}
