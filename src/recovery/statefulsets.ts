import type { PlannedStep } from '../engine/plan/plan.ts';
import { all } from '../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef, targetOf } from '../kube/objects/kinds.ts';
import { quantity } from '../kube/objects/quantity.ts';
import { immutableChanges, templateNamesOf } from '../kube/objects/statefulsets.ts';
import type { StatefulSet } from '../kube/objects/types.ts';
import { classOfClaim, requestOf } from '../kube/objects/volumes.ts';
import { error, type Finding } from '../lib/findings.ts';
import { canonical, sameJson } from '../lib/json.ts';
import { protectionSteps } from '../planning/retention.ts';
import { migratedFrom } from '../storage/migrated.ts';
import {
  findLive,
  insertAfterPauses,
  insertBeforeUnpauses,
  type RecoveryContext,
  type RevisedPlan,
} from './context.ts';

/** The fields of the claim templates that `resize`, `move` and `modify` change, in a form that can be compared. */
function storageAskedFor({ spec }: StatefulSet): string {
  return canonical(
    spec.volumeClaimTemplates?.map((template) => [
      template.metadata?.name,
      classOfClaim(template),
      template.spec?.volumeAttributesClassName,
      template.spec?.accessModes,
      quantity(requestOf(template)),
    ]),
  );
}

/** Refuses to recreate a StatefulSet that has been migrated since. Its old manifest would start it on blank claims. */
export function notMigratedSince({ plan, state }: RecoveryContext, { steps }: RevisedPlan): Finding[] {
  const [creation] = steps
    .filter((step) => step.action === 'create')
    .filter(({ object }) => object.kind === 'StatefulSet');
  if (!creation || !steps.some((step) => step.action === 'delete' && step.orphan)) return [];
  const live = findLive(state, { ...creation.object, kind: 'StatefulSet' });
  const wanted = plan.objects[creation.manifest] as StatefulSet;
  const isMigrated = live
    ? !sameJson(templateNamesOf(live).sort(), templateNamesOf(wanted).sort())
    : migratedFrom(state, creation.object) !== undefined;
  const message = `It has since been ${live ? 'given other claim templates' : 'migrated to another workload'}.`;
  const fix = 'Migrate it back first, or use resize, move or migrate to get what you want.';
  return isMigrated ? [error('cannot-follow', kindName(creation.object), message, fix)] : [];
}

/** Replaces the live StatefulSet only if its claim templates differ from the wanted ones, no matter who created it. */
export function followClaimTemplates({ plan, state }: RecoveryContext, revised: RevisedPlan): void {
  const deletion = revised.steps.find(
    (step) => step.action === 'delete' && step.orphan && step.phase === undefined,
  );
  if (deletion?.action !== 'delete') return;
  const creation = revised.steps.find(
    (step) => step.action === 'create' && step.phase === undefined && sameRef(step.object, deletion.object),
  );
  const live = findLive(state, { ...deletion.object, kind: 'StatefulSet' });
  if (creation?.action !== 'create' || !live) return;
  const wanted = plan.objects[creation.manifest] as StatefulSet | undefined;
  const isAsWanted =
    wanted &&
    (deletion.changes
      ? !immutableChanges(wanted, live).some((field) => deletion.changes?.includes(field))
      : storageAskedFor(wanted) === storageAskedFor(live));
  revised.steps = revised.steps.flatMap((step): PlannedStep[] => {
    if (step === deletion) return isAsWanted ? [] : [{ ...deletion, object: targetOf(live) }];
    return step === creation ? [{ ...creation, optional: isAsWanted, object: refOf(live) }] : [step];
  });
}

/** Protects the claims of each StatefulSet that this run stops or deletes, going by its live state. */
export function protectStatefulSets(
  { intent, state, protection }: RecoveryContext,
  revised: RevisedPlan,
): void {
  const { steps } = revised;
  const endangered = steps.flatMap((step) => {
    if (step.action === 'stop') return [step.workload];
    return step.action === 'delete' ? [step.object] : [];
  });
  for (const statefulSet of all(state, 'StatefulSet')) {
    const isEndangered = endangered.some(
      (target) => sameRef(target, refOf(statefulSet)) && target.uid === statefulSet.metadata.uid,
    );
    const earlier = protection[statefulSet.metadata.name];
    if (!isEndangered && !earlier) continue;
    // The rollback of a migration has a `keep-claims` step, which already makes the StatefulSet keep its claims.
    const isKept = steps.some(
      (step) => step.action === 'keep-claims' && sameRef(step.statefulSet, refOf(statefulSet)),
    );
    const policy = isKept && { persistentVolumeClaimRetentionPolicy: undefined };
    const { protect, unprotect } = protectionSteps(
      state,
      { ...statefulSet, spec: { ...statefulSet.spec, ...policy } },
      intent.storage.volumes,
      earlier,
    );
    // Protect only while Argo CD and Flux are paused, since a sync would restore the retention policy.
    if (protect && isEndangered) insertAfterPauses(steps, [protect]);
    if (unprotect) insertBeforeUnpauses(steps, [unprotect]);
  }
}
