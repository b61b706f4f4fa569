import { usersOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, targetOf } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { deletionCommand, requestOf } from '../../kube/objects/volumes.ts';
import { mountOf, setOwners, type PlanBuilder } from '../../planning/builder.ts';
import { protectClaim } from '../../planning/protect.ts';
import { replaceVolume } from '../../planning/transfer.ts';
import type { Step } from '../../steps/index.ts';
import type { CopyPass } from '../../steps/shared/copy-protocol.ts';
import type { ClaimMove } from './claim-move.ts';

function endsOf({ claim, temporary, disk, newVolume, copyPods }: ClaimMove) {
  return {
    pod: refOf<'Pod'>(copyPods.final),
    from: targetOf<'PersistentVolumeClaim'>(claim),
    disk,
    to: refOf<'PersistentVolumeClaim'>(temporary),
    volume: newVolume,
  };
}

/** The copy steps of all claims are adjacent in the plan, so that they run in parallel. */
function addPass(builder: PlanBuilder, moves: ClaimMove[], pass: CopyPass, running?: Workload[]): void {
  for (const move of moves) {
    const pod = move.copyPods[pass];
    if (!pod) continue;
    const { key, remove } = builder.manifest(pod, { variant: pass });
    const whileRunning = running?.map((workload) => targetOf<'Deployment' | 'StatefulSet'>(workload));
    builder.add(pass === 'final' ? 'swap' : 'prepare', {
      action: 'copy',
      pass,
      manifest: key,
      ...endsOf(move),
      whileRunning,
    });
    // A finished pod too would block the deletion of the claims that it names.
    builder.addRollback('prepare', { ...remove, wait: true });
  }
}

/** A rollback retains the new volume too, since a claim is never deleted unless its volume is Retain. */
function keepNewVolume(builder: PlanBuilder, { temporary, number, newVolume, classPolicy }: ClaimMove): void {
  const stamp: Step = { action: 'adopt-volume', claim: refOf(temporary), number };
  const retain = { action: 'set-policy', volume: newVolume, policy: 'Retain' } as const;
  builder.add('prepare', stamp);
  builder.add('prepare', { ...retain, original: classPolicy });
  builder.addRollback('prepare', retain, { since: 'swap' });
  builder.addRollback('cleanup', retain, { before: 'swap' });
  builder.addRollback('cleanup', stamp);
}

/** Adds the steps that run while the application is still up. */
export function prepareCopies(
  builder: PlanBuilder,
  state: ClusterState,
  moves: ClaimMove[],
  running: Workload[],
): void {
  for (const { claim, temporary } of moves) {
    protectClaim(builder, state, claim);
    const { create, remove } = builder.manifest(temporary, {
      remark: `in class ${temporary.spec.storageClassName}, for the copy`,
    });
    builder.add('prepare', create);
    builder.add('cleanup', { ...remove, wait: true });
    builder.addRollback('cleanup', { ...remove, wait: true });
  }
  addPass(builder, moves, 'trial');
  for (const move of moves) keepNewVolume(builder, move);
  addPass(builder, moves, 'first', running);
}

/** Gives the new claim the owners of the old one. A StatefulSet's controller restores its own references. */
function passOwnersOn(builder: PlanBuilder, state: ClusterState, { claim }: ClaimMove): void {
  const add = (claim.metadata.ownerReferences ?? []).filter(
    ({ kind, uid }) => kind !== 'StatefulSet' && kind !== 'Pod' && !state.missingOwners.includes(uid),
  );
  if (add.length > 0) builder.add('cleanup', setOwners(claim, { add }));
}

/**
 * The final pass is part of the `swap` stage, which a resumed run repeats: for as long as the old claim can be
 * mounted, no earlier copy is trusted.
 */
export function completeAndSwap(builder: PlanBuilder, state: ClusterState, moves: ClaimMove[]): void {
  addPass(builder, moves, 'final');
  for (const move of moves) {
    const { claim, volume, successor, temporary, newVolume } = move;
    const onceFenced: Step = { action: 'confirm-copy', ...endsOf(move) };
    replaceVolume(builder, { claim, oldVolume: volume, to: successor, from: refOf(temporary), onceFenced });
    passOwnersOn(builder, state, move);
    const before = mountOf(volume, claim, usersOf(state, [claim])[0]);
    builder.mounts.push({
      before,
      after: { ...before, volume: `pv/${newVolume}`, policy: 'Retain', size: requestOf(successor) },
    });
    builder.notes.push(
      `The old volume of ${kindName(claim)} is retained. To delete it, after which no rollback is possible:`,
      deletionCommand(volume),
    );
  }
}
