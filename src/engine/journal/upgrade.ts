import { displacedVolumes } from '../plan/outcome.ts';
import { isBefore, type PlannedStep, type PublicPlan, type PlannedStepOf } from '../plan/plan.ts';
import { workloadKey } from '../../kube/objects/release.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { isRecord } from '../../lib/json.ts';
import type { Retirement } from '../../storage/retirement.ts';
import { stampsOn, ordersRollbacks } from '../../storage/stamp.ts';
import { traitsOf } from '../../storage/traits.ts';
import { isDown, type Progress } from './format.ts';
import { type Journal, stampFor, endedAt } from './read.ts';

// Reads journals of older formats. The part that the journal's schema needs is in `upgrade-advice.ts`.

/** Format 1 suspended and restored a StatefulSet's claim retention policy with plain edits. */
function isRetentionEdit(step: PlannedStep, { request }: PublicPlan): step is PlannedStepOf<'edit'> {
  return (
    step.action === 'edit' &&
    !traitsOf(request).onlySetsPolicies &&
    step.changes[0]?.path[1] === 'persistentVolumeClaimRetentionPolicy'
  );
}

/**
 * The stored steps, without format 1's edits of the claim retention policy. A resume or rollback plans those from the
 * progress instead.
 * This looks at the steps and not at the journal's version, because a later run raises the version but leaves the plan
 * unchanged.
 */
export function upgradedSteps(plan: PublicPlan, steps: PlannedStep[]): PlannedStep[] {
  return steps.filter((step) => !isRetentionEdit(step, plan));
}

/**
 * A copy of a journal's progress, in the present format.
 * - Format 1 kept two things in its plan alone: the retention policy that it had suspended, and the replica counts of
 *   the workloads that it had stopped.
 * - Before format 3, a rollback needed no consent to leave writes behind. If it has already stopped the application,
 *   it goes on without that consent.
 */
export function upgradedProgress({ version, plan, progress: stored }: Journal): Progress {
  const progress = structuredClone(stored);
  if (version < 3 && isBefore('prepare', progress.undoReached ?? 'prepare')) progress.discardsWrites = true;
  if (version > 1 || progress.state !== 'open') return progress;
  for (const step of plan.steps) {
    if (!isRetentionEdit(step, plan) || step.stage !== 'prepare') continue;
    const retention = step.changes[0]?.from;
    if (!isRecord(retention)) continue;
    progress.protection ??= {};
    progress.protection[step.object.name] = { retention: retention as Record<string, string>, claims: {} };
  }
  const starts = plan.undo.filter((step) => step.action === 'start');
  if (isDown(progress))
    progress.owed = Object.fromEntries(
      starts.map(({ workload, replicas }) => [workloadKey(workload), replicas]),
    );
  return progress;
}

/**
 * Retirement marks, by volume name, for the volumes that an operation of format 1 replaced. Such an operation wrote no
 * marks, so they are worked out from its journal and stamps.
 */
export function unmarkedRetirements(journal: Journal, volumes: Map<string, Volume>): [string, Retirement][] {
  const { plan, progress } = journal;
  if (progress.state !== 'completed' || plan.steps.some(({ action }) => action === 'retire')) return [];
  const stamp = stampFor(journal);
  const deleted = new Set(plan.steps.flatMap((step) => (step.action === 'delete' && step.object.uid) || []));
  return displacedVolumes(plan).flatMap(({ volume: name, successor }): [string, Retirement][] => {
    const volume = volumes.get(name);
    const claimUid = volume?.spec.claimRef?.uid ?? '';
    if (!volume || !deleted.has(claimUid) || stampsOn(volume).findLast(ordersRollbacks)?.id !== stamp.id)
      return [];
    const by = { journal: stamp.journal, command: stamp.command, at: endedAt(journal) };
    return [[name, { ...by, claimUid, holds: 'unknown', successor: { name: successor } }]];
  });
}
