import type { PlannedStep } from '../engine/plan/plan.ts';
import { all } from '../kube/objects/cluster-state.ts';
import { refOf } from '../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../kube/objects/pods.ts';
import { stampOf } from '../storage/stamp.ts';
import type { RecoveryContext, RevisedPlan } from './context.ts';

/**
 * Deletes the copy pods of an earlier run. They would keep the old volume mounted, and a sender pod never exits. A
 * rollback deletes those that have ended too, since they keep a deleted claim Terminating, where no pod can start on it.
 */
export function removalOfCopyPods(
  { state, stamp, rollingBack }: RecoveryContext,
  { steps }: RevisedPlan,
): PlannedStep[] {
  // A pod that holds a node has steps of its own. This deletion would be repeated just before the stop.
  const holders = steps.flatMap((step) =>
    step.action === 'create' && step.stage === 'prepare' ? step.manifest : [],
  );
  return all(state, 'Pod').flatMap((pod) => {
    const made = stampOf(pod, stamp)?.made;
    if (!made || !(rollingBack || mayHoldVolumes(pod)) || holders.includes(made)) return [];
    return { action: 'delete', stage: 'prepare', object: refOf(pod), made, wait: true };
  });
}
