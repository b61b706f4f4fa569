import { fingerprintToStop } from '../../storage/fingerprint.ts';
import { kindName, refOf, targetOf } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import { error } from '../../lib/findings.ts';
import type { PlannedStep } from '../../engine/plan/plan.ts';
import type { RecoveryContext, RevisedPlan, WorkloadRecovery } from '../../recovery/context.ts';
import { isInPlace, manifestIn, replacesWorkload, workloadCreation } from '../../recovery/sides.ts';
import { recoverUsers } from '../../recovery/users.ts';
import { aimAt, findWorkloads, type LiveWorkloads } from './live-workloads.ts';
import { holdDefinitionBack, holdSourceBack } from './rollback-and-source.ts';
import { keepWhatOthersNeed, rollBackMigration, stopReturnedOriginal } from './rollback.ts';

/** In place, once the replacement exists: the steps that were meant for the original must not take it for that. */
function forgetOriginal(revised: RevisedPlan, replacement: Workload): void {
  const owed = revised.steps.find((step) => step.action === 'start')?.replicas ?? 0;
  revised.steps = revised.steps.flatMap((step): PlannedStep[] => {
    if (step.action === 'delete' && isWorkload(step.object)) return [];
    if (step.action !== 'stop') return [step];
    return [{ action: 'stop', stage: step.stage, workload: targetOf(replacement), disks: step.disks, owed }];
  });
}

/** An original that has been created again just as it was is still the one that the replacement was planned from. */
function resumeMigration(
  { plan }: RecoveryContext,
  revised: RevisedPlan,
  { original, replacement, unrelated }: LiveWorkloads,
): void {
  const stop = plan.steps.find((step) => step.action === 'stop');
  if (original && stop?.fingerprint === fingerprintToStop(original))
    aimAt(revised, original, workloadCreation(plan.steps)?.manifest);
  if (replacement) aimAt(revised, replacement);
  if (replacement && isInPlace(plan)) forgetOriginal(revised, replacement);
  if (!unrelated) return;
  const message = `Someone else has created a ${unrelated.kind} of this name.`;
  revised.findings.push(error('name-taken', kindName(unrelated), message, 'Delete it, or roll back.'));
}

const recoverReplacement: WorkloadRecovery = async (context, revised, inputs) => {
  const { plan } = context;
  const live = findWorkloads(context);
  if (!context.rollingBack) {
    resumeMigration(context, revised, live);
    return inputs.hasSwapWork(revised.steps);
  }
  rollBackMigration(context, revised, live, inputs.fingerprint);
  keepWhatOthersNeed(context, revised, live);
  const [original, manifest] = [live.original ?? manifestIn(plan, plan.undo), manifestIn(plan, plan.steps)];
  if (original && manifest && !live.unrelated && !isInPlace(plan))
    await holdSourceBack(
      context,
      revised,
      { original, replacement: refOf(manifest), live: live.replacement },
      inputs.sources,
    );
  const swaps = await inputs.hasSwapWork(revised.steps);
  if (live.original) stopReturnedOriginal(revised, live.original, swaps);
  return swaps;
};

/** A migration that only hands claims over, or keeps its pods, is recovered as a `rename` or a `resize` is. */
export const recoverMigration: WorkloadRecovery = (context, revised, inputs) => {
  if (context.rollingBack && isInPlace(context.plan)) holdDefinitionBack(context, revised);
  return (replacesWorkload(context.plan) ? recoverReplacement : recoverUsers)(context, revised, inputs);
};
