import { claimIn, mountsInDirection, volumeIn } from '../engine/plan/outcome.ts';
import type { PublicPlan } from '../engine/plan/plan.ts';
import { kindName } from '../kube/objects/kinds.ts';

/** The claims whose disk went with them before the operation, and outlives them afterwards until `retain --undo`. */
export function claimsLeftRetained(plan: PublicPlan): string[] {
  const undoable = new Set(
    plan.steps.flatMap((step) => (step.action === 'set-policy' && step.original ? step.volume : [])),
  );
  return mountsInDirection(plan, false).flatMap(({ from, to }) => {
    const claim = claimIn(to, plan.namespace);
    const isChanged = from.policy !== 'Retain' && to.policy === 'Retain' && undoable.has(volumeIn(to));
    return isChanged && claim?.namespace === plan.namespace ? kindName(claim) : [];
  });
}
