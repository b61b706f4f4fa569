import { all, named, otherDisksOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { belongsTo, claimsOfPod, mayHoldVolumes } from '../../kube/objects/pods.ts';
import type { Disk } from '../../kube/objects/release.ts';
import { sharedStorageFinder } from '../../kube/objects/shared-storage.ts';
import type { Pod, Volume } from '../../kube/objects/types.ts';
import {
  describeOtherClaim,
  isClaimed,
  leftOnOldStorage,
  SEPARATE_FROM,
  type OtherClaim,
} from '../../kube/objects/writers.ts';
import { error, info, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { isStopOrSwap, type PlannedStep } from '../../engine/plan/plan.ts';
import { distinctBy } from '../../lib/lists.ts';
import { disksToRelease } from './remainder.ts';

const MAX_NAMED = 3;

/** The pods that hold the claim; undefined if those of its namespace may not be listed. */
function podsOn(state: ClusterState, { namespace, name }: OtherClaim): Pod[] | undefined {
  const pods = namespace === state.namespace ? all(state, 'Pod') : state.podsElsewhere?.get(namespace);
  return pods?.filter((pod) => mayHoldVolumes(pod) && claimsOfPod(pod).includes(name));
}

/** Whether a pod writes to the volume's storage through another volume, or that cannot be ruled out. */
export function mayBeUsedElsewhere(state: ClusterState, volume: string): boolean {
  return state.otherClaims?.get(volume)?.some((other) => podsOn(state, other)?.length !== 0) ?? false;
}

function describe(others: OtherClaim[]): string {
  const more = others.length > MAX_NAMED ? [`and ${others.length - MAX_NAMED} more claims share it`] : [];
  return [...others.slice(0, MAX_NAMED).map(describeOtherClaim), ...more].join('; ');
}

/** The annotation overrides a safety check on the user's word, so the advice is deliberately not a command to paste. */
function ifSeparate(volume: string): string {
  return `If the two have no files in common, annotate the other volume with ${SEPARATE_FROM}=${volume}.`;
}

/** The volumes that the application leaves, each with the one that it goes to. */
function departures(steps: PlannedStep[]): { volume: string; successor: string }[] {
  if (!steps.some(({ stage }) => isStopOrSwap(stage))) return [];
  const found = steps.flatMap((step) => {
    if (step.action === 'confirm-copy') return { volume: step.disk.volume, successor: step.volume };
    return step.action === 'retire' ? { volume: step.volume, successor: step.successor } : [];
  });
  return distinctBy(found, ({ volume }) => volume);
}

function distinctDisks(steps: PlannedStep[]): Disk[] {
  return distinctBy(disksToRelease(steps), ({ volume }) => volume);
}

/**
 * Whether the steps are safe only if we know all other volumes on the same storage. That is so if:
 * - the application moves to another volume;
 * - a disk must be idle; or
 * - an unclaimed volume gets a new writer.
 * Restarting an application on its present storage adds no writer, and needs no such list.
 */
export function needsAllVolumes(state: ClusterState, steps: PlannedStep[]): boolean {
  const getsNewWriter = (disk: Disk): boolean => {
    const volume = named(state, 'PersistentVolume', disk.volume);
    return volume !== undefined && !isClaimed(volume);
  };
  return (
    departures(steps).length > 0 ||
    distinctDisks(steps).some((disk) => disk.mustBeIdle ?? getsNewWriter(disk))
  );
}

function parted(state: ClusterState, volume: string, successor: string): Finding[] {
  const others = leftOnOldStorage(state.otherClaims?.get(volume) ?? [], successor);
  if (others.length === 0) return [];
  const message = `${describe(others)}. After this, neither would see what the other writes.`;
  const fix = [
    'When nothing needs the other claim any more, retain it and then delete it. To see what uses it:',
    ...others
      .slice(0, MAX_NAMED)
      .map(({ name, namespace }) => shell`kubectl describe pvc/${name} -n ${namespace}`),
    ifSeparate(volume),
  ];
  return [error('storage-parted', `pv/${volume}`, message, fix)];
}

/** Reports a pod that mounts the volume's NFS export or host folder directly, with no claim. */
function partedFromInline(state: ClusterState, name: string): Finding[] {
  const volume = named(state, 'PersistentVolume', name);
  if (!volume) return [];
  const inline = all(state, 'Pod')
    .filter(mayHoldVolumes)
    .flatMap((pod) =>
      (pod.spec.volumes ?? [])
        .filter(({ nfs, hostPath }) => nfs ?? hostPath)
        .map(
          ({ nfs, hostPath }) => ({ metadata: { name: kindName(pod) }, spec: { nfs, hostPath } }) as Volume,
        ),
    );
  const [first] = sharedStorageFinder(inline)(volume).filter(({ certain, isSame }) => certain && isSame);
  if (!first) return [];
  const pod = first.volume.metadata.name;
  const message = `${pod} mounts its storage without a claim. After this, neither would see what the other writes.`;
  const fix = [
    'Have that pod mount the claim instead, or stop it. To see what runs it:',
    shell`kubectl describe ${pod} -n ${state.namespace}`,
  ];
  return [error('storage-parted', kindName(volume), message, fix)];
}

function usedElsewhere(state: ClusterState, disk: Disk, isStopped: (pod: Pod) => boolean): Finding[] {
  const volume = named(state, 'PersistentVolume', disk.volume);
  if (!volume) return [];
  const awaited = otherDisksOf(state, volume, disk).map((other) => other.disk.volume);
  const others = (state.otherClaims?.get(disk.volume) ?? []).filter(
    ({ namespace, name }) => namespace !== state.namespace || !disk.claims.includes(name),
  );
  const mustStop = ({ volume }: OtherClaim): boolean => awaited.includes(volume.metadata.name);
  const goingOn = others.filter((other) => !mustStop(other));
  const inUse = others.filter(mustStop).flatMap((other) => {
    const pod = podsOn(state, other)?.find((one) => !isStopped(one));
    if (!pod) return [];
    const message = `${describeOtherClaim(other)}, and ${kindName(pod)} uses it.`;
    const fix = [
      'Stop that pod first. To see what runs it:',
      shell`kubectl describe ${kindName(pod)} -n ${other.namespace}`,
      ifSeparate(disk.volume),
    ];
    return [error('storage-in-use', kindName(volume), message, fix)];
  });
  const note = `${describe(goingOn)}. That stays as it is.`;
  return [...inUse, ...(goingOn.length > 0 ? [info('storage-shared', kindName(volume), note)] : [])];
}

/**
 * Reports the claims that reach the steps' disks through other volumes. A rollback only restores the earlier sharing,
 * so it is not checked for separating claims that share storage.
 */
export function checkSharedStorage(
  state: ClusterState,
  steps: PlannedStep[],
  rollingBack = false,
): Finding[] {
  const stopped = steps.flatMap((step) => (step.action === 'stop' ? step.workload : []));
  const isStopped = (pod: Pod): boolean =>
    pod.metadata.namespace === state.namespace && stopped.some((workload) => belongsTo(pod, workload));
  const partings = (rollingBack ? [] : departures(steps)).flatMap(({ volume, successor }) => [
    ...parted(state, volume, successor),
    ...partedFromInline(state, volume),
  ]);
  return [
    ...partings,
    ...distinctDisks(steps)
      .filter(({ volume }) => !partings.some(({ object }) => object === `pv/${volume}`))
      .flatMap((disk) => usedElsewhere(state, disk, isStopped)),
  ];
}
