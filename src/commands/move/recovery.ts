import type { PlannedStep } from '../../engine/plan/plan.ts';
import { maxDowntimeOf } from '../../engine/plan/request.ts';
import { all, volumeOf } from '../../kube/objects/cluster-state.ts';
import { refOf } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import type { Finding } from '../../lib/findings.ts';
import type { RecoveryContext, WorkloadRecovery, RevisedPlan } from '../../recovery/context.ts';
import { claimsLeftOut } from '../../recovery/left-out.ts';
import { restartWhatUsesClaims } from '../../recovery/replan.ts';
import { stampOf } from '../../storage/stamp.ts';
import { moveRequest, moveCommand } from './request.ts';
import { claimsOfRequest, mustMove } from './scope.ts';
import { keepNoStaleVolume, restoreAgain } from './snapshot-recovery.ts';
import { verifyAgain } from './verify-again.ts';

/** Deletes the copy pods of an earlier run. They would keep the old volume mounted, and a sender pod never exits. */
export function removalOfCopyPods({ state, stamp }: RecoveryContext, { steps }: RevisedPlan): PlannedStep[] {
  // A pod that holds a node has steps of its own. This deletion would be repeated just before the stop.
  const holders = steps.flatMap((step) =>
    step.action === 'create' && step.stage === 'prepare' ? step.manifest : [],
  );
  return all(state, 'Pod').flatMap((pod) => {
    const made = stampOf(pod, stamp)?.made;
    if (!made || !mayHoldVolumes(pod) || holders.includes(made)) return [];
    return { action: 'delete', stage: 'prepare', object: refOf(pod), made, wait: true };
  });
}

function leftBehind(context: RecoveryContext, revised: RevisedPlan): Finding[] {
  const { state, plan } = context;
  const request = moveRequest.parse(plan.request);
  // A claim that is newer than the plan has been made by the class as it is now, and needs no --recopy.
  const claims = claimsOfRequest(state, request).filter(
    (claim) => volumeOf(state, claim) && mustMove(state, claim, { ...request, recopy: undefined }),
  );
  // A limit of 0 has only held this move back, and would do so again.
  const maxDowntime = maxDowntimeOf(request) === 0 ? undefined : request.maxDowntime;
  return claimsLeftOut(context, revised, claims, moveCommand({ ...request, maxDowntime }));
}

export const recoverMove: WorkloadRecovery = async (context, revised, inputs) => {
  const swaps = await restartWhatUsesClaims(context, revised, inputs);
  if (context.rollingBack) {
    keepNoStaleVolume(context, revised);
    return swaps;
  }
  revised.findings.push(...leftBehind(context, revised));
  verifyAgain(context, revised);
  restoreAgain(context, revised);
  // Only a resume needs this: the plan of a rollback already deletes the copy pods.
  revised.steps.unshift(...removalOfCopyPods(context, revised));
  return swaps;
};
