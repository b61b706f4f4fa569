import { claimDeletable } from '../checks/claim-deletion.ts';
import { isBeingDeleted } from '../checks/being-deleted.ts';
import { claimFits, volumeCanGo } from '../checks/rebinding.ts';
import { reincarnationOf } from '../manifests/claims.ts';
import { warning } from '../model/findings.ts';
import { spell } from '../model/kinds.ts';
import type { Claim, Volume } from '../model/objects.ts';
import type { RequestFor } from '../model/request.ts';
import { diskOf, type Snapshot } from '../model/snapshot.ts';
import { policyOf } from '../model/volumes.ts';
import type { Step } from '../steps/index.ts';
import { sourceMayDiffer } from './displacement.ts';
import { mountOf, targetOf, type Draft } from './draft.ts';
import { noteRetained, retainVolume } from './protect.ts';
import { restartAround, usersOf } from './restart.ts';
import { managedLike } from './transfer.ts';

/** A claim that cannot last, since it or its present volume is being deleted. */
export interface Restoration {
  claim: Claim;
  present: Volume;
  /** The volume that the claim is to have: `present`, or another PersistentVolume for the same disk. */
  volume: Volume;
}

function swapSteps(draft: Draft, { claim, volume }: Restoration, to: Claim): Step[] {
  const old = targetOf<'PersistentVolumeClaim'>(claim);
  const remark = `again, for ${spell(volume)}`;
  // The create step waits for a claim that is being deleted to go.
  const { create } = draft.manifest(to, { ...managedLike(claim), replaces: true, remark });
  const remove: Step = { action: 'delete', object: old, wait: true, remark: 'but not its disk' };
  return [
    ...(isBeingDeleted(claim) ? [] : [remove]),
    create,
    { action: 'rebind', volume: volume.metadata.name, from: old, to: targetOf(to) },
  ];
}

/**
 * Creates the claim again on the same disk. Once the pods have been told to stop, the deletion goes through and there
 * is nothing to go back to, so from then on a rollback takes the same steps.
 */
export function restoreClaim(
  draft: Draft,
  snapshot: Snapshot,
  request: RequestFor<'rebind'>,
  restoration: Restoration,
): void {
  const { claim, present, volume } = restoration;
  const again = reincarnationOf(claim, volume);
  const to = { ...again, spec: { ...again.spec, volumeName: volume.metadata.name } };
  const disks = [...new Set([present, volume])].map((one) => diskOf(snapshot, one, [request.claim]));
  draft.findings.push(
    ...claimDeletable(snapshot, claim, true),
    ...claimFits(snapshot, to, [claim]),
    ...volumeCanGo(snapshot, volume, to),
    ...(present === volume ? [] : sourceMayDiffer(snapshot, claim, volume)),
  );
  const stopped = restartAround(draft, snapshot, {
    workloads: usersOf(snapshot, [claim]),
    claims: [to],
    volumes: [volume],
    disks,
    bindings: { [request.claim]: request.volume },
    resumeAt: 'cleanup',
    sourcePaused: request.sourcePaused,
  });
  draft.lasting(() => retainVolume(draft, snapshot, volume));
  // A pod that still runs would keep the old claim, and so its name, for ever.
  const early = { since: 'stop', before: 'swap' } as const;
  for (const workload of stopped)
    draft.onUndo('stop', { action: 'stop', workload: targetOf(workload), disks }, early);
  draft.onUndo('stop', { action: 'await-release', disks }, early);
  for (const step of swapSteps(draft, restoration, to)) {
    draft.add('swap', step);
    draft.onUndo('swap', step, { since: 'stop' });
  }
  const after = { ...mountOf(volume, to), policy: 'Retain' };
  draft.mounts.push({ before: mountOf(present, claim), after, undone: after });
  if (policyOf(volume) !== 'Retain') noteRetained(draft, to);
  const message = `A rollback does not bring the deletion back. Once its pods have stopped, the claim ends up on ${spell(volume)}, which stays Retain.`;
  draft.undoWarnings.push(warning('restore-stays', spell(claim), message));
}
