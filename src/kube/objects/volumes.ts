import { posix } from 'node:path';
import { canonical } from '../../lib/json.ts';
import { ordinalClaimName, ordinalOf } from './names.ts';
import type { Claim, ClaimTemplate, StatefulSet, StorageClass, Volume, Workload } from './types.ts';

export const POLICIES = ['Retain', 'Delete', 'Recycle'] as const;
export type Policy = (typeof POLICIES)[number];

export function policyOf(volume: Volume): Policy {
  return POLICIES.find((policy) => policy === volume.spec.persistentVolumeReclaimPolicy) ?? 'Retain';
}

export function isShared({ spec }: Claim | Volume): boolean {
  return spec.accessModes?.some((mode) => mode.endsWith('Many')) ?? false;
}

/** The claim of a generic ephemeral volume is deleted with its pod. */
export function isEphemeral({ metadata }: Claim): boolean {
  return metadata.ownerReferences?.some(({ kind }) => kind === 'Pod') ?? false;
}

export const BETA_CLASS = 'volume.beta.kubernetes.io/storage-class';
/** Tells a provisioner where to make the volume. The scheduler sets it for a WaitForFirstConsumer class. */
export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';

/** The beta annotation wins, as in Kubernetes. Undefined means the default class, and '' means no class. */
export function classOfClaim({ metadata, spec }: Claim | ClaimTemplate): string | undefined {
  return metadata?.annotations?.[BETA_CLASS] ?? spec?.storageClassName;
}

export function requestOf(claim: { spec?: Claim['spec'] }): string {
  return String(claim.spec?.resources?.requests?.storage ?? '0');
}

export function withRequest<T extends { spec?: Claim['spec'] }>(claim: T, storage: string): T {
  const resources = { ...claim.spec?.resources, requests: { ...claim.spec?.resources?.requests, storage } };
  return { ...claim, spec: { ...claim.spec, resources } };
}

export function capacityOf(volume: Volume): string {
  return String(volume.spec.capacity?.storage ?? '0');
}

export function provisions({ provisioner }: StorageClass): boolean {
  return provisioner !== 'kubernetes.io/no-provisioner';
}

const DEFAULT_MARKS = [
  'storageclass.kubernetes.io/is-default-class',
  'storageclass.beta.kubernetes.io/is-default-class',
];

/** The claim's actual capacity, which can be smaller or larger than its request. Falls back to the request. */
export function sizeOfClaim(claim: Claim): string {
  return String(claim.status?.capacity?.storage ?? requestOf(claim));
}

/** The annotations that make it a default class. */
export function defaultMarks({ metadata }: StorageClass): string[] {
  return DEFAULT_MARKS.filter((mark) => metadata.annotations?.[mark] === 'true');
}

export function areBound(volume: Volume, claim: Claim): boolean {
  return volume.spec.claimRef?.uid === claim.metadata.uid && claim.spec.volumeName === volume.metadata.name;
}

/**
 * Whether the volume is `Released`, or is about to be. When a claim is deleted and created again at once, Kubernetes
 * can take 15 s to update the old volume's phase. To detect that case, pass as `namesake` the claim that now has the
 * name in the volume's `claimRef`.
 */
export function isReleased({ metadata, spec, status }: Volume, namesake: Claim | undefined): boolean {
  const uid = spec.claimRef?.uid;
  const isReplaced = !!uid && !!namesake && namesake.metadata.uid !== uid;
  return status?.phase === 'Released' || (isReplaced && namesake.spec.volumeName !== metadata.name);
}

/** The claims that belong to a StatefulSet's templates, including those of scaled-down ordinals. */
export function templateClaims(
  statefulSet: StatefulSet,
  claims: Claim[],
): { claim: Claim; template: string; ordinal: number }[] {
  return (statefulSet.spec.volumeClaimTemplates ?? []).flatMap(({ metadata }) => {
    const template = metadata?.name ?? '';
    return claims.flatMap((claim) => {
      const ordinal = ordinalOf(claim.metadata.name, template, statefulSet.metadata.name);
      return ordinal === undefined ? [] : [{ claim, template, ordinal }];
    });
  });
}

/** The claims that Kubernetes may delete along with a StatefulSet or its pods. */
export function claimsAtRisk(statefulSet: StatefulSet, claims: Claim[]): Claim[] {
  const owned = claims.filter(({ metadata }) =>
    metadata.ownerReferences?.some(({ uid }) => uid === statefulSet.metadata.uid),
  );
  return [...new Set([...templateClaims(statefulSet, claims).map(({ claim }) => claim), ...owned])];
}

export function firstOrdinal({ spec }: Workload): number {
  return ('ordinals' in spec && spec.ordinals?.start) || 0;
}

function ordinalsOf(statefulSet: StatefulSet): number[] {
  const start = firstOrdinal(statefulSet);
  return Array.from({ length: statefulSet.spec.replicas ?? 1 }, (_, index) => start + index);
}

/** The names of the pods that a StatefulSet wants. */
export function replicaPods(statefulSet: StatefulSet): string[] {
  return ordinalsOf(statefulSet).map((ordinal) => `${statefulSet.metadata.name}-${ordinal}`);
}

/** The names of the claims that a StatefulSet's templates give to its current replicas. */
export function replicaClaims(statefulSet: StatefulSet): string[] {
  const { metadata, spec } = statefulSet;
  return (spec.volumeClaimTemplates ?? []).flatMap((template) =>
    ordinalsOf(statefulSet).map((ordinal) =>
      ordinalClaimName(template.metadata?.name ?? '', metadata.name, ordinal),
    ),
  );
}

/**
 * What identifies the disk in a node's `volumesInUse`; undefined for a kind that is never attached.
 * For an in-tree volume it is the disk's own id, which both its in-tree name and its migrated CSI handle end in.
 */
export function diskId({ spec }: Volume): string | undefined {
  if (spec.csi) return `kubernetes.io/csi/${spec.csi.driver}^${spec.csi.volumeHandle}`;
  if (spec.iscsi) return `${spec.iscsi.targetPortal}:${spec.iscsi.iqn}:${spec.iscsi.lun}`;
  if (spec.fc)
    return spec.fc.wwids
      ? `[${spec.fc.wwids.join(' ')}]`
      : `[${spec.fc.targetWWNs?.join(' ')}]:${spec.fc.lun}`;
  if (spec.rbd) return spec.rbd.image;
  const id =
    spec.awsElasticBlockStore?.volumeID ??
    spec.gcePersistentDisk?.pdName ??
    spec.azureDisk?.diskURI ??
    spec.cinder?.volumeID ??
    spec.vsphereVolume?.volumePath;
  return id?.split('/').findLast(Boolean);
}

/**
 * Where the volume's files are: a folder on a server or node, or a driver's id for a disk. Two volumes with the same
 * path have the same files.
 */
export function storagePath(volume: Volume): string | undefined {
  const { csi, nfs, hostPath, local, nodeAffinity } = volume.spec;
  // The handles of the NFS and SMB drivers have the volume's name in them, so they differ even for one folder.
  const { server = '', source = server, share = '', subdir, subDir = subdir } = csi?.volumeAttributes ?? {};
  const folder = hostPath ?? local;
  if (nfs) return posix.join(nfs.server, nfs.path, '/');
  if (source && subDir) return posix.join(source, share, subDir, '/');
  if (folder) return posix.join(canonical(nodeAffinity), folder.path, '/');
  const id = diskId(volume);
  return id && `${id}/`;
}

export function namesDisk(volumeInUse: string, id: string): boolean {
  if (id.startsWith('kubernetes.io/csi/')) return volumeInUse === id;
  const name = volumeInUse.toLowerCase();
  const suffix = id.toLowerCase();
  return name.endsWith(suffix) && '/^:'.includes(name.at(-suffix.length - 1) ?? '/');
}

export const RETAIN_CLAIMS = { whenDeleted: 'Retain', whenScaled: 'Retain' };

export function retainsClaims({ spec }: StatefulSet): boolean {
  return !Object.values(spec.persistentVolumeClaimRetentionPolicy ?? {}).includes('Delete');
}

export function scalingDeletesClaims(workload: Workload): boolean {
  return (workload as StatefulSet).spec.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Delete';
}

export const WRITABLE_MODES = {
  RWO: 'ReadWriteOnce',
  RWOP: 'ReadWriteOncePod',
  RWX: 'ReadWriteMany',
} as const;

/** The attribute that the CSI provisioner gives every volume that it makes. */
export const PROVISIONER_IDENTITY = 'storage.kubernetes.io/csiProvisionerIdentity';

export const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';

/**
 * Whether the volume has the `provisioned-by` annotation. Some hand-written volumes have it too: see `wasProvisioned`.
 */
export function isProvisioned({ metadata }: Volume): boolean {
  return metadata.annotations?.[PROVISIONED_BY] !== undefined;
}

/**
 * Whether a provisioner really made the volume, so that the policy Delete removes its own disk and no more. Drivers'
 * examples of hand-made volumes have `provisioned-by` too, and deleting one of those can empty a whole share.
 */
export function wasProvisioned({ metadata, spec: { csi, local } }: Volume): boolean {
  const provisioner = metadata.annotations?.[PROVISIONED_BY];
  if (provisioner === undefined) return false;
  if (csi) {
    const { staticVolume, [PROVISIONER_IDENTITY]: identity } = csi.volumeAttributes ?? {};
    return provisioner === csi.driver && identity !== undefined && staticVolume !== 'true';
  }
  // A non-CSI provisioner names a volume after its claim's uid. The exception is the local static provisioner.
  return (
    /^pvc-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(metadata.name) ||
    (local !== undefined && provisioner.startsWith('local-volume-provisioner'))
  );
}

/** Whether the volume may be a folder on a node or a share, in which case nothing holds its data to its size. */
export function mayBeFolder({ spec: { hostPath, local, nfs, csi } }: Volume): boolean {
  const attributes = Object.keys(csi?.volumeAttributes ?? {});
  const isShare =
    attributes.some((name) => /^(server|source|subdir)$/i.test(name)) || csi?.driver === 'efs.csi.aws.com';
  return (hostPath ?? local ?? nfs) !== undefined || isShare;
}

/** Whether the claim is still waiting for its first volume. */
export function isPending({ metadata, spec, status }: Claim): boolean {
  return !spec.volumeName && status?.phase !== 'Bound' && !metadata.deletionTimestamp;
}
