import { isSameRequest } from '../../engine/plan/request.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { sameRef, type Kind } from '../../kube/objects/kinds.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import { isPlaced } from '../../planning/placement/replicas.ts';
import type { ClaimUsage } from '../../workflow/inventory/inventory.ts';
import { type Outage, outagesOf } from '../../workflow/outages.ts';
import type { Candidates } from '../../workflow/selection.ts';
import { moveRequest, targetsOf, type Choices, type MoveRequest } from './request.ts';
import { mustMove, outdatedTemplates } from './scope.ts';

/** The kinds that must be read, besides the claims, to decide whether a claim must move. */
export function kindsToSelect(choices: Choices): Kind[] {
  const ofPlace: Kind[] = isPlaced(choices) ? ['PersistentVolume', 'Node', 'Pod'] : [];
  return choices.recopy ? [...ofPlace, 'StorageClass'] : ofPlace;
}

function stateOf({ state, pods }: ClaimUsage, { storage }: Candidates): ClusterState {
  return { ...state, objects: { ...state.objects, Pod: pods, StorageClass: storage.objects.StorageClass } };
}

/**
 * The unfinished moves that an earlier run of the same command began. They are found by their journals, because in
 * the middle of a swap a claim may be missing, or may look as if it had been moved already.
 */
function underWay({ unfinished, matched }: Candidates, choices: Choices): MoveRequest[] {
  const named = choices.selector === undefined ? matched : undefined;
  const optionsOf = (request: Choices): object => ({
    ...request,
    command: null,
    target: null,
    targets: null,
    rolling: null,
  });
  return unfinished
    .flatMap(({ plan }) => moveRequest.safeParse(plan.request).data ?? [])
    .filter((request) => isSameRequest(optionsOf(request), optionsOf(choices)))
    .map((request) => ({ ...request, maxDowntime: choices.maxDowntime }))
    .filter(
      (request) => named?.some((one) => targetsOf(request).some((target) => sameRef(one, target))) ?? true,
    );
}

function requestFor({ target, targets, workloads }: Outage, choices: Choices): MoveRequest {
  // --rolling is dropped for a group of Deployments, which has one outage in any case. It is kept for any group
  // with a StatefulSet, so that the plan is refused if that StatefulSet cannot move one replica at a time.
  const mayRoll = workloads?.some(isStatefulSet) ?? true;
  return { command: 'move', target, targets, ...choices, rolling: (choices.rolling && mayRoll) || undefined };
}

/** One request for each outage. */
export function requestsOf(candidates: Candidates, choices: Choices): MoveRequest[] {
  const resumed = underWay(candidates, choices);
  const outages = outagesOf(candidates, {
    isByName: candidates.matched !== undefined && choices.selector === undefined,
    resumed: resumed.flatMap(targetsOf),
    ofClaim: (usage) => mustMove(stateOf(usage, candidates), usage.claim, choices),
    ofTemplates: (statefulSet) => outdatedTemplates(statefulSet, [], choices).length > 0,
  });
  return [...resumed, ...outages.map((outage) => requestFor(outage, choices))];
}

/** The other namespaces, outside the command's scope, that have a volume which only this node can mount. */
export function namespacesAlsoTied({ storage }: Candidates, node: string): string[] {
  const nodes = storage.objects.Node ?? [];
  const tied = [...storage.volumes.values()].filter(
    (volume) =>
      volume.spec.nodeAffinity &&
      volume.status?.phase === 'Bound' &&
      nodes.every((one) => matchesNodeAffinity(one, volume) === (one.metadata.name === node)),
  );
  const namespaces = new Set(tied.flatMap(({ spec }) => spec.claimRef?.namespace ?? []));
  return storage.namespace ? [...namespaces].filter((one) => one !== storage.namespace).sort() : [];
}
