import type { CopyPass } from '../model/copy.ts';
import { refOf, spell } from '../model/kinds.ts';
import type { Workload } from '../model/objects.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { deletionCommand, requestOf } from '../model/volumes.ts';
import type { Step } from '../steps/index.ts';
import { mountOf, targetOf, type Draft } from './draft.ts';
import { protectClaim } from './protect.ts';
import type { Relocation } from './relocation.ts';
import { usersOf } from './restart.ts';
import { replaceVolume } from './transfer.ts';

function endsOf({ claim, temporary, disk, newVolume, copyPods }: Relocation) {
  return {
    pod: refOf<'Pod'>(copyPods.final),
    from: targetOf<'PersistentVolumeClaim'>(claim),
    disk,
    to: refOf<'PersistentVolumeClaim'>(temporary),
    volume: newVolume,
  };
}

/** The passes of all claims are neighbours in the plan, so that they run side by side. */
function addPass(draft: Draft, moves: Relocation[], pass: CopyPass, running?: Workload[]): void {
  for (const move of moves) {
    const pod = move.copyPods[pass];
    if (!pod) continue;
    const { key, remove } = draft.manifest(pod, { variant: pass });
    const whileRunning = running?.map((workload) => targetOf<'Deployment' | 'StatefulSet'>(workload));
    draft.add(pass === 'final' ? 'swap' : 'prepare', {
      action: 'copy',
      pass,
      manifest: key,
      ...endsOf(move),
      whileRunning,
    });
    // A finished pod too would block the deletion of the claims that it names.
    draft.onUndo('prepare', { ...remove, wait: true });
  }
}

/** A rollback retains it as well, since no claim is ever deleted from over a volume that would go with it. */
function keepNewVolume(draft: Draft, { temporary, number, newVolume, classPolicy }: Relocation): void {
  const adopt: Step = { action: 'adopt-volume', claim: refOf(temporary), number };
  const retain = { action: 'set-policy', volume: newVolume, policy: 'Retain' } as const;
  draft.add('prepare', adopt);
  draft.add('prepare', { ...retain, original: classPolicy });
  draft.onUndo('prepare', retain, { since: 'swap' });
  draft.revert(retain, { before: 'swap' });
  draft.revert(adopt);
}

/** All that can be done while the application runs. */
export function prepareCopies(
  draft: Draft,
  snapshot: Snapshot,
  moves: Relocation[],
  running: Workload[],
): void {
  for (const { claim, temporary } of moves) {
    protectClaim(draft, snapshot, claim);
    const { create, remove } = draft.manifest(temporary, {
      remark: `in class ${temporary.spec.storageClassName}, for the copy`,
    });
    draft.add('prepare', create);
    draft.add('cleanup', { ...remove, wait: true });
    draft.revert({ ...remove, wait: true });
  }
  addPass(draft, moves, 'trial');
  for (const move of moves) keepNewVolume(draft, move);
  addPass(draft, moves, 'first', running);
}

/** A StatefulSet's controller puts its own references back. */
function passOwnersOn(draft: Draft, snapshot: Snapshot, { claim }: Relocation): void {
  const add = (claim.metadata.ownerReferences ?? []).filter(
    ({ kind, uid }) => kind !== 'StatefulSet' && kind !== 'Pod' && !snapshot.missingOwners.includes(uid),
  );
  if (add.length > 0) draft.add('cleanup', { action: 'set-owners', object: refOf(claim), remove: [], add });
}

/**
 * The final pass is part of the `swap` stage, which a resumed run repeats: for as long as the old claim can be
 * mounted, no earlier copy is trusted.
 */
export function completeAndSwap(draft: Draft, snapshot: Snapshot, moves: Relocation[]): void {
  addPass(draft, moves, 'final');
  for (const move of moves) {
    const { claim, volume, successor, temporary, newVolume } = move;
    const onceFenced: Step = { action: 'confirm-copy', ...endsOf(move) };
    replaceVolume(draft, { claim, displaced: volume, to: successor, from: refOf(temporary), onceFenced });
    passOwnersOn(draft, snapshot, move);
    const before = mountOf(volume, claim, usersOf(snapshot, [claim])[0]);
    draft.mounts.push({
      before,
      after: { ...before, volume: `pv/${newVolume}`, policy: 'Retain', size: requestOf(successor) },
    });
    draft.notes.push(
      `The old volume of ${spell(claim)} is retained. To delete it, and with it the way back:`,
      deletionCommand(volume),
    );
  }
}
