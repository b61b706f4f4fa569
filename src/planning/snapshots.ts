import { type Stage, isDowntime } from '../engine/plan/plan.ts';
import { PLANNING_KINDS, type ClusterState } from '../kube/objects/cluster-state.ts';
import { KINDS, refOf, targetOf, type Kind } from '../kube/objects/kinds.ts';
import type { Claim, Custom, Volume } from '../kube/objects/types.ts';
import { type Advice, type Invocation, shell } from '../lib/shell.ts';
import { placeholder } from '../storage/placeholders.ts';
import { sourceAnnotation } from '../storage/snapshot-source.ts';
import type { PlanBuilder } from './builder.ts';
import { canBeSnapshotted, isCutWhenCreated, waitsUntilReady } from './checks/snapshots.ts';

/** The NFS driver's snapshot is an archive of the live folder. */
export const COPY_FILE_BY_FILE = ['nfs.csi.k8s.io'];

export interface SnapshotOptions {
  /** The value of `--snapshot`: empty for the default class, and undefined for no snapshots. */
  className: string | undefined;
  /** The flag that names the class, if the snapshot is the command's whole purpose. */
  flag?: '--snapshot' | '--class';
  stage: Stage;
  /** After the stage's other steps. A claim cannot be deleted until its snapshot is ready, which can take hours. */
  last?: boolean;
  /** The application goes on writing meanwhile. */
  inUse?: boolean;
  /**
   * The volumes to snapshot, each with its claim. A snapshot needs a bound claim, so a volume that has already left its
   * claim is bound to the temporary claim `through` for the snapshot.
   */
  of: { claim: Claim; volume: Volume; through?: Claim }[];
}

/** The kinds to read for an operation that has `--snapshot`. */
export function kindsToRead(request: { snapshot?: string }): Kind[] {
  return request.snapshot === undefined ? PLANNING_KINDS : [...PLANNING_KINDS, 'VolumeSnapshotClass'];
}

/** What a snapshot holds if the application goes on writing. */
export function heldInUse(of: SnapshotOptions['of']): string {
  return of.some(({ volume }) => COPY_FILE_BY_FILE.includes(volume.spec.csi?.driver ?? ''))
    ? 'files of different moments, which its driver copies one by one'
    : 'what a power cut would leave';
}

export function restoreCommand(
  pairs: { snapshot: string; claim: string }[],
  flags: string[],
  namespace: string,
): Invocation {
  const operands = pairs.flatMap(({ snapshot, claim }) => [`volumesnapshot/${snapshot}`, claim]);
  return shell`kubectl storage restore ${operands} ${flags} -n ${namespace}`;
}

/**
 * One command restores all the snapshots. Separate commands would start the application with only some claims restored.
 */
export function howToRestore(of: SnapshotOptions['of'], inUse = false): Advice[] {
  const pairs = of.map(({ claim }, index) => ({
    snapshot: placeholder('SNAPSHOT', index + 1),
    claim: claim.metadata.name,
  }));
  const held = inUse ? heldInUse(of) : 'the data as it was when the application had stopped';
  return [
    pairs.length > 1
      ? `The ${pairs.length} snapshots are a set, and hold ${held}. To restore them, in one outage:`
      : `volumesnapshot/${placeholder('SNAPSHOT', 1)} holds ${held}. To restore it:`,
    restoreCommand(pairs, ['--replace'], of[0]?.claim.metadata.namespace ?? ''),
  ];
}

/** An empty `className` is the default class. `setSize` is the number of snapshots that belong together. */
export function snapshotManifest(
  name: string,
  { claim, volume, through }: SnapshotOptions['of'][number],
  className: string,
  setSize: number,
): Custom {
  return {
    apiVersion: KINDS.VolumeSnapshot.apiVersion,
    kind: 'VolumeSnapshot',
    metadata: {
      name,
      namespace: claim.metadata.namespace,
      annotations: sourceAnnotation(claim, volume, setSize),
    },
    spec: {
      source: { persistentVolumeClaimName: (through ?? claim).metadata.name },
      ...(className && { volumeSnapshotClassName: className }),
    },
  };
}

export function takeSnapshots(
  builder: PlanBuilder,
  state: ClusterState,
  { className, stage, last, inUse, flag = '--snapshot', of }: SnapshotOptions,
): void {
  if (className === undefined) return;
  for (const [index, { claim, volume, through }] of of.entries()) {
    const number = index + 1;
    const snapshot = snapshotManifest(
      placeholder('SNAPSHOT', number),
      { claim, volume, through },
      className,
      of.length,
    );
    const interim = through && builder.manifest(through);
    const obstacles = canBeSnapshotted(state, volume, className, flag);
    const untilReady = !isCutWhenCreated(state, volume, className) || undefined;
    builder.findings.push(...obstacles);
    if (untilReady && obstacles.length === 0)
      builder.findings.push(waitsUntilReady(volume, isDowntime(stage)));
    builder.add(
      stage,
      {
        action: 'snapshot',
        claim: targetOf(claim),
        volume: volume.metadata.name,
        number,
        manifest: builder.manifest(snapshot).key,
        untilReady,
        through: through && interim && { claim: refOf(through), manifest: interim.key },
      },
      { last },
    );
    if (interim) builder.addRollback('cleanup', interim.remove, { since: 'cleanup' });
  }
  if (of.length > 0) builder.notes.push(...howToRestore(of, inUse));
}
