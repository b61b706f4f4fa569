import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { refOf, sameRef, type Ref, kindName } from '../kube/objects/kinds.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { Failure } from '../lib/errors.ts';
import { textAt } from '../lib/json.ts';
import { definitionOf } from '../steps/index.ts';
import { operatorFor } from '../storage/owners/operators.ts';
import { differOnlyInPause } from '../storage/owners/pause.ts';
import { generatorOf, inventoryOf } from '../storage/owners/sources.ts';
import { objectsWritten } from './plan/objects.ts';
import type { PublicPlan } from './plan/plan.ts';

const NAMESPACE_FIELDS = [
  ['spec', 'claimRef', 'namespace'],
  ['spec', 'destination', 'namespace'],
  ['spec', 'targetNamespace'],
];

/**
 * Whether the object's own fields point at the plan's namespace, directly or through another Argo CD or Flux object.
 * The plan only says which objects to look at. It is not trusted, because someone who can edit a journal may have no
 * right to change these objects.
 */
export async function servesNamespace(
  cluster: Cluster,
  object: KubeObject,
  plan: PublicPlan,
  candidates: Ref[] = objectsWritten(plan.steps.filter((step) => definitionOf(step).onlyPauses)),
): Promise<boolean> {
  const inventory = inventoryOf(object);
  const served = [
    ...NAMESPACE_FIELDS.map((path) => textAt(object, path)),
    ...inventory.map(({ namespace }) => namespace),
  ];
  if (served.includes(plan.namespace)) return true;
  const isSet = object.kind === 'ApplicationSet';
  const children = candidates.filter(({ kind, namespace, name }) =>
    isSet
      ? kind === 'Application'
      : inventory.some(
          (entry) => entry.kind === kind && entry.namespace === namespace && entry.name === name,
        ),
  );
  for (const child of children) {
    const live = await ignoreStatus([403], cluster.get(child));
    const generator = live && generatorOf(live);
    if (isSet && !(generator && sameRef(generator, refOf(object)))) continue;
    const rest = candidates.filter((candidate) => candidate !== child);
    if (live && (await servesNamespace(cluster, live, plan, rest))) return true;
  }
  return false;
}

/** Whether the plan does nothing to the reconciler but pause it. Any other change could deploy anything, anywhere. */
export function onlyPauses({ steps, undo }: PublicPlan, reconciler: KubeObject): boolean {
  const others = [...steps, ...undo].filter((step) => !definitionOf(step).onlyPauses);
  return !objectsWritten(others).some((object) => sameRef(object, refOf(reconciler)));
}

/**
 * An operator may act in every namespace, and with rights that the author of a journal lacks. So its resource is never
 * created, deleted or edited, but only paused. `draft` is absent for a creation or a deletion.
 */
export function assertOperatorOnlyPaused(object: KubeObject, draft?: KubeObject): void {
  if (operatorFor(object) && !(draft && differOnlyInPause(object, draft)))
    throw new Failure(`${kindName(object)} belongs to an operator, so it may be paused but not changed.`);
}
