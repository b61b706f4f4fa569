import { all, named, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { isFinished, isReady } from '../../kube/objects/pods.ts';
import {
  type PlacedPod,
  placedPods,
  antiAffinityOf,
  preferredFor,
  affinityOf,
} from '../../kube/objects/scheduler.ts';
import { mayRunOn, taintsAgainst } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity, selects } from '../../kube/objects/selectors.ts';
import type { Node, PodSpec } from '../../kube/objects/types.ts';
import { replicaPods, templateClaims } from '../../kube/objects/volumes.ts';
import { isRunning, podSpecOf } from '../../kube/objects/workloads.ts';
import { groupBy } from '../../lib/lists.ts';
import type { Topology } from '../topology.ts';
import { isAskedFor, nodesWithData, type Replica, isPlaced, type Place } from './replicas.ts';

/** The nodes on which a replica could run once it has its new volumes, best first; or why there is none. */
export interface Destination {
  nodes: Node[];
  /** The new volumes must go where the first of `nodes` is, because other volumes or replicas are placed to match. */
  isFixed: boolean;
  obstacle?: string;
}

type Rule = [obstacle: string, test: (node: Node) => boolean];

/** A pod that anti-affinity must allow for, with the nodes on which it may be. */
interface Neighbour {
  name: string;
  labels?: Record<string, string>;
  nodes: Node[];
}

/**
 * Places one replica after another, because anti-affinity may keep later replicas off an earlier one's node or zone.
 */
export class Destinations {
  private readonly neighbours = new Map<string, Neighbour>();
  /** Where each pod is, or will be once its replica has been placed. */
  private readonly placed: Map<object, PlacedPod>;

  constructor(
    private readonly state: ClusterState,
    private readonly request: Place,
    private readonly topologyOf: (className: string) => Topology,
  ) {
    this.placed = placedPods([...all(state, 'Pod'), ...(state.otherPods ?? [])], all(state, 'Node'));
    // A stopped replica has no pod, but the node affinity of its volumes shows where it will run.
    for (const statefulSet of all(state, 'StatefulSet').filter(
      (one) => antiAffinityOf(podSpecOf(one)).length > 0,
    ))
      for (const { claim, ordinal } of templateClaims(statefulSet, all(state, 'PersistentVolumeClaim'))) {
        const volume = volumeOf(state, claim);
        const name = `${statefulSet.metadata.name}-${ordinal}`;
        const labels = statefulSet.spec.template.metadata?.labels;
        const isWanted = !isRunning(statefulSet) || replicaPods(statefulSet).includes(name);
        if (volume?.spec.nodeAffinity && isWanted)
          this.neighbours.set(name, { name, labels, nodes: nodesWithData(state, claim, volume) });
      }
    const nodes = groupBy(all(state, 'Node'), ({ metadata }) => [metadata.name]);
    for (const {
      metadata: { name, labels },
      spec,
    } of all(state, 'Pod').filter((pod) => pod.spec.nodeName && !isFinished(pod)))
      this.neighbours.set(name, { name, labels, nodes: nodes.get(spec.nodeName ?? '') ?? [] });
  }

  of(replica: Replica): Destination {
    const { workload, ordinal, moving, pods } = replica;
    const pod = workload && podSpecOf(workload);
    let nodes = all(this.state, 'Node');
    for (const [obstacle, test] of this.rulesFor(replica, pod)) {
      nodes = nodes.filter(test);
      if (nodes.length === 0) return { nodes, isFixed: true, obstacle };
    }
    const name = workload && ordinal !== undefined ? `${workload.metadata.name}-${ordinal}` : undefined;
    const apart = nodes.filter(this.isApart(pod, [name, ...pods.map(({ metadata }) => metadata.name)]));
    // Anti-affinity refuses the move only for a running replica, or if the user chose the place. A replica that is
    // not running may have been unschedulable before the move too.
    const mustBeApart = pods.length > 0 || isPlaced(this.request);
    if (apart.length === 0 && mustBeApart)
      return {
        nodes: [],
        isFixed: true,
        obstacle: "its pod's anti-affinity keeps it from every node that would do",
      };
    if (apart.length > 0) nodes = apart;
    // The check of whether the pod will come back refuses a place that the other pods leave no room for.
    for (const own of pods) this.placed.delete(own);
    const others = [...this.placed.values()];
    nodes = this.bestFirst(workload ? preferredFor(this.state, workload, nodes, others) : nodes, replica);
    const labels = workload?.spec.template.metadata?.labels;
    if (pod)
      this.placed.set(replica, { namespace: this.state.namespace, labels, spec: pod, node: nodes[0]! });
    if (name)
      this.neighbours.set(name, {
        name,
        labels: workload?.spec.template.metadata?.labels,
        nodes: nodes.slice(0, 1),
      });
    const hasNeighbours =
      pod &&
      [...antiAffinityOf(pod), ...affinityOf(pod), ...(pod.topologySpreadConstraints ?? [])].length > 0;
    return { nodes, isFixed: moving.length > 1 || hasNeighbours === true };
  }

  private rulesFor({ moving, staying }: Replica, pod: PodSpec | undefined): Rule[] {
    const { zone, node: name, fromNode } = this.request;
    const place = name
      ? `node ${name}`
      : zone
        ? `any node in zone ${zone}`
        : fromNode
          ? `any node but ${fromNode}`
          : 'any node';
    const classes = [...new Set(moving.map(({ className }) => className))];
    return [
      [`the cluster does not have ${place}`, (node) => isAskedFor(node, this.request)],
      [
        `its pod's nodeName, node selector or affinity does not allow ${place}`,
        (node) => mayRunOn(node, pod),
      ],
      ...staying.map((volume): Rule => [
        `its pod also mounts pvc/${volume.spec.claimRef?.name}, which is not moved and is out of reach of ${place}`,
        (node) => matchesNodeAffinity(node, volume),
      ]),
      ...classes.map((className): Rule => [
        `class ${className}, or its driver, is not on ${place} that the pod can use`,
        (node) => this.topologyOf(className)(node) !== undefined,
      ]),
      [
        'every node that would do is cordoned, tainted or not Ready',
        (node) => isReady(node) && taintsAgainst(node, pod).length === 0,
      ],
    ];
  }

  private isApart(pod: PodSpec | undefined, own: (string | undefined)[]): (node: Node) => boolean {
    const others = [...this.neighbours.values()].filter(({ name }) => !own.includes(name));
    const terms = (pod ? antiAffinityOf(pod) : []).map(({ labelSelector, topologyKey }) => {
      const taken = others
        .filter(({ labels }) => labelSelector && selects(labelSelector, labels))
        .map(({ nodes }) => [...new Set(nodes.map(({ metadata }) => metadata.labels?.[topologyKey]))])
        .flatMap((values) => (values.length === 1 ? (values[0] ?? []) : []));
      return { topologyKey, taken: new Set(taken) };
    });
    return ({ metadata }) =>
      !terms.some(({ topologyKey, taken }) => taken.has(metadata.labels?.[topologyKey] ?? ''));
  }

  /**
   * Sorts the pod's present node first. Any other node gets a point for each of these:
   * - a new volume made for it could also be mounted on the pod's present node
   * - it is in the same topology (such as the zone) as an old volume
   * - it can mount an old volume
   */
  private bestFirst(nodes: Node[], { moving, pods }: Replica): Node[] {
    const present = named(this.state, 'Node', pods[0]?.spec.nodeName);
    const scores = new Map(nodes.map((node) => [node, node === present ? Infinity : 0]));
    for (const { claim, volume, className } of moving) {
      const topology = this.topologyOf(className);
      const sources = new Set(nodesWithData(this.state, claim, volume));
      const near = new Set([...sources].map(topology));
      for (const [node, score] of scores) {
        const traits = [
          present && topology(present) === topology(node),
          near.has(topology(node)),
          sources.has(node),
        ];
        scores.set(node, score + traits.filter(Boolean).length);
      }
    }
    return nodes.toSorted((a, b) => (scores.get(b) ?? 0) - (scores.get(a) ?? 0));
  }
}
