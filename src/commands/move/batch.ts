import { isSameRequest } from '../../engine/plan/request.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { refKey, refOf, sameRef, type Kind } from '../../kube/objects/kinds.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import type { KubeObject, StatefulSet, Workload } from '../../kube/objects/types.ts';
import { groupBy } from '../../lib/lists.ts';
import type { ClaimUsage } from '../../workflow/inventory/inventory.ts';
import { selectedClaims, selectedWorkloads, workloadsOf, type Candidates } from '../../workflow/selection.ts';
import { isPlaced, moveRequest, targetsOf, type Choices, type MoveRequest } from './request.ts';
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

/** Claims and workloads that must stop together, because the workloads use the claims. */
interface Group {
  claims: ClaimUsage[];
  workloads: Workload[];
}

function groupsOf(moving: ClaimUsage[], withTemplates: Workload[]): Group[] {
  const byWorkload = groupBy(moving, workloadsOf);
  const seen = new Set<ClaimUsage>();
  const groups = moving.flatMap((first) => {
    if (seen.has(first)) return [];
    // A set is iterated in the order of insertion, so the loops also reach what they add.
    const [claims, workloads] = [new Set([first]), new Set<Workload>()];
    for (const usage of claims) {
      seen.add(usage);
      for (const workload of workloadsOf(usage).filter((one) => !workloads.has(one))) {
        workloads.add(workload);
        for (const other of byWorkload.get(workload) ?? []) claims.add(other);
      }
    }
    return { claims: [...claims], workloads: [...workloads] };
  });
  const alone = withTemplates.filter((workload) => !byWorkload.has(workload));
  return [...groups, ...alone.map((workload) => ({ claims: [], workloads: [workload] }))];
}

/**
 * The request for one group. A selected workload is named in place of its claims. StatefulSets are listed first,
 * because a move changes the claim templates of its first target only.
 */
function requestFor({ claims, workloads }: Group, selected: Set<Workload>, choices: Choices): MoveRequest {
  const whole = workloads
    .filter((workload) => selected.has(workload))
    .sort((a, b) => b.kind.localeCompare(a.kind) || a.metadata.name.localeCompare(b.metadata.name));
  const single = claims.filter((usage) => !workloadsOf(usage).some((workload) => selected.has(workload)));
  const targets = [...whole, ...single.map(({ claim }) => claim)].map((object) => refOf(object));
  return {
    command: 'move',
    target: targets[0]!,
    targets: targets.length > 1 ? targets : undefined,
    ...choices,
    // --rolling is dropped for a group of Deployments, which has one outage in any case. It is kept for any group
    // with a StatefulSet, so that the plan is refused if that StatefulSet cannot move one replica at a time.
    rolling: (choices.rolling && workloads.some(({ kind }) => kind === 'StatefulSet')) || undefined,
  };
}

/**
 * One request for each outage. A target that the user named also gets a request if it has nothing to move, so that
 * its plan can tell the user why.
 */
export function requestsOf(candidates: Candidates, choices: Choices): MoveRequest[] {
  const isByName = candidates.matched !== undefined && choices.selector === undefined;
  const resumed = underWay(candidates, choices);
  const taken = new Set(resumed.flatMap(targetsOf).map(refKey));
  const isFree = (object: KubeObject): boolean => !taken.has(refKey(refOf(object)));
  const moving = selectedClaims(candidates).filter(
    (usage) =>
      [usage.claim, ...usage.workloads].every(isFree) &&
      mustMove(stateOf(usage, candidates), usage.claim, choices),
  );
  const selected = selectedWorkloads(candidates, isByName).filter(isFree);
  const withTemplates = selected.filter(
    (one) => outdatedTemplates(one as StatefulSet, [], choices).length > 0,
  );
  const groups = groupsOf(moving, withTemplates);
  const objects = groups.flatMap(({ claims, workloads }) => [
    ...claims.map(({ claim }) => claim),
    ...workloads,
  ]);
  const covered = new Set([...taken, ...objects.map((object) => refKey(refOf(object)))]);
  const idle = isByName ? (candidates.matched ?? []).filter((target) => !covered.has(refKey(target))) : [];
  const wholes = new Set(selected);
  return [
    ...resumed,
    ...groups.map((group) => requestFor(group, wholes, choices)),
    ...idle.map((target) => ({ command: 'move' as const, target, ...choices })),
  ];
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
