// A volume that was restored but not swapped in is stale: nothing shows what was written to the old one since.
import type { PlannedStep, PlannedStepOf } from '../../engine/plan/plan.ts';
import { named } from '../../kube/objects/cluster-state.ts';
import { scratchOf } from '../../planning/snapshot-method.ts';
import type { RecoveryContext, RevisedPlan } from '../../recovery/context.ts';
import { isPlaceholder, placeholder } from '../../storage/placeholders.ts';
import { unswapped } from './verify-again.ts';

/** A volume that has left its temporary claim may have been written to, so it never counts, even if it is gone. */
function staleAmong(context: RecoveryContext, steps: PlannedStep[]): PlannedStepOf<'copy-by-snapshot'>[] {
  return unswapped(context, steps)
    .filter((step) => step.action === 'copy-by-snapshot')
    .filter(
      ({ volume, to }) =>
        isPlaceholder(volume) ||
        named(context.state, 'PersistentVolume', volume)?.spec.claimRef?.name === to.name,
    );
}

export function staleVolumes(context: RecoveryContext): string[] {
  return staleAmong(context, context.intent.storage.finalPasses)
    .filter(({ volume }) => !isPlaceholder(volume))
    .map(({ number }) => placeholder('NEW-VOLUME', number));
}

/** A resume deletes each stale volume before it takes the next snapshot. It repeats no trial once one has led to a stop. */
export function restoreAgain(context: RecoveryContext, revised: RevisedPlan): void {
  if (context.reached === 'prepare') return;
  const stale = staleAmong(context, revised.steps);
  revised.steps = revised.steps.flatMap((step): PlannedStep[] => {
    if (step.action === 'try-snapshot' || step.action === 'delete-scratch') return [];
    const { stage, phase } = step;
    // All deletions of an outage come first, so that its snapshots are still taken at the same time.
    const own = stale.filter((one) => one.phase === phase);
    return step === own[0]
      ? [...own.map((one) => ({ ...scratchOf(one, one.disk.volume), stage, phase })), step]
      : [step];
  });
}

/** A rollback deletes a stale volume, so it has no need to retain or retire it. */
export function keepNoStaleVolume(context: RecoveryContext, revised: RevisedPlan): void {
  const stale = staleAmong(context, context.intent.storage.finalPasses);
  revised.steps = revised.steps.filter((step) => {
    if (step.action === 'adopt-volume') return !stale.some(({ number }) => number === step.number);
    const keeps = step.action === 'set-policy' || step.action === 'retire';
    return !keeps || !stale.some(({ volume }) => volume === step.volume);
  });
}
