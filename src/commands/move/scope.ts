// Which claims and templates a request is about.
import { claimsOfTarget, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, ClaimTemplate, StatefulSet } from '../../kube/objects/types.ts';
import { capacityOf, classOfClaim, requestOf, templateClaims } from '../../kube/objects/volumes.ts';
import { sameJson } from '../../lib/json.ts';
import { isAskedFor, isTiedTo, nodesWithData, isPlaced } from '../../planning/placement/replicas.ts';
import { templatesOnlyGrow } from '../../storage/owners/operators.ts';
import { awaitsRecopy } from './recopy.ts';
import { NO_CLASS, targetsOf, type Choices, type MoveRequest } from './request.ts';

export function isAsAsked(claim: Claim | ClaimTemplate, { className, size, accessMode }: Choices): boolean {
  return (
    (className === undefined || classOfClaim(claim) === className) &&
    (size === undefined || quantity(requestOf(claim)) === quantity(size)) &&
    (accessMode === undefined || sameJson(claim.spec?.accessModes, [accessMode]))
  );
}

/**
 * Whether the claim already has what was asked for. The volume's capacity is checked too, because a claim may request
 * a size that its driver never provided.
 */
function hasArrived(state: ClusterState, claim: Claim, choices: Choices): boolean {
  const volume = volumeOf(state, claim);
  if (!isAsAsked(claim, choices) || awaitsRecopy(state, claim, choices)) return false;
  if (!volume) return !isPlaced(choices);
  return (
    quantity(capacityOf(volume)) >= quantity(choices.size) &&
    (!isPlaced(choices) || nodesWithData(state, claim, volume).some((node) => isAskedFor(node, choices)))
  );
}

/** Whether `--from-class` and `--from-node` select the claim, and it is not yet where it is to go. */
export function mustMove(state: ClusterState, claim: Claim, choices: Choices): boolean {
  const { fromClass, fromNode } = choices;
  return (
    (fromClass === undefined || (classOfClaim(claim) ?? NO_CLASS) === fromClass) &&
    (fromNode === undefined || isTiedTo(state, claim, fromNode)) &&
    !hasArrived(state, claim, choices)
  );
}

export function claimsOfRequest(state: ClusterState, request: MoveRequest): Claim[] {
  return [...new Set(targetsOf(request).flatMap((target) => claimsOfTarget(state, target)))];
}

/**
 * The claim templates that must change, given the claims that move.
 * - A template that names no class counts as being in `--from-class` if one of its claims moves.
 * - With `--from-node` no template changes: the flag is about existing volumes, not about future replicas.
 */
export function outdatedTemplates(
  statefulSet: StatefulSet,
  moving: Claim[],
  choices: Choices,
): ClaimTemplate[] {
  const { fromClass, fromNode } = choices;
  const inUse = templateClaims(statefulSet, moving).map(({ template }) => template);
  const isSelected = (template: ClaimTemplate): boolean =>
    fromClass === undefined ||
    (classOfClaim(template) ?? (inUse.includes(template.metadata?.name ?? '') && fromClass)) === fromClass;
  return (statefulSet.spec.volumeClaimTemplates ?? []).filter(
    (template) => fromNode === undefined && isSelected(template) && !isAsAsked(template, choices),
  );
}

/** The part of the request that the StatefulSet's claim templates can take. Its claims get all of it. */
export function askedOfTemplates<T extends Choices>(statefulSet: StatefulSet, choices: T): T {
  return templatesOnlyGrow(statefulSet)
    ? { ...choices, className: undefined, accessMode: undefined }
    : choices;
}
