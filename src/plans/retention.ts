import { spell } from '../model/kinds.ts';
import type { StatefulSet, Workload } from '../model/objects.ts';
import { RETAIN_CLAIMS, retainsClaims } from '../model/volumes.ts';
import { reversed, targetOf, type Draft } from './draft.ts';

/** For the length of the operation, and again for the length of its rollback. */
function suspendRetention(draft: Draft, statefulSet: StatefulSet): void {
  if (retainsClaims(statefulSet)) return;
  const name = spell(statefulSet);
  const restore = `Restore the claim retention policy of ${name}`;
  const edit = draft.edit(
    'prepare',
    statefulSet,
    [`Make ${name} keep its claims meanwhile`, restore],
    [[['spec', 'persistentVolumeClaimRetentionPolicy'], RETAIN_CLAIMS]],
  );
  if (!edit) return;
  draft.add('cleanup', { ...reversed(edit, restore), optional: true });
  draft.onUndo('prepare', edit, { since: 'cleanup' });
}

/** Locks a workload, once, and makes it safe to scale down or delete. Must come before its claims are protected. */
export function takeCharge(draft: Draft, workload: Workload): void {
  if (draft.locks.some(({ uid }) => uid === workload.metadata.uid)) return;
  draft.locks.push(targetOf(workload));
  draft.touches(workload);
  if (workload.kind === 'StatefulSet') suspendRetention(draft, workload as StatefulSet);
}
