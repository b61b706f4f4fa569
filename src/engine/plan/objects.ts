import { type Ref, refKey, sameRef } from '../../kube/objects/kinds.ts';
import type { KubeObject, Volume } from '../../kube/objects/types.ts';
import { distinctBy } from '../../lib/lists.ts';
import { definitionOf } from '../../steps/index.ts';
import { isExclusive } from '../../storage/stamp.ts';
import type { Plan, PlannedStep, PublicPlan } from './plan.ts';

export function objectsWritten(steps: PlannedStep[]): Ref[] {
  const written = steps.flatMap((step) => definitionOf(step).writes(step));
  return distinctBy(written, refKey).map(({ kind, namespace, name }) => ({ kind, namespace, name }));
}

/**
 * The objects that may carry the operation's stamp: volumes, workloads, objects outside the namespace, and objects
 * that a rollback creates again. `revised` are the steps of a replanned run.
 */
export function objectsStamped(plan: PublicPlan, revised: PlannedStep[] = []): Ref[] {
  const restored = new Set(objectsWritten(plan.undo.filter(({ action }) => action === 'create')).map(refKey));
  return objectsWritten([...plan.steps, ...plan.undo, ...revised]).filter(
    (object) => isExclusive(object) || object.namespace !== plan.namespace || restored.has(refKey(object)),
  );
}

export function manifestsCreated(steps: PlannedStep[], objects: Plan['objects']): KubeObject[] {
  const keys = new Set(
    steps.flatMap((step) => {
      if (step.action === 'name-copy')
        return step.destination.claim.uid ? [] : step.destination.manifests.claim;
      if (step.action === 'create') return step.manifest;
      return step.action === 'replace-volume' ? step.planned : [];
    }),
  );
  return [...keys].flatMap((key) => objects[key] ?? []);
}

/** What a workload will be when these steps start it: as it is now, unless they create it anew. */
export function definitionToStart(
  workload: Ref,
  live: KubeObject | undefined,
  steps: PlannedStep[],
  objects: Plan['objects'],
): KubeObject | undefined {
  const own = steps.filter((step) => 'object' in step && sameRef(step.object, workload));
  const creation = own.findLast((step) => step.action === 'create');
  const isReplaced = !live || own.some((step) => step.action === 'delete' && !step.orphan);
  return creation && isReplaced ? objects[creation.manifest] : live;
}

/** The volume of this name as the steps leave it, if they create it again for the same disk. */
export function volumeAsReplaced(
  name: string | undefined,
  steps: PlannedStep[],
  objects: Plan['objects'],
): Volume | undefined {
  const step = steps.filter((one) => one.action === 'replace-volume').find(({ volume }) => volume === name);
  return step && (objects[step.planned] as Volume | undefined);
}
