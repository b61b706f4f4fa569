import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { refOf, targetOf, type Ref } from '../../kube/objects/kinds.ts';
import type { Advice } from '../../lib/shell.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { protectClaim } from '../../planning/protect.ts';
import { restoresAsClone, scratchOf } from '../../planning/snapshot-method.ts';
import { howToRestore } from '../../planning/snapshots.ts';
import type { StepOf, Step } from '../../steps/index.ts';
import { placeholder } from '../../storage/placeholders.ts';
import type { Choices, MoveRequest } from './request.ts';
import type { SnapshotMove } from './snapshot-move.ts';

/** Stores the manifests of a restore. Returns the fields that name them, and the step that deletes its volume. */
function store(builder: PlanBuilder, move: SnapshotMove, pass: 'trial' | 'final') {
  const { snapshot, claim, pod } = move.restores[pass];
  const { key, remove } = builder.manifest(claim);
  const fields = {
    pod: refOf<'Pod'>(pod),
    from: targetOf<'PersistentVolumeClaim'>(move.claim),
    to: refOf<'PersistentVolumeClaim'>(claim),
    manifest: builder.manifest(pod, { variant: pass }).key,
    snapshotManifest: builder.manifest(snapshot).key,
    claimManifest: key,
  };
  return { fields, remove };
}

function keepsFinalSnapshot({ volume }: SnapshotMove, { snapshot }: Choices): boolean {
  return snapshot !== undefined || restoresAsClone(volume);
}

/** Adds the removal of the move's tools, to the end of the move and of its rollback. */
function removeTools(builder: PlanBuilder, move: SnapshotMove, request: MoveRequest): void {
  const { claim, volume: old, temporary, newVolume: volume, number } = move;
  const trial = store(builder, move, 'trial');
  const final = store(builder, move, 'final');
  const snapshots: Step = {
    action: 'delete-snapshots',
    of: refOf(claim),
    original: old.metadata.name,
    made: [trial.fields.snapshotManifest, final.fields.snapshotManifest],
    tried: trial.fields.to.name,
    volume,
    number,
    keepsFinal: keepsFinalSnapshot(move, request) || undefined,
  };
  builder.add('cleanup', { ...final.remove, wait: true });
  builder.add('cleanup', snapshots, { last: true });

  const swapped = { since: 'swap' } as const;
  const claims = [claim.metadata.name];
  builder.addRollback('prepare', { action: 'set-policy', volume, policy: 'Retain' }, swapped);
  // These run in reverse order.
  builder.addRollback('cleanup', snapshots);
  builder.addRollback(
    'cleanup',
    { action: 'retire', volume, claims, successor: old.metadata.name, onlyIfNew: true },
    swapped,
  );
  builder.addRollback('cleanup', scratchOf(trial.fields, old.metadata.name));
  builder.addRollback('cleanup', scratchOf(final.fields, old.metadata.name), swapped);
  builder.addRollback(
    'cleanup',
    { action: 'adopt-volume', claim: refOf(temporary), number, oldVolume: old.metadata.name },
    swapped,
  );
}

/** Adds the steps that run while the application is still up, and those that tidy up. */
export function prepareSnapshots(
  builder: PlanBuilder,
  state: ClusterState,
  moves: SnapshotMove[],
  request: MoveRequest,
): void {
  for (const { claim } of moves) protectClaim(builder, state, claim);
  for (const move of moves)
    builder.add('prepare', { action: 'try-snapshot', ...store(builder, move, 'trial').fields });
  for (const move of moves)
    builder.add('prepare', scratchOf(store(builder, move, 'trial').fields, move.volume.metadata.name));
  for (const move of moves) removeTools(builder, move, request);
}

/** The fields with which `confirm-copy` follows the final snapshot. */
export function endsOfSnapshotMove({
  claim,
  temporary,
  disk,
  newVolume,
  restores,
}: SnapshotMove): Pick<StepOf<'confirm-copy'>, 'pod' | 'from' | 'disk' | 'to' | 'volume'> {
  return {
    pod: refOf<'Pod'>(restores.final.pod),
    from: targetOf<'PersistentVolumeClaim'>(claim),
    disk,
    to: refOf<'PersistentVolumeClaim'>(temporary),
    volume: newVolume,
  };
}

/** The steps of all claims are adjacent in the plan, so that they run in parallel. `replica` is an evicted pod. */
export function addFinalSnapshots(builder: PlanBuilder, moves: SnapshotMove[], replica?: Ref<'Pod'>): void {
  for (const move of moves)
    builder.add('swap', {
      action: 'copy-by-snapshot',
      ...store(builder, move, 'final').fields,
      ...endsOfSnapshotMove(move),
      number: move.number,
      classPolicy: move.classPolicy,
      replica,
    });
}

/** What to say after the move about the snapshots that stay. */
export function notesOnSnapshots(moves: SnapshotMove[], request: MoveRequest): Advice[] {
  const clones = moves
    .filter(({ volume }) => restoresAsClone(volume))
    .map(
      ({ number, newVolume }) =>
        `Keep volumesnapshot/${placeholder('SNAPSHOT', number)} and its volume for as long as pv/${newVolume} exists.`,
    );
  return [...clones, ...(moves.length > 0 && request.snapshot !== undefined ? howToRestore(moves) : [])];
}
