import { isExclusive } from '../bookkeeping/stamp.ts';
import { refKey, type Ref } from '../kube/objects/kinds.ts';
import { distinctBy } from '../plumbing/lists.ts';
import { definitionOf } from '../steps/index.ts';
import type { PlannedStep, PublicPlan } from './plan.ts';

export function objectsWritten(steps: PlannedStep[]): Ref[] {
  const written = steps.flatMap((step) => definitionOf(step).writes(step));
  return distinctBy(written, refKey).map(({ kind, namespace, name }) => ({ kind, namespace, name }));
}

/**
 * The objects that may carry the operation's stamp: its volumes and workloads, and what it restores or finds elsewhere.
 * `revised` are the steps of a run that was planned anew.
 */
export function objectsStamped(plan: PublicPlan, revised: PlannedStep[] = []): Ref[] {
  const restored = new Set(objectsWritten(plan.undo.filter(({ action }) => action === 'create')).map(refKey));
  return objectsWritten([...plan.steps, ...plan.undo, ...revised]).filter(
    (object) => isExclusive(object) || object.namespace !== plan.namespace || restored.has(refKey(object)),
  );
}
