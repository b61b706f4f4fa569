// `snapshot --stop` and `copy --stop` stop an application only to read its volumes, and start it on the same claims.
import { abandonAdvice } from '../engine/plan/advice.ts';
import { isBefore } from '../engine/plan/plan.ts';
import { named } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { error, type Finding } from '../lib/findings.ts';
import { splitJournal } from '../storage/stamp.ts';
import { findLive, type RecoveryContext, type RevisedPlan, type WorkloadRecovery } from './context.ts';
import { restartWhatUsesClaims } from './replan.ts';

/** These operations create no claim, so every run of theirs would fail at the start. */
function claimsGone({ state, stamp }: RecoveryContext, { steps }: RevisedPlan): Finding[] {
  const start = steps
    .filter((step) => step.action === 'start')
    .find(({ workload }) => !isRunning(findLive(state, workload)));
  if (!start) return [];
  return Object.entries(start.claims).flatMap(([name, volume]) => {
    if (named(state, 'PersistentVolumeClaim', name)?.spec.volumeName === volume) return [];
    const message = `It has been deleted, so ${kindName(start.workload)} cannot start on pv/${volume}.`;
    return error('source-gone', `pvc/${name}`, message, abandonAdvice(splitJournal(stamp.journal)));
  });
}

/** The volumes do not change, so only the journal can say whether the outage is still to come. */
export const recoverOutage: WorkloadRecovery = async (context, revised, inputs) => {
  const isDue =
    context.intent.storage.movesData && !context.rollingBack && isBefore(context.reached, 'start');
  const swaps = await restartWhatUsesClaims(context, revised, {
    ...inputs,
    hasSwapWork: () => Promise.resolve(isDue),
  });
  if (!revised.leavesStopped) revised.findings.push(...claimsGone(context, revised));
  return swaps;
};
