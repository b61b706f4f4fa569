import { all } from '../../kube/objects/cluster-state.ts';
import { refOf, sameRef, targetOf } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { StatefulSet } from '../../kube/objects/types.ts';
import { requestOf } from '../../kube/objects/volumes.ts';
import { storageOf } from '../../plan/outcome.ts';
import type { PlannedStep } from '../../plan/plan.ts';
import { canonical } from '../../plumbing/json.ts';
import { protectionSteps } from '../retention.ts';
import { findLive, type RecoveryContext, type RevisedPlan } from './context.ts';

/** All of a template that `resize` and `move` change. */
function storageAskedFor({ spec }: StatefulSet): string {
  return canonical(
    spec.volumeClaimTemplates?.map((template) => [
      template.metadata?.name,
      template.spec?.storageClassName,
      template.spec?.accessModes,
      quantity(requestOf(template)),
    ]),
  );
}

/** A StatefulSet is replaced if its claim templates are not the wanted ones, whoever has created it. */
export function followClaimTemplates({ plan, state }: RecoveryContext, revised: RevisedPlan): void {
  const deletion = revised.steps.find((step) => step.action === 'delete' && step.orphan);
  if (deletion?.action !== 'delete') return;
  const creation = revised.steps.find(
    (step) => step.action === 'create' && sameRef(step.object, deletion.object),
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

/** Whatever the plan saw, each StatefulSet that this run stops or deletes is protected as it is now. */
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
    // The rollback of a migration has made it keep its claims, for good, by then.
    const policy = plan.request.command === 'migrate' && { persistentVolumeClaimRetentionPolicy: undefined };
    const { protect, unprotect } = protectionSteps(
      state,
      { ...statefulSet, spec: { ...statefulSet.spec, ...policy } },
      storageOf(plan).volumes,
      earlier,
    );
    // Inside the pauses, since a sync would put the policy back.
    if (protect && isEndangered)
      steps.splice(steps.findLastIndex(({ action }) => action === 'pause') + 1, 0, {
        ...protect,
        stage: 'prepare',
      });
    const unpause = steps.findIndex(({ action }) => action === 'unpause');
    if (unprotect) steps.splice(unpause < 0 ? steps.length : unpause, 0, { ...unprotect, stage: 'cleanup' });
  }
}
