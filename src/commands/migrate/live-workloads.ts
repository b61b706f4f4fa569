import { isBefore } from '../../engine/plan/plan.ts';
import { mapTargets } from '../../engine/plan/references.ts';
import { type Ref, sameRef, targetOf } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { usesClaim } from '../../kube/objects/workloads.ts';
import { findLive, type RecoveryContext, type RevisedPlan } from '../../recovery/context.ts';
import { isReplacement } from '../../recovery/sides.ts';
import { stampOf } from '../../storage/stamp.ts';

/** The migration's original and replacement, each only if it exists now. */
export interface LiveWorkloads {
  original?: Workload;
  /** The workload that the migration created, or one that has since taken over its name and its claims. */
  replacement?: Workload;
  /** A workload that has the replacement's name, but has nothing to do with the migration. */
  unrelated?: Workload;
}

export function findWorkloads(context: RecoveryContext): LiveWorkloads {
  const { intent, plan, state, stamp, reached } = context;
  const planned = intent.workloads.replacement;
  const [original, other] = [plan.subject, planned?.object].map(
    (target) => target && findLive(state, target as Ref<'Deployment' | 'StatefulSet'>),
  );
  if (!other) return { original };
  if (planned?.isInPlace) return isReplacement(context, other) ? { replacement: other } : { original };
  const usesMigratedClaims =
    !isBefore(reached, 'start') &&
    intent.storage.bindings.forward.some(({ claim }) => usesClaim(other, claim.name));
  return stampOf(other, stamp)?.made || usesMigratedClaims
    ? { original, replacement: other }
    : { original, unrelated: other };
}

/**
 * Points the steps that name this workload at the live object. The step that creates the manifest `namesake` is left
 * alone: it creates a different object of the same name.
 */
export function aimAt(revised: RevisedPlan, workload: Workload, namesake?: string): void {
  const target = targetOf(workload);
  revised.steps = revised.steps.map((step) =>
    step.action === 'create' && step.manifest === namesake
      ? step
      : mapTargets(step, (one) => (sameRef(one, target) ? target : one)),
  );
}
