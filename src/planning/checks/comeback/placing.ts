import { volumeAsReplaced } from '../../../engine/plan/objects.ts';
import { type ClusterState, all, named } from '../../../kube/objects/cluster-state.ts';
import { kindName } from '../../../kube/objects/kinds.ts';
import { isReady, claimsOfPod, claimsOf } from '../../../kube/objects/pods.ts';
import {
  type PlacedPod,
  placedPods,
  affinityOf,
  antiAffinityOf,
  reachesOtherNamespaces,
  rulesAmongPods,
  resourcesAskedBy,
  type Rule,
  isUnschedulable,
} from '../../../kube/objects/scheduler.ts';
import { mayRunOn, taintsAgainst } from '../../../kube/objects/scheduling.ts';
import { matchesNodeAffinity } from '../../../kube/objects/selectors.ts';
import type { Node, Pod, Claim } from '../../../kube/objects/types.ts';
import { usageOfPods } from '../../../kube/objects/usage.ts';
import { classOfClaim, SELECTED_NODE } from '../../../kube/objects/volumes.ts';
import { type Finding, error } from '../../../lib/findings.ts';
import { shell } from '../../../lib/shell.ts';
import { manifestKey } from '../../builder.ts';
import { topologyOf } from '../../topology.ts';
import { placeholder } from '../../../storage/placeholders.ts';
import { wasMadeByUs } from '../../../storage/stamp.ts';
import { type NewPod, type Outages, type Restarted, startsInOrder } from './restarts.ts';

/** The rule that left a pod no node, and the nodes that were left before it. */
interface Obstacle {
  rule: Rule;
  nodes: Node[];
}

/** Tries to put the pods that a plan starts on today's nodes, as the scheduler would. */
export class Placing {
  /** Set once an answer would need the pods of other namespaces. */
  dependsOnOtherNamespaces = false;
  private readonly nodes: Node[];
  private readonly placed: Map<object, PlacedPod>;
  /** The pods that wait for a node now. */
  private readonly waiting: Pod[];
  /** By node, a waiting pod that would get its place there during the outage. */
  private readonly intruders = new Map<Node, Pod>();

  constructor(
    private readonly state: ClusterState,
    private readonly outages: Outages,
  ) {
    this.nodes = all(state, 'Node');
    const pods = [...all(state, 'Pod'), ...(state.otherPods ?? [])];
    // The copy pods end before the application starts.
    const lasting = pods.filter((pod) => !wasMadeByUs(pod));
    this.waiting = lasting.filter(isUnschedulable);
    this.placed = placedPods(lasting, this.nodes);
  }

  /** The nodes that could have the pod if there were no other pods. */
  candidatesFor(pod: NewPod): Node[] {
    return this.ownRules(pod).reduce((nodes, rule) => nodes.filter((node) => rule.allows(node)), this.nodes);
  }

  /** Takes the workloads of one outage down and starts them again. Returns a finding for each that falls short. */
  restart(outage: Restarted[]): Finding[] {
    this.takeDown(outage.flatMap(({ oldPods }) => oldPods));
    const obstacles = new Map<NewPod, Obstacle>();
    // One pod may need another to be there first, so all are tried again for as long as any finds a place.
    for (let before = -1; before !== this.placed.size;) {
      before = this.placed.size;
      for (const restarted of outage) this.placeAll(restarted, obstacles);
    }
    return outage.flatMap((restarted) => this.shortfallOf(restarted, obstacles));
  }

  /** A pod that only these pods keep off a node gets that node as soon as they have gone. */
  private takeDown(pods: Pod[]): void {
    const keptOut = this.waiting.filter(
      (pod) => !pods.includes(pod) && !this.placed.has(pod) && this.nodeForWaiting(pod) === undefined,
    );
    for (const pod of pods) this.placed.delete(pod);
    for (const pod of keptOut) {
      const node = this.nodeForWaiting(pod);
      if (!node) continue;
      this.placed.set(pod, { ...this.asNewPod(pod), node });
      this.intruders.set(node, pod);
    }
  }

  private asNewPod({ metadata: { namespace = '', labels }, spec }: Pod): NewPod {
    const claims = namespace === this.state.namespace ? claimsOf(spec) : [];
    const volumeOf = (claim: string): string | undefined =>
      named(this.state, 'PersistentVolumeClaim', claim)?.spec.volumeName;
    return { namespace, labels, spec, volumes: new Map(claims.map((claim) => [claim, volumeOf(claim)])) };
  }

  private nodeForWaiting(waiting: Pod): Node | undefined {
    const rules = this.rulesFor(this.asNewPod(waiting));
    return this.nodes.find((node) => rules.every((rule) => rule.allows(node)));
  }

  private rulesFor(pod: NewPod): Rule[] {
    const seesAllPods = this.state.otherPods !== undefined;
    return [
      ...this.ownRules(pod),
      ...rulesAmongPods(pod, this.nodes, [...this.placed.values()], seesAllPods),
    ];
  }

  private placeAll({ started, newPods }: Restarted, obstacles: Map<NewPod, Obstacle>): void {
    const waiting = newPods.filter((pod) => !this.placed.has(pod));
    for (const pod of waiting) {
      const obstacle = this.place(pod);
      if (!obstacle) continue;
      obstacles.set(pod, obstacle);
      if (startsInOrder(started)) return;
    }
  }

  /** Returns why the pod has no node, if it has none. */
  private place(pod: NewPod): Obstacle | undefined {
    const terms = [...affinityOf(pod.spec), ...antiAffinityOf(pod.spec)];
    this.dependsOnOtherNamespaces ||= terms.some(reachesOtherNamespaces);
    let nodes = this.nodes;
    for (const rule of this.rulesFor(pod)) {
      const allowed = nodes.filter(
        (node) => rule.allows(node) || (rule.isAboutRoom && this.fitsAsBefore(pod, node)),
      );
      if (allowed.length === 0) return { rule, nodes };
      nodes = allowed;
    }
    const node = nodes.find(({ metadata }) => metadata.name === pod.before?.spec.nodeName) ?? nodes[0]!;
    this.dependsOnOtherNamespaces ||= resourcesAskedBy(pod.spec).length > 0 && !this.fitsAsBefore(pod, node);
    this.placed.set(pod, { ...pod, node });
    return undefined;
  }

  private fitsAsBefore({ spec, before }: NewPod, node: Node): boolean {
    if (before?.spec.nodeName !== node.metadata.name || this.intruders.has(node)) return false;
    const wanted = usageOfPods([spec]);
    const had = usageOfPods([before.spec]);
    return resourcesAskedBy(spec).every((name) => wanted(`requests.${name}`) <= had(`requests.${name}`));
  }

  private ownRules({ spec, volumes }: NewPod): Rule[] {
    return [
      {
        obstacle: "is ruled out by the pod's nodeName, node selector or affinity",
        allows: (node) => mayRunOn(node, spec),
      },
      ...[...volumes].map(([claim, volume]) => ({
        obstacle: `cannot mount pvc/${claim}`,
        allows: this.reachOf(volume),
      })),
      {
        obstacle: 'is cordoned, tainted or not Ready',
        allows: (node) => isReady(node) && taintsAgainst(node, spec).length === 0,
      },
    ];
  }

  /** A volume that is yet to be provisioned will be made for the node that its temporary claim names, or that its first pod gets. */
  private reachOf(name: string | undefined): (node: Node) => boolean {
    const { state } = this;
    const { plan, steps } = this.outages;
    const volume = volumeAsReplaced(name, steps, plan.objects) ?? named(state, 'PersistentVolume', name);
    if (volume) return (node) => matchesNodeAffinity(node, volume);
    const temporary = steps.flatMap((step) => {
      if (step.action === 'copy-by-snapshot') return step.volume === name ? step.to : [];
      return step.action === 'adopt-volume' && placeholder('NEW-VOLUME', step.number) === name
        ? step.claim
        : [];
    })[0];
    const claim = temporary && (plan.objects[manifestKey(temporary)] as Claim | undefined);
    const className = claim && classOfClaim(claim);
    if (!className || !named(state, 'StorageClass', className)) return () => true;
    const selected = named(state, 'Node', claim.metadata.annotations?.[SELECTED_NODE]);
    const firstUser = Object.values(plan.objects).find(
      (one): one is Pod => one.kind === 'Pod' && claimsOfPod(one as Pod).includes(claim.metadata.name),
    );
    const origins = selected ? [selected] : this.nodes.filter((node) => mayRunOn(node, firstUser?.spec));
    const topology = topologyOf(state, className, selected !== undefined);
    const places = new Set<string | undefined>(origins.flatMap((node) => topology(node) ?? []));
    return (node) => places.size === 0 || places.has(topology(node));
  }

  private shortfallOf({ started, newPods, needed }: Restarted, obstacles: Map<NewPod, Obstacle>): Finding[] {
    const running = newPods.filter((pod) => this.placed.has(pod)).length;
    const stuck = newPods.find((pod) => !this.placed.has(pod));
    if (running >= needed || !stuck) return [];
    // The first pod that has no node is always tried.
    const { rule, nodes } = obstacles.get(stuck)!;
    const rest = needed > 1 ? ` Only ${running} of the ${needed} replicas that serve now would run.` : '';
    const taken = [...this.intruders]
      .map(
        ([node, pod]) =>
          ` ${kindName(pod)} in ${pod.metadata.namespace} is Pending, and would get its place on ${kindName(node)} during the outage.`,
      )
      .join('');
    const message = `No node could run ${stuck.name ? `pod/${stuck.name}` : 'its pod'} afterwards: ${nameNodes(nodes)} ${rule.obstacle}.${taken}${rest}`;
    const see = shell`kubectl describe nodes`;
    const finding = rule.isAboutRoom
      ? error('node-full', kindName(started), message, [
          'Make room there or add a node, or choose another place. To see what is there:',
          see,
        ])
      : error('cannot-schedule', kindName(started), message, [
          'Change that first, or choose another place for the volume. To see the nodes:',
          see,
        ]);
    return [finding];
  }
}

function nameNodes(nodes: Node[]): string {
  return nodes.length === 1
    ? `${kindName(nodes[0]!)}, the only one left,`
    : `each of the ${nodes.length} nodes that are left`;
}
