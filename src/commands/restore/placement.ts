import {
  all,
  claimsOfReplica,
  usersOf,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { isReady } from '../../kube/objects/pods.ts';
import { placedPods, preferredFor } from '../../kube/objects/scheduler.ts';
import { mayRunOn, taintsAgainst } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity, selectsNode } from '../../kube/objects/selectors.ts';
import type { Claim, Custom, Node, StatefulSet, Volume, Workload } from '../../kube/objects/types.ts';
import { templateClaims } from '../../kube/objects/volumes.ts';
import { claimNamed, podSpecOf } from '../../kube/objects/workloads.ts';
import { groupBy, preferring } from '../../lib/lists.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import type { Topology } from '../../planning/topology.ts';
import { sourceOfSnapshot } from '../../storage/snapshot-source.ts';

/** A snapshot, and the name of the claim that is to have its data. `claim` and `volume` are what `--replace` displaces. */
export interface Member {
  snapshot: Custom;
  name: string;
  claim?: Claim;
  volume?: Volume;
}

/** The restored claims that one pod mounts. One node must reach them all. */
export interface Group {
  members: [Member, ...Member[]];
  /** The workloads that name the claims, whether or not those exist. */
  workloads: Workload[];
  /** The pod's volumes that are not replaced. */
  beside: Volume[];
}

function ordinalIn(workload: Workload, name: string): number | undefined {
  return templateClaims(workload as StatefulSet, [claimNamed(name)])[0]?.ordinal;
}

export function usersOfMember(state: ClusterState, { name, claim }: Member): Workload[] {
  return usersOf(state, [claim ?? claimNamed(name, state.namespace)]);
}

export function groupsOf(state: ClusterState, members: Member[]): Group[] {
  const podOf = (member: Member): string => {
    const [workload] = usersOfMember(state, member);
    return workload ? `${kindName(workload)} ${ordinalIn(workload, member.name)}` : member.name;
  };
  return [...groupBy(members, (member) => [podOf(member)]).values()].map((own) => {
    const workloads = [...new Set(own.flatMap((member) => usersOfMember(state, member)))];
    const beside = workloads
      .flatMap((workload) => claimsOfReplica(state, workload, ordinalIn(workload, own[0].name)))
      .filter(({ metadata }) => !members.some(({ name }) => name === metadata.name))
      .flatMap((claim) => volumeOf(state, claim) ?? []);
    return { members: own, workloads, beside };
  });
}

/**
 * A node on which the pod can run. In order of importance, it prefers a node that:
 * - could mount the volumes of which the snapshots were taken
 * - can mount the volumes that are replaced
 * - runs the pod now
 */
export function nodeFor(
  state: ClusterState,
  { members, workloads, beside }: Group,
  topologies: Topology[],
  asked: string | undefined,
): Node | undefined {
  const pods = workloads.length > 0 ? workloads.map(podSpecOf) : [undefined];
  const nodes = all(state, 'Node')
    .filter((node) => (asked ?? node.metadata.name) === node.metadata.name && isReady(node))
    .filter((node) => topologies.every((topology) => topology(node) !== undefined))
    .filter((node) =>
      pods.every((pod) => mayRunOn(node, pod) && ((asked && !pod) || taintsAgainst(node, pod).length === 0)),
    )
    .filter((node) => beside.every((one) => matchesNodeAffinity(node, one)));
  const own = podsNaming(state, claimNamed(members[0].name));
  const others = placedPods(
    all(state, 'Pod').filter((pod) => !own.includes(pod)),
    all(state, 'Node'),
  );
  const open = workloads.reduce(
    (left, workload) => preferredFor(state, workload, left, [...others.values()]),
    nodes,
  );
  const wishes = [
    (node: Node) => members.every(({ snapshot }) => selectsNode(sourceOfSnapshot(snapshot)?.nodes, node)),
    (node: Node) => open.includes(node),
    (node: Node) => members.every(({ volume }) => !volume || matchesNodeAffinity(node, volume)),
    (node: Node) => node.metadata.name === own[0]?.spec.nodeName,
  ];
  return preferring(nodes, wishes)[0];
}
