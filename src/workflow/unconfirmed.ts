import { objectsWritten } from '../engine/plan/objects.ts';
import type { PlannedStep } from '../engine/plan/plan.ts';
import { METADATA_KINDS } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { error, type Finding } from '../lib/findings.ts';
import type { PreparedOperation } from '../planning/prepared-operation.ts';

const MAX_NAMED = 5;

function outageOf(step: PlannedStep): string[] {
  if (step.action === 'evict') return [`evict ${kindName(step.pod)}`];
  return step.action === 'stop' && step.replicas !== 0 ? [`stop ${kindName(step.workload)}`] : [];
}

/** A rollback keeps a ConfigMap or the like that it made while another workload uses it, which an earlier one may end. */
function removesOwnSetting(step: PlannedStep): boolean {
  return step.action === 'delete' && step.made !== undefined && METADATA_KINDS.includes(step.object.kind);
}

/**
 * What the steps stop and change. Copy steps are left out: their pods are our own, and vary with where other pods run.
 */
function effectsOf({ runPlan: { pending } }: PreparedOperation): string[] {
  const changed = objectsWritten(
    pending.filter((step) => step.action !== 'copy' && !removesOwnSetting(step)),
  );
  return [
    ...new Set([...pending.flatMap(outageOf), ...changed.map((object) => `change ${kindName(object)}`)]),
  ];
}

/** Refuses the new plan of a batch's member if it goes beyond the plan that the user has confirmed. */
export function beyondConfirmed(shown: PreparedOperation, latest: PreparedOperation): Finding[] {
  const confirmed = new Set(effectsOf(shown));
  const more = effectsOf(latest).filter((effect) => !confirmed.has(effect));
  if (more.length === 0) return [];
  const rest = more.length > MAX_NAMED ? `, and ${more.length - MAX_NAMED} more` : '';
  const message = `Its plan would now ${more.slice(0, MAX_NAMED).join(', ')}${rest}, which was not confirmed.`;
  const fix = 'Run the same command again, to see the new plan.';
  return [error('plan-grown', kindName(latest.runPlan.plan.subject), message, fix)];
}
