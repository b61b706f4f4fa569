import { AUTOSCALER_KINDS } from './autoscalers.ts';
import type { Kind, Ref } from './kinds.ts';
import type {
  Claim,
  Custom,
  KubeObject,
  ObjectsByKind,
  PodSpec,
  StatefulSet,
  Volume,
  Workload,
} from './objects.ts';
import { claimsOf } from './pods.ts';
import type { Disk } from './release.ts';
import { diskId, templateClaims } from './volumes.ts';

/** What else matters to an operation that stops pods or creates objects. */
const SURROUNDING_KINDS: Kind[] = [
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
  ...AUTOSCALER_KINDS,
];
/** Of these, only names and owners matter. */
export const METADATA_KINDS: Kind[] = [
  'ConfigMap',
  'Secret',
  'ServiceAccount',
  'PodDisruptionBudget',
  'Ingress',
  'NetworkPolicy',
];
export const MIGRATION_KINDS: Kind[] = [...SURROUNDING_KINDS, ...METADATA_KINDS];

/** What was read from the cluster before planning. Checks and planners see nothing else. */
export interface Snapshot {
  namespace: string;
  objects: { [K in Kind]?: ObjectsByKind[K][] };
  /** Kinds that we were not allowed to read, which is not the same as there being none. */
  unreadable: Kind[];
  /** The uids of claims' owners that are gone, are being deleted, or cannot be read. */
  missingOwners: string[];
  /** Those of the targets that are claims in another namespace, and exist. */
  claimsElsewhere?: Claim[];
}

export function all<K extends Kind>(snapshot: Snapshot, kind: K): ObjectsByKind[K][] {
  return snapshot.objects[kind] ?? [];
}

export function allObjects(snapshot: Snapshot): KubeObject[] {
  return Object.values(snapshot.objects).flat();
}

export function named<K extends Kind>(
  snapshot: Snapshot,
  kind: K,
  name: string | undefined,
): ObjectsByKind[K] | undefined {
  return all(snapshot, kind).find(({ metadata }) => metadata.name === name);
}

export function volumeOf(snapshot: Snapshot, claim: Claim): Volume | undefined {
  return named(snapshot, 'PersistentVolume', claim.spec.volumeName);
}

export function reconcilers(snapshot: Snapshot): Custom[] {
  return [
    ...all(snapshot, 'Application'),
    ...all(snapshot, 'Kustomization'),
    ...all(snapshot, 'HelmRelease'),
  ];
}

/** The claims that a workload mounts by name, then those of a StatefulSet's templates. */
function claimsOfWorkload(snapshot: Snapshot, workload: Workload): Claim[] {
  const claims = all(snapshot, 'PersistentVolumeClaim');
  const mounted = claimsOf(workload.spec.template.spec).flatMap(
    (name) => claims.find(({ metadata }) => metadata.name === name) ?? [],
  );
  const templated = workload.kind === 'StatefulSet' ? templateClaims(workload as StatefulSet, claims) : [];
  return [...new Set([...mounted, ...templated.map(({ claim }) => claim)])];
}

/** The claims that stand behind a `pv/`, `pvc/`, `deploy/` or `sts/`. */
export function claimsOfTarget(snapshot: Snapshot, { kind, name }: Ref): Claim[] {
  if (kind === 'Deployment' || kind === 'StatefulSet') {
    const workload = named(snapshot, kind, name);
    return workload ? claimsOfWorkload(snapshot, workload) : [];
  }
  return all(snapshot, 'PersistentVolumeClaim').filter(({ metadata, spec }) =>
    kind === 'PersistentVolume' ? spec.volumeName === name : metadata.name === name,
  );
}

/** The workloads, of any kind, that would start a pod on this claim. */
export function workloadsUsing(snapshot: Snapshot, claim: Claim): KubeObject[] {
  const mounts = (spec: PodSpec): boolean => claimsOf(spec).includes(claim.metadata.name);
  const isIndependent = ({ metadata }: KubeObject): boolean =>
    !metadata.ownerReferences?.some(({ kind }) => kind === 'Deployment' || kind === 'CronJob');
  const jobs = all(snapshot, 'Job').filter(
    ({ status }) =>
      !status?.conditions?.some(
        ({ type, status }) => ['Complete', 'Failed'].includes(type) && status === 'True',
      ),
  );
  return [
    ...[
      ...all(snapshot, 'Deployment'),
      ...all(snapshot, 'DaemonSet'),
      ...[...all(snapshot, 'ReplicaSet'), ...jobs].filter(isIndependent),
    ].filter(({ spec }) => mounts(spec.template.spec)),
    ...all(snapshot, 'StatefulSet').filter(
      (statefulSet) =>
        mounts(statefulSet.spec.template.spec) || templateClaims(statefulSet, [claim]).length > 0,
    ),
    ...all(snapshot, 'CronJob').filter(({ spec }) => mounts(spec.jobTemplate.spec.template.spec)),
  ];
}

/** Whether the volume is known to be attached wherever it is mounted. A CSI driver is, unless it says otherwise. */
export function isAttachable(snapshot: Snapshot, volume: Volume): boolean {
  const { csi, rbd } = volume.spec;
  if (!csi) return diskId(volume) !== undefined && !rbd;
  return (
    !snapshot.unreadable.includes('CSIDriver') &&
    named(snapshot, 'CSIDriver', csi.driver)?.spec.attachRequired !== false
  );
}

export function diskOf(snapshot: Snapshot, volume: Volume, claims: string[]): Disk {
  return {
    volume: volume.metadata.name,
    claims: [...new Set(claims)],
    id: diskId(volume),
    attachable: isAttachable(snapshot, volume),
  };
}
