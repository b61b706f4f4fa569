import { stampOf } from '../../storage/stamp.ts';
import { all } from '../../kube/objects/cluster-state.ts';
import { refOf } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import { hasPhases, type PlannedStep } from '../../engine/plan/plan.ts';
import type { RecoveryContext, WorkloadRecovery } from '../../recovery/context.ts';
import { recoverUsers } from '../../recovery/users.ts';
import { recoverReplicas } from './rolling-recovery.ts';
import { verifyAgain } from './verify-again.ts';

/** A copy pod that an earlier run has left running would hold the old volume, and a sender never ends by itself. */
function removalOfCopyPods({ state, stamp }: RecoveryContext): PlannedStep[] {
  return all(state, 'Pod').flatMap((pod) => {
    const made = stampOf(pod, stamp)?.made;
    if (!made || !mayHoldVolumes(pod)) return [];
    return { action: 'delete', stage: 'prepare', object: refOf(pod), made, wait: true };
  });
}

export const recoverMove: WorkloadRecovery = async (context, revised, inputs) => {
  const swaps = await (hasPhases(revised.steps) ? recoverReplicas : recoverUsers)(context, revised, inputs);
  if (context.rollingBack) return swaps;
  verifyAgain(context, revised);
  // A rollback has these steps in its plan.
  revised.steps.unshift(...removalOfCopyPods(context));
  return swaps;
};
