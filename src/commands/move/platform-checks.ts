// What the new class does to the files, or asks of the nodes, that the old volume did not.
import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { attachesDiskType } from '../../kube/objects/platforms.ts';
import { mayRunOn, taintsAgainst } from '../../kube/objects/scheduling.ts';
import type { Claim, PodSpec, StorageClass, Volume } from '../../kube/objects/types.ts';
import { diskId } from '../../kube/objects/volumes.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { warning, type Finding } from '../../lib/findings.ts';
import { sameJson } from '../../lib/json.ts';
import { EFS_DRIVER, metadataLost } from '../../planning/copy-pods/metadata.ts';
import { diskTypeOf, driverOf, nodesWithDriver } from '../../planning/topology.ts';
import type { BaseMove, CopyMove } from './claim-move.ts';

/** The live pod also shows what admission has added. */
function podOf({ pods, replica: { workload } }: BaseMove): PodSpec | undefined {
  return pods[0]?.spec ?? (workload && podSpecOf(workload));
}

/** An access point lets any user act as its one owner. A disk does not. */
export function ownerStillFits(state: ClusterState, move: CopyMove): Finding[] {
  const { csi } = move.volume.spec;
  const isForced = csi?.driver === EFS_DRIVER && csi.volumeHandle.includes(':fsap-');
  const staysForced = metadataLost(named(state, 'StorageClass', move.className)).length > 0;
  const hasGroup = podOf(move)?.securityContext?.fsGroup !== undefined;
  if (!isForced || staysForced || hasGroup || move.identity.container.runAsNonRoot) return [];
  const message = "Its files belong to the access point's user, which only EFS lets every pod act as.";
  const fix = 'Unless the application runs as root, pass --copy-as-owner, or give its pod an fsGroup first.';
  return [warning('owner-of-share', kindName(move.claim), message, fix)];
}

/** The kubelet's rule for a CSI volume. */
function driverTakesGroup(
  state: ClusterState,
  driver: string,
  { spec }: Claim | Volume,
  hasFsType: boolean,
): boolean {
  const policy = named(state, 'CSIDriver', driver)?.spec.fsGroupPolicy;
  if (policy === 'File' || policy === 'None') return policy === 'File';
  return hasFsType && (spec.accessModes ?? []).some((mode) => mode.startsWith('ReadWriteOnce'));
}

function volumeTakesGroup(state: ClusterState, volume: Volume): boolean {
  const { csi, local, iscsi, fc } = volume.spec;
  if (csi) return driverTakesGroup(state, csi.driver, volume, Boolean(csi.fsType));
  return (local ?? iscsi ?? fc ?? diskId(volume)) !== undefined;
}

function classTakesGroup(state: ClusterState, storageClass: StorageClass, claim: Claim): boolean {
  const driver = driverOf(storageClass);
  const declared = named(state, 'CSIDriver', driver);
  if (!declared && nodesWithDriver(state, driver).size === 0)
    return (
      storageClass.metadata.annotations?.defaultVolumeType === 'local' ||
      driver === 'kubernetes.io/no-provisioner'
    );
  // The provisioner of a disk has a default file system, which the class need not name.
  const namesFsType = Object.keys(storageClass.parameters ?? {}).some((name) => /fstype$/i.test(name));
  return driverTakesGroup(state, driver, claim, namesFsType || declared?.spec.attachRequired !== false);
}

export function fsGroupStartsToApply(state: ClusterState, move: BaseMove): Finding[] {
  const { claim, volume, className, temporary } = move;
  const fsGroup = podOf(move)?.securityContext?.fsGroup;
  const storageClass = named(state, 'StorageClass', className);
  if (fsGroup === undefined || !storageClass || claim.spec.volumeMode === 'Block') return [];
  const isNew =
    volume.spec.csi?.driver !== driverOf(storageClass) ||
    !sameJson(claim.spec.accessModes, temporary.spec.accessModes);
  if (!isNew || volumeTakesGroup(state, volume) || !classTakesGroup(state, storageClass, temporary))
    return [];
  if (metadataLost(storageClass).includes('modes')) return [];
  const message = `Its pod's fsGroup has done nothing on this volume. On the new one, the kubelet lets group ${fsGroup} read and write every file, so 0600 becomes 0660.`;
  const fix =
    'If the application refuses such a key file or data folder, take fsGroup out of its pod first, or have an init container set the modes.';
  return [warning('fs-group-applies', kindName(claim), message, fix)];
}

/** The scheduler knows only a GCE disk's zone, unless the class asks for more. */
export function nodesAttachNewDisk(state: ClusterState, { claim, className, replica }: BaseMove): Finding[] {
  const storageClass = named(state, 'StorageClass', className);
  const type = diskTypeOf(storageClass);
  if (!replica.workload || storageClass?.parameters?.['use-allowed-disk-topology'] === 'true') return [];
  const pod = podSpecOf(replica.workload);
  const unfit = all(state, 'Node').find(
    (node) => mayRunOn(node, pod) && taintsAgainst(node, pod).length === 0 && !attachesDiskType(node, type),
  );
  if (!unfit) return [];
  const message = `Its pod may be scheduled on a node such as ${unfit.metadata.name}, which cannot attach ${type}, and would then not start.`;
  const fix =
    'Cordon such nodes for the move. Afterwards, give the pod a node selector for a machine family that can.';
  return [warning('disk-type-unfit', kindName(claim), message, fix)];
}
