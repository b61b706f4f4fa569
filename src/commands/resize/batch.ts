import { usagesByWorkload } from '../../workflow/inventory/inventory.ts';
import { refKey, refOf } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, StatefulSet } from '../../kube/objects/types.ts';
import { requestOf, templateClaims } from '../../kube/objects/volumes.ts';
import { sameJson } from '../../lib/json.ts';
import { distinctBy } from '../../lib/lists.ts';
import { selectedClaims, selectedWorkloads, type Candidates } from '../../workflow/selection.ts';
import { resizeRequest, type Choices, type ResizeRequest } from './request.ts';

/**
 * One request for each selected StatefulSet that has claim templates, and one for each other claim. Anything that is
 * already large enough is skipped. With `--template`, only StatefulSets with that template are taken.
 */
export function requestsOf(candidates: Candidates, choices: Choices): ResizeRequest[] {
  const size = quantity(choices.size);
  const isShort = (claim: Claim): boolean =>
    quantity(claim.status?.capacity?.storage) < size && quantity(requestOf(claim)) <= size;
  const resumed = candidates.unfinished
    .flatMap(({ plan }) => resizeRequest.safeParse(plan.request).data ?? [])
    .filter((request) => sameJson({ ...request, command: null, target: null }, choices));
  const sets = (selectedWorkloads(candidates, false) as StatefulSet[]).filter(
    ({ spec }) => spec.volumeClaimTemplates?.length,
  );
  const usages = usagesByWorkload(candidates.storage);
  const ofSets = new Set<Claim>();
  const growing = sets.filter((statefulSet) => {
    const own = templateClaims(statefulSet, usages.get(statefulSet)?.map(({ claim }) => claim) ?? []);
    for (const { claim } of own) ofSets.add(claim);
    return statefulSet.spec.volumeClaimTemplates?.some((template) => {
      const name = template.metadata?.name;
      const claims = own.filter((one) => one.template === name).map(({ claim }) => claim);
      const areAllLarger = claims.length > 0 && claims.every((claim) => quantity(requestOf(claim)) > size);
      return (
        (choices.template ?? name) === name &&
        (claims.some(isShort) || (quantity(requestOf(template)) < size && !areAllLarger))
      );
    });
  });
  // An unfinished resize may have deleted its StatefulSet, whose claims are then known only by their names.
  const isOfResumed = ({ metadata: { name, namespace } }: Claim): boolean =>
    resumed.some(
      ({ target }) =>
        target.kind === 'StatefulSet' &&
        target.namespace === namespace &&
        name.replace(/\d+$/, '').endsWith(`-${target.name}-`),
    );
  const single = selectedClaims(candidates)
    .map(({ claim }) => claim)
    .filter(
      (claim) =>
        choices.template === undefined &&
        claim.status?.phase === 'Bound' &&
        isShort(claim) &&
        !ofSets.has(claim) &&
        !isOfResumed(claim),
    );
  const fresh = [...growing, ...single].map((object) => ({
    command: 'resize' as const,
    target: refOf(object),
    ...choices,
  }));
  return distinctBy([...resumed, ...fresh], ({ target }) => refKey(target));
}
