import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import {
  comesAndGoes,
  KARPENTER_POOL,
  attachesDiskType,
  isOfKarpenter,
} from '../../kube/objects/platforms.ts';
import { isReady } from '../../kube/objects/pods.ts';
import { taintsAgainst, zoneOf, ZONE } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity, selects, selectsNode } from '../../kube/objects/selectors.ts';
import type { Claim, Node, PodSpec } from '../../kube/objects/types.ts';
import { isShared, provisions } from '../../kube/objects/volumes.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { canonical } from '../../lib/json.ts';
import { distinctBy } from '../../lib/lists.ts';
import { onNode, type NodeTerm } from '../../steps/copying/pod-manifest.ts';
import type { Where } from '../copy-pods/copy-pod.ts';
import { bindsLate, nodesWithDriver, type Topology, isZonalOrWider, diskTypeOf } from '../topology.ts';
import type { Destination } from './destination.ts';
import { isUnpinnedFolder, nodesWithData, podsHolding, type Moving, type Replica } from './replicas.ts';

/** Limits the size of the journal, which stores each pod's manifest: every named node adds a term to the affinity. */
const MAX_NODES_NAMED = 8;

/** Where and when the pods that copy one claim can run. */
export interface Placement {
  /** For the trial pod, the first to mount the new volume. A WaitForFirstConsumer class creates the volume there. */
  trial: Where;
  /** For the pods that mount the new volume after the trial. */
  copy: Where;
  /** Only for a copy over the network: where the pod that reads the old volume runs, in the trial and after it. */
  sender?: { trial: Where; copy: Where };
  /** For a class with Immediate binding: the node for which the new volume is to be provisioned. */
  selectedNode?: string;
  /** The first pass must read the old volume on the application's node. */
  followsApplication?: boolean;
  /** Why no copy can run beside the application. */
  coldBecause?: string;
}

/**
 * Scheduling rules for a copy pod that prefers the first of `nodes` and requires `terms`. The pod tolerates that
 * node's taints, and keeps the application's node selector if that node matches it.
 */
function among(
  nodes: Node[],
  like: PodSpec | undefined,
  terms: NodeTerm[] | undefined,
  prefers = true,
): Where {
  const [best] = nodes;
  // Data must be able to leave a node that is cordoned or tainted.
  const taints = best ? taintsAgainst(best, { containers: [], tolerations: like?.tolerations }) : [];
  const tolerations = [
    ...(like?.tolerations ?? []),
    ...taints.map(({ key, effect }) => ({ key, effect, operator: 'Exists' })),
  ];
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: terms && { nodeSelectorTerms: terms },
    preferredDuringSchedulingIgnoredDuringExecution:
      best && prefers ? [{ weight: 100, preference: onNode(best.metadata.name) }] : undefined,
  };
  return {
    affinity: { nodeAffinity },
    nodeSelector:
      !best || selects({ matchLabels: like?.nodeSelector }, best.metadata.labels)
        ? like?.nodeSelector
        : undefined,
    tolerations: tolerations.length > 0 ? tolerations : undefined,
  };
}

function namesOf(nodes: Node[]): NodeTerm[] {
  return nodes.slice(0, MAX_NODES_NAMED).map(({ metadata }) => onNode(metadata.name));
}

export function onOneOf(nodes: Node[], like: PodSpec | undefined): Where {
  return among(nodes, like, namesOf(nodes));
}

/**
 * Selects the zones and pools of these nodes, if they come and go. No autoscaler adds a node for a pod that names one,
 * and some versions of Karpenter add none for a pod that only prefers one.
 */
function termsForAlike(nodes: Node[]): NodeTerm[] | undefined {
  if (!nodes[0] || !comesAndGoes(nodes[0]) || !zoneOf(nodes[0])) return undefined;
  const terms = nodes
    .filter((node) => comesAndGoes(node) && zoneOf(node))
    .map(({ metadata: { labels = {} } }) => ({
      matchExpressions: [ZONE, KARPENTER_POOL].flatMap((key) =>
        labels[key] ? { key, operator: 'In', values: [labels[key]] } : [],
      ),
    }));
  return distinctBy(terms, canonical).slice(0, MAX_NODES_NAMED);
}

/** For a pod that mounts a volume of this class, and no other: one of these nodes, or a new one like them. */
export function nearOneOf(
  state: ClusterState,
  nodes: Node[],
  className: string,
  like: PodSpec | undefined,
): Where {
  const alike = isZonalOrWider(state, className) ? termsForAlike(nodes) : undefined;
  return alike ? among(nodes, like, alike, false) : onOneOf(nodes, like);
}

/** Node selector terms are ORed, so requiring several lists means ORing every combination of their terms. */
function allOf(lists: (NodeTerm[] | undefined)[]): NodeTerm[] | undefined {
  const both = (a: NodeTerm[], b: NodeTerm[]): NodeTerm[] =>
    a.flatMap((one) =>
      b.map((other) => ({
        matchExpressions: [...(one.matchExpressions ?? []), ...(other.matchExpressions ?? [])],
        matchFields: [...(one.matchFields ?? []), ...(other.matchFields ?? [])],
      })),
    );
  const given = lists.filter((list) => list !== undefined);
  return given.length > 0 ? given.reduce(both) : undefined;
}

/**
 * Places the copy by node labels alone. Used when no existing node could run a stopped workload, as in a node pool
 * that has scaled to zero.
 */
export function placeByLabels({ workload, moving, staying }: Replica, network?: boolean): Placement {
  const like = workload && podSpecOf(workload);
  const terms = allOf([
    like?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
    ...[...moving.map(({ volume }) => volume), ...staying].map(
      ({ spec }) => spec.nodeAffinity?.required?.nodeSelectorTerms,
    ),
  ]);
  const where = among([], like, terms);
  const both = { trial: where, copy: where };
  return network ? { ...both, sender: both } : both;
}

/** The Ready nodes that can mount the old volume, with the application's own first and tainted ones last. */
export function sourceNodes(state: ClusterState, { claim, volume }: Moving): Node[] {
  const present = podsHolding(state, claim)[0]?.spec.nodeName;
  const drivers = nodesWithDriver(state, volume.spec.csi?.driver);
  const rank = (node: Node): number =>
    node.metadata.name === present ? 1 : -taintsAgainst(node, undefined).length;
  const diskType = diskTypeOf(named(state, 'StorageClass', volume.spec.storageClassName));
  return nodesWithData(state, claim, volume)
    .filter((node) => node.metadata.name === present || attachesDiskType(node, diskType))
    .filter((node) => isReady(node) && (drivers.size === 0 || drivers.has(node.metadata.name)))
    .sort((a, b) => rank(b) - rank(a));
}

interface Route {
  moving: Moving;
  destination: Destination;
  topology: Topology;
  like?: PodSpec;
  /** Whether the user has said where the volume is to go. */
  isPlaced: boolean;
  /** The user knows that no node should mount both volumes. */
  network?: boolean;
}

/**
 * Scheduling rules for a pod that must mount `volumes`. Nodes may be replaced during a long copy, so the pod is
 * pinned to named nodes only if the scheduler could otherwise pick one that cannot reach the data.
 */
function reaching(
  state: ClusterState,
  nodes: Node[],
  { moving, topology, like }: Route,
  volumes: ('old' | 'new')[],
): Where {
  const sources = new Set(sourceNodes(state, moving));
  const isUnfit = (node: Node): boolean =>
    (volumes.includes('old') && !sources.has(node)) ||
    (volumes.includes('new') && topology(node) === undefined);
  const isOpen = (node: Node): boolean =>
    isReady(node) &&
    taintsAgainst(node, like).length === 0 &&
    (!volumes.includes('old') || matchesNodeAffinity(node, moving.volume));
  if (isUnpinnedFolder(state, moving.volume)) return onOneOf(nodes, like);
  const misleading = all(state, 'Node').filter((node) => isOpen(node) && isUnfit(node));
  const alike = termsForAlike(nodes);
  // A node that its application has left may be gone by the final pass, so only that one is worth preferring.
  const prefers = !alike || nodes[0]?.metadata.name === podsHolding(state, moving.claim)[0]?.spec.nodeName;
  if (misleading.length === 0) return among(nodes, like, undefined, prefers);
  // A node that has only just started lacks its drivers for a moment.
  const isLasting = (node: Node): boolean =>
    !isOfKarpenter(node) && selectsNode({ nodeSelectorTerms: alike ?? [] }, node);
  return alike && !misleading.some(isLasting) ? among(nodes, like, alike, prefers) : onOneOf(nodes, like);
}

export function placeCopy(state: ClusterState, route: Route): Placement {
  const { moving, destination, topology, like, isPlaced, network } = route;
  const home = destination.nodes[0]!;
  const sources = sourceNodes(state, moving);
  const storageClass = named(state, 'StorageClass', moving.className);
  const isAtHome = (node: Node): boolean => topology(node) === topology(home);
  const presentName = podsHolding(state, moving.claim)[0]?.spec.nodeName;
  const present = sources.find(({ metadata }) => metadata.name === presentName);
  const followsApplication = presentName !== undefined && !isShared(moving.claim);
  const isBeside = present !== undefined && isAtHome(present);
  const usesNetwork = network || !sources.some(isAtHome) || (isPlaced && followsApplication && !isBeside);
  const isSelected =
    storageClass &&
    provisions(storageClass) &&
    !bindsLate(storageClass) &&
    (isPlaced || topology(home) !== '');
  // Only the scheduler knows which nodes have room. Leave it the choice of node, unless other volumes, other replicas
  // or the running application require one particular place.
  const near = new Set(sources.map(topology));
  const isFree = !destination.isFixed && !isSelected && (usesNetwork || !present);
  const homes = destination.nodes
    .filter((node) => (isFree ? usesNetwork || near.has(topology(node)) : isAtHome(node)))
    .slice(0, MAX_NODES_NAMED);
  const places = new Set(homes.map(topology));
  const placement = {
    trial: network ? onOneOf(homes, like) : nearOneOf(state, homes, moving.className, like),
    selectedNode: isSelected ? home.metadata.name : undefined,
    followsApplication: followsApplication || undefined,
    coldBecause: whyCold(
      moving.claim,
      followsApplication && !(usesNetwork ? present : isBeside) ? presentName : undefined,
    ),
  };
  if (!usesNetwork) {
    const both = [...new Set([...(isBeside ? [present] : []), ...homes, ...sources])].filter(
      (node) => sources.includes(node) && places.has(topology(node)),
    );
    return { ...placement, copy: reaching(state, both, route, ['old', 'new']) };
  }
  // If the user had to ask for the network, we do not know which nodes are unfit. So the pods stay where they were tried.
  const alike = termsForAlike(sources);
  const sender = {
    trial: alike ? among(sources, like, alike, false) : onOneOf(sources, like),
    copy: network && present ? onOneOf([present], like) : reaching(state, sources, route, ['old']),
  };
  return { ...placement, sender, copy: network ? placement.trial : reaching(state, homes, route, ['new']) };
}

function whyCold({ spec }: Claim, unusableNode: string | undefined): string | undefined {
  if (spec.accessModes?.includes('ReadWriteOncePod')) return 'It is ReadWriteOncePod';
  return unusableNode && `Its pod has it on ${unusableNode}, where the copy cannot run`;
}
