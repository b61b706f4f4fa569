import { all } from '../../kube/objects/cluster-state.ts';
import { refOf, sameRef, targetOf } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { StatefulSet } from '../../kube/objects/types.ts';
import { classOfClaim, requestOf } from '../../kube/objects/volumes.ts';
import { storageOf } from '../../plan/outcome.ts';
import type { PlannedStep } from '../../plan/plan.ts';
import { canonical } from '../../plumbing/json.ts';
import { protectionSteps } from '../retention.ts';
import { findLive, type RecoveryContext, type RevisedPlan } from './context.ts';

/** The fields of the claim templates that `resize` and `move` change, in a form that can be compared. */
function storageAskedFor({ spec }: StatefulSet): string {
  return canonical(
    spec.volumeClaimTemplates?.map((template) => [
      template.metadata?.name,
      classOfClaim(template),
      template.spec?.accessModes,
      quantity(requestOf(template)),
    ]),
  );
}

/** A StatefulSet is replaced if its claim templates are not the wanted ones, whoever has created it. */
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
  const isAsWanted = wanted && storageAskedFor(wanted) === storageAskedFor(live);
  revised.steps = revised.steps.flatMap((step): PlannedStep[] => {
    if (step === deletion) return isAsWanted ? [] : [{ ...deletion, object: targetOf(live) }];
    return step === creation ? [{ ...creation, optional: isAsWanted, object: refOf(live) }] : [step];
  });
}

/** Protects the claims of each StatefulSet that this run stops or deletes, going by its live state. */
export function protectStatefulSets(
  { plan, state, protection }: RecoveryContext,
  revised: RevisedPlan,
): void {
  const { steps } = revised;
  const endangered = steps.flatMap((step) =>
    step.action === 'stop' ? [step.workload] : step.action === 'delete' ? [step.object] : [],
  );
  for (const statefulSet of all(state, 'StatefulSet')) {
    const isEndangered = endangered.some(
      (target) => sameRef(target, refOf(statefulSet)) && target.uid === statefulSet.metadata.uid,
    );
    const earlier = protection[statefulSet.metadata.name];
    if (!isEndangered && !earlier) continue;
    // By then, a migration's rollback has already set the StatefulSet to keep its claims.
    const policy = plan.request.command === 'migrate' && { persistentVolumeClaimRetentionPolicy: undefined };
    const { protect, unprotect } = protectionSteps(
      state,
      { ...statefulSet, spec: { ...statefulSet.spec, ...policy } },
      storageOf(plan).volumes,
      earlier,
    );
    // Protect only while Argo CD and Flux are paused, since a sync would restore the retention policy.
    const afterPauses = steps.findLastIndex(({ action }) => action === 'pause') + 1;
    if (protect && isEndangered) steps.splice(afterPauses, 0, { ...protect, stage: 'prepare' });
    const unpause = steps.findIndex(({ action }) => action === 'unpause');
    if (unprotect) steps.splice(unpause < 0 ? steps.length : unpause, 0, { ...unprotect, stage: 'cleanup' });
  }
}
