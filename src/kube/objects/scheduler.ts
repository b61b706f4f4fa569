// The scheduler's rules that depend on other pods. Where we cannot tell, a rule passes.
import { groupBy, preferring } from '../../lib/lists.ts';
import { type ClusterState, all } from './cluster-state.ts';
import { isFinished, containersOf } from './pods.ts';
import { quantity } from './quantity.ts';
import { mayRunOn, taintsAgainst } from './scheduling.ts';
import { selects } from './selectors.ts';
import type { PodSpec, Node, Pod, Workload } from './types.ts';
import { isAbove, usageOfPods } from './usage.ts';
import { podSpecOf } from './workloads.ts';

type AffinityTerm = NonNullable<
  NonNullable<
    NonNullable<PodSpec['affinity']>['podAffinity']
  >['requiredDuringSchedulingIgnoredDuringExecution']
>[number];
type Spread = NonNullable<PodSpec['topologySpreadConstraints']>[number];

/** What the scheduler looks at in a pod. */
export interface SchedulingPod {
  namespace: string;
  labels?: Record<string, string>;
  spec: PodSpec;
}

export interface PlacedPod extends SchedulingPod {
  node: Node;
}

export interface Rule {
  /** Why a node that fails the test cannot have the pod, as the end of a sentence. */
  obstacle: string;
  /** The rule is about CPU, memory and other resources. */
  isAboutRoom?: boolean;
  allows(node: Node): boolean;
}

export function affinityOf({ affinity }: PodSpec): AffinityTerm[] {
  return affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
}

export function antiAffinityOf({ affinity }: PodSpec): AffinityTerm[] {
  return affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
}

export function reachesOtherNamespaces({ namespaces, namespaceSelector }: AffinityTerm): boolean {
  return namespaceSelector !== undefined || (namespaces ?? []).length > 0;
}

/** Whether the scheduler has tried the pod, and found it no node. It tries again whenever another pod goes. */
export function isUnschedulable({ metadata, spec, status }: Pod): boolean {
  const wasTried = (status?.conditions ?? []).some(({ reason }) => reason === 'Unschedulable');
  return wasTried && !spec.nodeName && !metadata.deletionTimestamp;
}

/** The pods that take up a place on one of the nodes, each under its own object. */
export function placedPods(pods: Pod[], nodes: Node[]): Map<object, PlacedPod> {
  const byName = new Map(nodes.map((node) => [node.metadata.name, node]));
  const placed = new Map<object, PlacedPod>();
  for (const pod of pods) {
    const node = byName.get(pod.spec.nodeName ?? '');
    const { namespace = '', labels } = pod.metadata;
    if (node && !isFinished(pod)) placed.set(pod, { namespace, labels, spec: pod.spec, node });
  }
  return placed;
}

function domainOf({ metadata }: Node, topologyKey: string): string | undefined {
  return metadata.labels?.[topologyKey];
}

function matchesLabels(term: AffinityTerm | Spread, owner: SchedulingPod, other: SchedulingPod): boolean {
  const isSame = (key: string): boolean => owner.labels?.[key] === other.labels?.[key];
  const keysOfOwner = (keys: string[] = []): string[] =>
    keys.filter((key) => owner.labels?.[key] !== undefined);
  return (
    term.labelSelector !== undefined &&
    selects(term.labelSelector, other.labels) &&
    keysOfOwner(term.matchLabelKeys).every(isSame) &&
    !keysOfOwner('mismatchLabelKeys' in term ? term.mismatchLabelKeys : []).some(isSame)
  );
}

/** The labels of namespaces are not read, so `ifUnknown` answers for a selector of namespaces that is not empty. */
function matchesTerm(
  term: AffinityTerm,
  owner: SchedulingPod,
  other: SchedulingPod,
  ifUnknown: boolean,
): boolean {
  const { namespaces = [], namespaceSelector } = term;
  const isSelected = namespaceSelector && (selects(namespaceSelector, {}) || ifUnknown);
  const isInScope = reachesOtherNamespaces(term)
    ? namespaces.includes(other.namespace) || isSelected === true
    : other.namespace === owner.namespace;
  return isInScope && matchesLabels(term, owner, other);
}

function affinityRule(pod: SchedulingPod, others: PlacedPod[], seesAllPods: boolean): Rule {
  const terms = affinityOf(pod.spec).filter((term) => seesAllPods || !reachesOtherNamespaces(term));
  const isWanted = (other: SchedulingPod): boolean =>
    terms.every((term) => matchesTerm(term, pod, other, true));
  const wanted = terms.length > 0 ? others.filter(isWanted) : [];
  // The first pod of a group that only wants its own kind may go anywhere.
  const isFirst = wanted.length === 0 && isWanted(pod);
  return {
    obstacle: 'is away from the pods that its required pod affinity names',
    allows: (node) =>
      terms.every(({ topologyKey }) => {
        const domain = domainOf(node, topologyKey);
        return (
          domain !== undefined &&
          (isFirst || wanted.some((one) => domainOf(one.node, topologyKey) === domain))
        );
      }),
  };
}

function antiAffinityRule(pod: SchedulingPod, others: PlacedPod[]): Rule {
  // The terms of the pods that are there already count too.
  const barred = others.flatMap((other) =>
    [
      ...antiAffinityOf(pod.spec).filter((term) => matchesTerm(term, pod, other, false)),
      ...antiAffinityOf(other.spec).filter((term) => matchesTerm(term, other, pod, false)),
    ].map(({ topologyKey }) => ({ topologyKey, domain: domainOf(other.node, topologyKey) })),
  );
  return {
    obstacle: 'is barred by a required pod anti-affinity',
    allows: (node) =>
      !barred.some(({ topologyKey, domain }) => domain && domainOf(node, topologyKey) === domain),
  };
}

function spreadRule(pod: SchedulingPod, spread: Spread, nodes: Node[], others: PlacedPod[]): Rule {
  const { topologyKey, maxSkew, minDomains = 1, nodeAffinityPolicy, nodeTaintsPolicy } = spread;
  const counted = new Set(
    nodes.filter(
      (node) =>
        domainOf(node, topologyKey) !== undefined &&
        (nodeAffinityPolicy === 'Ignore' || mayRunOn(node, pod.spec)) &&
        (nodeTaintsPolicy !== 'Honor' || taintsAgainst(node, pod.spec).length === 0),
    ),
  );
  const counts = new Map([...counted].map((node) => [domainOf(node, topologyKey), 0]));
  for (const other of others) {
    if (!counted.has(other.node) || other.namespace !== pod.namespace || !matchesLabels(spread, pod, other))
      continue;
    const domain = domainOf(other.node, topologyKey);
    counts.set(domain, (counts.get(domain) ?? 0) + 1);
  }
  const fewest = counts.size < minDomains ? 0 : Math.min(...counts.values());
  const itself = matchesLabels(spread, pod, pod) ? 1 : 0;
  return {
    obstacle: `would break its topology spread over ${topologyKey}`,
    allows: (node) => (counts.get(domainOf(node, topologyKey)) ?? Infinity) + itself - fewest <= maxSkew,
  };
}

/** The names of the resources that the pod asks for, such as `cpu`. A limit without a request counts as one. */
export function resourcesAskedBy(spec: PodSpec): string[] {
  const names = containersOf(spec).flatMap(({ resources }) =>
    Object.keys({ ...resources?.limits, ...resources?.requests }),
  );
  return [...new Set(names)].filter((name) => usageOfPods([spec])(`requests.${name}`) > 0);
}

function roomRule(pod: SchedulingPod, others: PlacedPod[]): Rule {
  const resources = resourcesAskedBy(pod.spec);
  // The scheduler evicts pods of a lower priority to make room.
  const staying = others.filter(({ spec }) => (spec.priority ?? 0) >= (pod.spec.priority ?? 0));
  const byNode = groupBy(resources.length > 0 ? staying : [], ({ node }) => [node]);
  return {
    obstacle: 'has no room for what the pod requests',
    isAboutRoom: true,
    allows(node) {
      const used = usageOfPods([pod, ...(byNode.get(node) ?? [])].map(({ spec }) => spec));
      return resources.every((name) => {
        // A node lists a device, such as nvidia.com/gpu, only if it has one.
        const allocatable = node.status?.allocatable?.[name] ?? (name.includes('/') ? '0' : undefined);
        return allocatable === undefined || !isAbove(used(`requests.${name}`), quantity(allocatable));
      });
    },
  };
}

/** `seesAllPods` is false if `others` lacks the pods of other namespaces. */
export function rulesAmongPods(
  pod: SchedulingPod,
  nodes: Node[],
  others: PlacedPod[],
  seesAllPods: boolean,
): Rule[] {
  // A pod that names its node is not scheduled. The kubelet checks only that it fits.
  if (pod.spec.nodeName) return [roomRule(pod, others)];
  const spreads = (pod.spec.topologySpreadConstraints ?? []).filter(
    ({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule',
  );
  return [
    affinityRule(pod, others, seesAllPods),
    antiAffinityRule(pod, others),
    ...spreads.map((spread) => spreadRule(pod, spread, nodes, others)),
    roomRule(pod, others),
  ];
}

/** Of these nodes, the ones that the other pods leave open to a pod of this workload; or all, if they leave none. */
export function preferredFor(
  state: ClusterState,
  workload: Workload,
  nodes: Node[],
  others: PlacedPod[],
): Node[] {
  const pod = {
    namespace: state.namespace,
    labels: workload.spec.template.metadata?.labels,
    spec: podSpecOf(workload),
  };
  const rules = rulesAmongPods(pod, all(state, 'Node'), others, state.otherPods !== undefined);
  return preferring(
    nodes,
    rules.map((rule) => (node) => rule.allows(node)),
  );
}
