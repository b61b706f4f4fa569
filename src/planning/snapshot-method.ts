// Where a claim can be moved by snapshot. `move` checks this, and both it and `audit` advise the method.
import { type ClusterState, named } from '../kube/objects/cluster-state.ts';
import { quantity } from '../kube/objects/quantity.ts';
import type { Volume, Custom } from '../kube/objects/types.ts';
import { capacityOf } from '../kube/objects/volumes.ts';
import type { Step, StepOf } from '../steps/index.ts';
import { snapshotClassesFor } from './checks/snapshots.ts';
import { COPY_FILE_BY_FILE } from './snapshots.ts';

/** Their restored volume is a clone, which reads from the snapshot for as long as it exists. */
const RESTORE_AS_CLONE = /^((zfs|local|cstor)\.csi\.openebs\.io$|org\.democratic-csi\.)/;

export interface SnapshotGoal {
  className: string;
  size?: string;
  snapshotClass?: string;
}

export function restoresAsClone({ spec }: Volume): boolean {
  return RESTORE_AS_CLONE.test(spec.csi?.driver ?? '');
}

/** Whether each snapshot is a whole copy of the files, so that the second takes as long as the first. */
export function snapshotsAreWhole({ spec }: Volume): boolean {
  return COPY_FILE_BY_FILE.includes(spec.csi?.driver ?? '');
}

/** The snapshot class that was asked for, or the driver's default, or its only one. */
export function snapshotClassOf(state: ClusterState, volume: Volume, asked = ''): Custom | undefined {
  const { fitting, chosen } = snapshotClassesFor(state, volume, asked);
  const [only, ...others] = asked || chosen.length > 0 ? chosen : fitting;
  return others.length === 0 ? only : undefined;
}

/** Why no snapshot of the volume can be restored in that class and size, as a sentence. */
export function whyNotRestorable(
  state: ClusterState,
  volume: Volume,
  { className, size }: SnapshotGoal,
): string | undefined {
  const driver = volume.spec.csi?.driver;
  const storageClass = named(state, 'StorageClass', className);
  if (!driver) return 'It is not a CSI volume, so Kubernetes cannot take a snapshot of it.';
  if (storageClass && storageClass.provisioner !== driver)
    return `Its driver is ${driver}, and class ${className} belongs to ${storageClass.provisioner}, which cannot restore that driver's snapshots.`;
  if (size !== undefined && quantity(size) < quantity(capacityOf(volume)))
    return `A snapshot of it needs ${capacityOf(volume)}, which is more than ${size}.`;
  return undefined;
}

/** Whether the method is open, should shorten the downtime, and leaves a volume that no longer needs the old one. */
export function isSnapshotQuicker(state: ClusterState, volume: Volume, goal: SnapshotGoal): boolean {
  return (
    named(state, 'StorageClass', goal.className) !== undefined &&
    whyNotRestorable(state, volume, goal) === undefined &&
    snapshotClassOf(state, volume, goal.snapshotClass) !== undefined &&
    !snapshotsAreWhole(volume) &&
    !restoresAsClone(volume)
  );
}

export function scratchOf(
  { to, claimManifest, pod }: Omit<StepOf<'try-snapshot'>, 'action'>,
  original: string,
): Step {
  return { action: 'delete-scratch', claim: to, made: claimManifest, pod, original };
}
