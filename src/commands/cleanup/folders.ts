// Some provisioners of NFS and SMB folders delete the PersistentVolume, and keep or only rename its folder.
import type { StorageClass, Volume } from '../../kube/objects/types.ts';
import { PROVISIONED_BY, wasProvisioned } from '../../kube/objects/volumes.ts';

/** The usual names of nfs-subdir-external-provisioner, and of its predecessor. */
const NFS_SUBDIR = /nfs-subdir|nfs-client|^fuseim\.pri\/ifs$/;

/** Whether the volume's provisioner reads its class in order to delete it. */
export function isDeletedByClass(volume: Volume): boolean {
  const provisioner = volume.metadata.annotations?.[PROVISIONED_BY] ?? '';
  return volume.spec.nfs !== undefined && NFS_SUBDIR.test(provisioner) && wasProvisioned(volume);
}

function classOf({ spec }: Volume, classes: StorageClass[] | undefined): StorageClass | undefined {
  return classes?.find(({ metadata }) => metadata.name === spec.storageClassName);
}

/** Why the provisioner would never delete the volume. `classes` is undefined if they may not be read. */
export function whyUndeletable(volume: Volume, classes: StorageClass[] | undefined): string | undefined {
  if (!isDeletedByClass(volume) || classOf(volume, classes)) return undefined;
  const lack = classes ? 'that class is gone' : 'you may not list storageclasses';
  return `its provisioner deletes it as class ${volume.spec.storageClassName} says, and ${lack}`;
}

function subdirKeeps({ onDelete = '', archiveOnDelete = 'true' }: StorageClass['parameters'] = {}): boolean {
  if (['delete', 'retain'].includes(onDelete)) return onDelete === 'retain';
  return !/^(false|f|0)$/i.test(archiveOnDelete);
}

/** The NFS and SMB drivers copy the class's parameters to the volume, and ignore their case. */
function driverKeeps(parameters: StorageClass['parameters'] = {}): boolean {
  return Object.entries(parameters).some(
    ([key, value]) => /^ondelete$/i.test(key) && /^(retain|archive)$/i.test(value),
  );
}

export function classKeepsFolders({ provisioner, parameters }: StorageClass): boolean {
  return NFS_SUBDIR.test(provisioner) ? subdirKeeps(parameters) : driverKeeps(parameters);
}

export function keepsFolder(volume: Volume, classes: StorageClass[] | undefined): boolean {
  if (isDeletedByClass(volume)) return subdirKeeps(classOf(volume, classes)?.parameters);
  return wasProvisioned(volume) && driverKeeps(volume.spec.csi?.volumeAttributes);
}
