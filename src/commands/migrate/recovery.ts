import type { Replacement } from '../../engine/plan/intent.ts';
import type { PlannedStep } from '../../engine/plan/plan.ts';
import { kindName, refOf, targetOf } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import { error } from '../../lib/findings.ts';
import type {
  RecoveryContext,
  RevisedPlan,
  WorkloadRecovery,
  RecoveryInputs,
} from '../../recovery/context.ts';
import { restartWhatUsesClaims } from '../../recovery/replan.ts';
import { manifestsOf } from '../../recovery/sides.ts';
import { fingerprintToStop } from '../../storage/fingerprint.ts';
import { aimAt, findWorkloads, type LiveWorkloads } from './live-workloads.ts';
import { holdDefinitionBack, holdSourceBack } from './rollback-and-source.ts';
import { keepWhatOthersNeed, rollBackMigration, stopReturnedOriginal } from './rollback.ts';

/**
 * For an in-place migration whose replacement already exists under the original's name. Rewrites the steps meant for
 * the original, so that they do not mistake the replacement for it and delete it.
 */
function forgetOriginal(revised: RevisedPlan, replacement: Workload): void {
  const owed = revised.steps.find((step) => step.action === 'start')?.replicas ?? 0;
  revised.steps = revised.steps.flatMap((step): PlannedStep[] => {
    if (step.action === 'delete' && isWorkload(step.object)) return [];
    if (step.action !== 'stop') return [step];
    return [{ action: 'stop', stage: step.stage, workload: targetOf(replacement), disks: step.disks, owed }];
  });
}

/** Points the steps at the live workloads. An original that was recreated unchanged still counts as the original. */
function resumeMigration(
  planned: Replacement,
  revised: RevisedPlan,
  { original, replacement, unrelated }: LiveWorkloads,
): void {
  if (original && planned.originalFingerprint === fingerprintToStop(original))
    aimAt(revised, original, planned.manifest);
  if (replacement) aimAt(revised, replacement);
  if (replacement && planned.isInPlace) forgetOriginal(revised, replacement);
  if (!unrelated) return;
  const message = `Someone else has created a ${unrelated.kind} of this name.`;
  revised.findings.push(error('name-taken', kindName(unrelated), message, 'Delete it, or roll back.'));
}

async function recoverReplacement(
  context: RecoveryContext,
  planned: Replacement,
  revised: RevisedPlan,
  inputs: RecoveryInputs,
): Promise<boolean> {
  const live = findWorkloads(context);
  if (!context.rollingBack) {
    resumeMigration(planned, revised, live);
    return inputs.hasSwapWork(revised.steps);
  }
  rollBackMigration(context, revised, live, inputs.fingerprint);
  keepWhatOthersNeed(context, revised, live);
  const saved = manifestsOf(context);
  const original = live.original ?? saved.original;
  const manifest = saved.replacement;
  if (original && manifest && !live.unrelated && !planned.isInPlace)
    await holdSourceBack(
      context,
      revised,
      { original, replacement: refOf(manifest), live: live.replacement },
      inputs.sources,
    );
  const swaps = await inputs.hasSwapWork(revised.steps);
  if (live.original) stopReturnedOriginal(revised, live.original, swaps);
  return swaps;
}

/** A migration that only hands claims over, or keeps its pods, is recovered as a `rename` or a `resize` is. */
export const recoverMigration: WorkloadRecovery = (context, revised, inputs) => {
  const { replacement } = context.intent.workloads;
  if (context.rollingBack) holdDefinitionBack(context, revised);
  return replacement?.stopsOriginal
    ? recoverReplacement(context, replacement, revised, inputs)
    : restartWhatUsesClaims(context, revised, inputs);
};
