import { stampOf } from '../storage/stamp.ts';
import { refOf, sameRef } from '../kube/objects/kinds.ts';
import { claimsOf } from '../kube/objects/pods.ts';
import { immutableChanges } from '../kube/objects/statefulsets.ts';
import type { StatefulSet, Workload } from '../kube/objects/types.ts';
import { isWorkload, podSpecOf } from '../kube/objects/workloads.ts';
import type { Plan, PlannedStep, PlannedStepOf, PublicPlan } from '../engine/plan/plan.ts';
import type { RecoveryContext } from './context.ts';

// The two workloads of a migration. They may have the same kind, and even the same name.

type Create = PlannedStepOf<'create'>;

/** Whether the plan stops a workload for good, and starts another in its place. */
export function replacesWorkload({ steps }: PublicPlan): boolean {
  return steps.some((step) => step.action === 'stop' && step.park);
}

/** The step that creates the replacement; among a rollback's steps, the one that creates the original again. */
export function workloadCreation(steps: PlannedStep[]): Create | undefined {
  return steps.filter((step) => step.action === 'create').find(({ object }) => isWorkload(object));
}

/** Whether the replacement takes the very name of the original, so that only one of them can exist. */
export function isInPlace({ steps, subject }: PublicPlan): boolean {
  const creation = workloadCreation(steps);
  return creation !== undefined && sameRef(creation.object, subject);
}

/** Of two StatefulSets of one name, one that we did not create is known by its immutable fields and its claims. */
export function isReplacement({ plan, stamp }: RecoveryContext, workload: Workload): boolean {
  if (!isInPlace(plan)) return !sameRef(refOf(workload), plan.subject);
  const key = workloadCreation(plan.steps)?.manifest ?? '';
  const made = stampOf(workload, stamp)?.made;
  if (made !== undefined) return made === key;
  const manifest = plan.objects[key] as StatefulSet;
  const claimsNamedBy = (one: Workload): string => claimsOf(podSpecOf(one)).join();
  return (
    immutableChanges(workload as StatefulSet, manifest).length === 0 &&
    claimsNamedBy(workload) === claimsNamedBy(manifest)
  );
}

/** The manifest of the workload that these steps create. */
export function manifestIn({ objects }: Plan, steps: PlannedStep[]): Workload | undefined {
  return objects[workloadCreation(steps)?.manifest ?? ''] as Workload | undefined;
}
