import type { PlannedStep } from '../../engine/plan/plan.ts';
import { all } from '../../kube/objects/cluster-state.ts';
import { refOf } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import type { RecoveryContext, WorkloadRecovery } from '../../recovery/context.ts';
import { restartWhatUsesClaims } from '../../recovery/replan.ts';
import { stampOf } from '../../storage/stamp.ts';
import { keepNoStaleVolume, restoreAgain } from './snapshot-recovery.ts';
import { verifyAgain } from './verify-again.ts';

/** Deletes the copy pods of an earlier run. They would keep the old volume mounted, and a sender pod never exits. */
function removalOfCopyPods({ state, stamp }: RecoveryContext): PlannedStep[] {
  return all(state, 'Pod').flatMap((pod) => {
    const made = stampOf(pod, stamp)?.made;
    if (!made || !mayHoldVolumes(pod)) return [];
    return { action: 'delete', stage: 'prepare', object: refOf(pod), made, wait: true };
  });
}

export const recoverMove: WorkloadRecovery = async (context, revised, inputs) => {
  const swaps = await restartWhatUsesClaims(context, revised, inputs);
  if (context.rollingBack) {
    keepNoStaleVolume(context, revised);
    return swaps;
  }
  verifyAgain(context, revised);
  restoreAgain(context, revised);
  // Only a resume needs this: the plan of a rollback already deletes the copy pods.
  revised.steps.unshift(...removalOfCopyPods(context));
  return swaps;
};
