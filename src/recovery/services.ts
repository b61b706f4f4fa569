import type { PlannedStep } from '../engine/plan/plan.ts';
import { named } from '../kube/objects/cluster-state.ts';
import { refOf, sameRef, targetOf } from '../kube/objects/kinds.ts';
import { immutableServiceChanges, withoutAddressesOf } from '../kube/objects/services.ts';
import type { Service } from '../kube/objects/types.ts';
import { stampOf } from '../storage/stamp.ts';
import type { RecoveryContext, RevisedPlan } from './context.ts';

/**
 * Replaces a live Service only if it differs from the wanted one in an immutable field, no matter who created it. An
 * upgrade or a sync may have done so since.
 */
export function followServices({ intent, plan, state, stamp }: RecoveryContext, revised: RevisedPlan): void {
  for (const service of intent.workloads.services) {
    const live = named(state, 'Service', service.name);
    const own = revised.steps.filter((step) => 'object' in step && sameRef(step.object, service));
    const creation = own.find((step) => step.action === 'create');
    if (!live || !creation) continue;
    const wanted = plan.objects[creation.manifest] as Service;
    const made = stampOf(live, stamp)?.made;
    // The saved original has the address that Kubernetes gave it. Any other address will do as well.
    const asked = creation.anyAddress ? withoutAddressesOf(wanted, wanted) : wanted;
    const isAsWanted =
      !live.metadata.deletionTimestamp &&
      (made ? made === creation.manifest : immutableServiceChanges(live, asked).length === 0);
    revised.steps = revised.steps.flatMap((step): PlannedStep[] => {
      if (step === creation) return [{ ...creation, optional: isAsWanted, object: refOf(live) }];
      if (step.action !== 'delete' || !own.includes(step)) return [step];
      return isAsWanted ? [] : [{ ...step, object: targetOf(live) }];
    });
  }
}
