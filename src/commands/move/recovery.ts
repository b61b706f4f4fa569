import { maxDowntimeOf } from '../../engine/plan/request.ts';
import { volumeOf } from '../../kube/objects/cluster-state.ts';
import type { Finding } from '../../lib/findings.ts';
import type { RecoveryContext, WorkloadRecovery, RevisedPlan } from '../../recovery/context.ts';
import { removalOfCopyPods } from '../../recovery/copy-pods.ts';
import { claimsLeftOut } from '../../recovery/left-out.ts';
import { restartWhatUsesClaims } from '../../recovery/replan.ts';
import { moveRequest, moveCommand } from './request.ts';
import { claimsOfRequest, mustMove } from './scope.ts';
import { keepNoStaleVolume, restoreAgain } from './snapshot-recovery.ts';
import { verifyAgain } from './verify-again.ts';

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
