import {
  all,
  claimsOfReplica,
  named,
  usersOf,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import { zoneOf } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import type { Claim, Node, Pod, StatefulSet, Volume, Workload } from '../../kube/objects/types.ts';
import { firstOrdinal, templateClaims } from '../../kube/objects/volumes.ts';
import { groupBy } from '../../lib/lists.ts';
import { podsNaming } from '../checks/users.ts';

/** Where the user wants the new volumes to be, or not to be. */
export interface Place {
  zone?: string;
  node?: string;
  fromNode?: string;
}

/** A claim that moves, with its volume and the class that it is to have. */
export interface Moving {
  claim: Claim;
  volume: Volume;
  className: string;
}

/** The moving claims that one pod mounts together. Their new volumes must all be within reach of one node. */
export interface Replica {
  moving: Moving[];
  workload?: Workload;
  /** Absent unless the claims are those of one pod of a StatefulSet. */
  ordinal?: number;
  /** The pods that have any of the claims on a node now. */
  pods: Pod[];
  /** The volumes that the pod mounts too, and that do not move. */
  staying: Volume[];
}

export function podsHolding(state: ClusterState, claim: Claim): Pod[] {
  return podsNaming(state, claim).filter((pod) => pod.spec.nodeName && mayHoldVolumes(pod));
}

export function replicasOf(state: ClusterState, moving: Moving[]): Replica[] {
  const owned = moving.map((one) => {
    const users = usersOf(state, [one.claim]);
    const ordinalIn = (user?: Workload): number | undefined =>
      user && templateClaims(user as StatefulSet, [one.claim])[0]?.ordinal;
    const workload = users.find((user) => ordinalIn(user) !== undefined) ?? users[0];
    // If a StatefulSet has one replica, a claim that its pod mounts by name belongs to that replica too.
    const isAlone = workload?.kind === 'StatefulSet' && (workload.spec.replicas ?? 1) <= 1;
    return {
      one,
      workload,
      ordinal: ordinalIn(workload) ?? (isAlone ? firstOrdinal(workload) : undefined),
    };
  });
  const moved = new Set(moving.map(({ claim }) => claim));
  const groups = groupBy(owned, ({ one, workload, ordinal }) => [
    `${kindName(workload ?? one.claim)} ${ordinal}`,
  ]);
  return [...groups.values()].map((group) => {
    const [{ workload, ordinal }] = group;
    const beside = workload ? claimsOfReplica(state, workload, ordinal) : [];
    return {
      moving: group.map(({ one }) => one),
      workload,
      ordinal,
      pods: [...new Set(group.flatMap(({ one }) => podsHolding(state, one.claim)))],
      staying: beside.filter((claim) => !moved.has(claim)).flatMap((claim) => volumeOf(state, claim) ?? []),
    };
  });
}

/**
 * Whether this is a hostPath volume without node affinity, in a cluster of several nodes. On each node it is a
 * different folder, and only the one on the pod's node is likely to hold the data.
 */
export function isUnpinnedFolder(state: ClusterState, { spec }: Volume): boolean {
  return spec.hostPath !== undefined && !spec.nodeAffinity && all(state, 'Node').length > 1;
}

/** The nodes on which the claim's volume has its data. */
export function nodesWithData(state: ClusterState, claim: Claim, volume: Volume): Node[] {
  const present = isUnpinnedFolder(state, volume) ? [podsHolding(state, claim)[0]?.spec.nodeName] : undefined;
  return all(state, 'Node').filter(
    (node) => present?.includes(node.metadata.name) ?? matchesNodeAffinity(node, volume),
  );
}

/** Whether the user has said where the volumes are to be, or not to be. */
export function isPlaced({ zone, node, fromNode }: Place): boolean {
  return (zone ?? node ?? fromNode) !== undefined;
}

export function isAskedFor(node: Node, { zone, node: name, fromNode }: Place): boolean {
  const own = node.metadata.name;
  return (zone ?? zoneOf(node)) === zoneOf(node) && (name ?? own) === own && own !== fromNode;
}

/**
 * Whether only this node can mount the claim's data. The volume must have a node affinity or be a hostPath: otherwise
 * every volume in a one-node cluster would count.
 */
export function isTiedTo(state: ClusterState, claim: Claim, node: string): boolean {
  const volume = volumeOf(state, claim);
  if (!volume || !(volume.spec.nodeAffinity ?? volume.spec.hostPath)) return false;
  // The data of an unpinned hostPath that no pod mounts could be on any node. Count it as tied to this node, so that
  // the plan refuses it (`host-path-unknown`) instead of skipping it silently.
  return (
    nodesWithData(state, claim, volume).every(({ metadata }) => metadata.name === node) &&
    (isUnpinnedFolder(state, volume) || mayMount(state, volume, node))
  );
}

function mayMount(state: ClusterState, volume: Volume, name: string): boolean {
  const node = named(state, 'Node', name);
  return node !== undefined && matchesNodeAffinity(node, volume);
}
