import { canonical } from '../../model/json.ts';
import { refOf, sameRef } from '../../model/kinds.ts';
import type { StatefulSet } from '../../model/objects.ts';
import { storageOf } from '../../model/outcome.ts';
import type { PlannedStep } from '../../model/plan.ts';
import { quantity } from '../../model/quantity.ts';
import { all } from '../../model/snapshot.ts';
import { requestOf } from '../../model/volumes.ts';
import { targetOf } from '../draft.ts';
import { protectionSteps } from '../retention.ts';
import { living, type Revision, type Situation } from './situation.ts';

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
export function followClaimTemplates({ plan, snapshot }: Situation, revision: Revision): void {
  const deletion = revision.steps.find((step) => step.action === 'delete' && step.orphan);
  if (deletion?.action !== 'delete') return;
  const creation = revision.steps.find(
    (step) => step.action === 'create' && sameRef(step.object, deletion.object),
  );
  const live = living(snapshot, { ...deletion.object, kind: 'StatefulSet' });
  if (creation?.action !== 'create' || !live) return;
  const wanted = plan.objects[creation.manifest] as StatefulSet | undefined;
  const isAsWanted = wanted && storageAskedFor(wanted) === storageAskedFor(live);
  revision.steps = revision.steps.flatMap((step): PlannedStep[] => {
    if (step === deletion) return isAsWanted ? [] : [{ ...deletion, object: targetOf(live) }];
    return step === creation ? [{ ...creation, optional: isAsWanted, object: refOf(live) }] : [step];
  });
}

/** Whatever the plan saw, each StatefulSet that this run stops or deletes is protected as it is now. */
export function protectStatefulSets({ plan, snapshot, protection }: Situation, revision: Revision): void {
  const { steps } = revision;
  const endangered = steps.flatMap((step) =>
    step.action === 'stop' ? [step.workload] : step.action === 'delete' ? [step.object] : [],
  );
  for (const statefulSet of all(snapshot, 'StatefulSet')) {
    const isEndangered = endangered.some(
      (target) => sameRef(target, refOf(statefulSet)) && target.uid === statefulSet.metadata.uid,
    );
    const earlier = protection[statefulSet.metadata.name];
    if (!isEndangered && !earlier) continue;
    // The rollback of a migration has made it keep its claims, for good, by then.
    const policy = plan.request.command === 'migrate' && { persistentVolumeClaimRetentionPolicy: undefined };
    const { protect, unprotect } = protectionSteps(
      snapshot,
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
