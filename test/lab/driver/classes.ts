import type { Volume } from '../../../src/kube/objects/types.ts';
import type { Api, Draft } from '../api/client.ts';

export const DISK_DRIVER = 'disk.lab.test';
export const FILE_DRIVER = 'files.lab.test';
/** Disks that any node can reach, with no attachment. */
export const BLOCK_DRIVER = 'block.lab.test';
/** The disk driver under a second name, the one to which Kubernetes hands in-tree EBS volumes. */
export const EBS_DRIVER = 'ebs.csi.aws.com';
export const IN_TREE_EBS = 'kubernetes.io/aws-ebs';
export const EBS_ZONE = 'topology.ebs.csi.aws.com/zone';
export const ZONE = 'topology.kubernetes.io/zone';

/** A class's parameters, which its volumes keep as their attributes. */
export interface Traits {
  attachMs?: string;
  detachMs?: string;
  unmountMs?: string;
  /** With `one`, a second mount of a volume in use fails. */
  mounts?: 'one';
  /** The volume is a folder of this name, shared by all volumes that get the same. It may hold `${.PVC.name}`, `${.PVC.labels.KEY}` or `${.PVC.annotations.KEY}`. */
  pathPattern?: string;
  /** With `one`, a copy pod cannot give a file on it another owner, as on an EFS access point. */
  owners?: 'one';
  /** In a copy pod of this pass, a flush of the volume never returns. */
  hangs?: 'first' | 'final';
  /** With `ext4`, a new volume has an empty `lost+found`. */
  fsType?: 'ext4';
  /** The file of this name loses its last line whenever a writable mount ends, as if a cache were never flushed. */
  losesTailOf?: string;
  /** With `late`, a volume that is made from a snapshot or claim is Bound at once, and has `HOLD_FILLING`. */
  fills?: 'late';
  /** The only state in which the disk can grow. */
  growsWhen?: 'attached' | 'detached';
}

export function isOurDriver(name: string | undefined): boolean {
  return name === DISK_DRIVER || name === FILE_DRIVER || name === BLOCK_DRIVER || name === EBS_DRIVER;
}

/** The driver and handle by which a volume is attached, mounted and deleted. */
export function csiOf({ spec }: Volume): { driver: string; volumeHandle: string } | undefined {
  const id = spec.awsElasticBlockStore?.volumeID.split('/').at(-1);
  return id ? { driver: EBS_DRIVER, volumeHandle: id } : spec.csi;
}

export function traitsOf(volume: Volume | undefined): Traits {
  return volume?.spec.csi?.volumeAttributes ?? {};
}

function storageClass(name: string, parameters: Traits, rest: object = {}): Draft {
  const annotations =
    name === 'standard' ? { 'storageclass.kubernetes.io/is-default-class': 'true' } : undefined;
  const usual = { provisioner: DISK_DRIVER, reclaimPolicy: 'Delete', allowVolumeExpansion: true };
  return { kind: 'StorageClass', metadata: { name, annotations }, ...usual, parameters, ...rest };
}

export async function installClasses(api: Api): Promise<void> {
  const objects: Draft[] = [
    { kind: 'CSIDriver', metadata: { name: DISK_DRIVER }, spec: { attachRequired: true } },
    { kind: 'CSIDriver', metadata: { name: FILE_DRIVER }, spec: { attachRequired: false } },
    { kind: 'CSIDriver', metadata: { name: BLOCK_DRIVER }, spec: { attachRequired: false } },
    { kind: 'CSIDriver', metadata: { name: EBS_DRIVER }, spec: { attachRequired: true } },
    storageClass('standard', {}),
    storageClass('late', {}, { volumeBindingMode: 'WaitForFirstConsumer' }),
    storageClass('slow', { attachMs: '5000', detachMs: '8000' }),
    storageClass('sticky', { unmountMs: '12000' }),
    storageClass('files', {}, { provisioner: FILE_DRIVER }),
    storageClass('grows-attached', { growsWhen: 'attached' }),
    storageClass('grows-detached', { growsWhen: 'detached' }),
    storageClass('fixed', {}, { allowVolumeExpansion: false }),
  ];
  await Promise.all(objects.map((object) => api.create(object)));
}
