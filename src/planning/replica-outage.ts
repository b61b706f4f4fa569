// Taking one replica of a StatefulSet down while the others go on serving.
import type { Stage } from '../engine/plan/plan.ts';
import { type ClusterState, named } from '../kube/objects/cluster-state.ts';
import { type Ref, ref, targetOf } from '../kube/objects/kinds.ts';
import { PARKING_GATE, isUp, claimsOf } from '../kube/objects/pods.ts';
import type { Disk } from '../kube/objects/release.ts';
import { isStatefulSet, claimTemplatesOf } from '../kube/objects/statefulsets.ts';
import type { PodSpec, Pod, StatefulSet, Workload, ClaimTemplate } from '../kube/objects/types.ts';
import { replicaPods, templateClaims } from '../kube/objects/volumes.ts';
import { isRunning, podSpecOf, claimNamed } from '../kube/objects/workloads.ts';
import { sameJson } from '../lib/json.ts';
import type { StepOf, Step } from '../steps/index.ts';
import { manifestKey, PlanBuilder } from './builder.ts';
import { canSpareReplicas } from './checks/spare-replicas.ts';
import { prepareRecreation } from './claim-templates.ts';

type Create = StepOf<'create'>;
type Awaiting = StepOf<'await-replica'>;

/** What the steps around one replica's outage need to know. */
export interface Outage extends Omit<Awaiting, 'action'> {
  disks: Disk[];
}

/** The steps of one outage that come before and after those that work on the claims. */
export type Around = Record<'stop' | 'beforeSwap' | 'afterSwap' | 'start', Step[]>;

/** The variant under which the plan stores the manifest of a replica's placeholder pod. */
const PLACEHOLDER = 'placeholder';

/** Deletes the StatefulSet that `creation` creates again, and leaves its pods running. */
export function orphaning(workload: Outage['workload'], creation: Create): Step {
  const remark = 'but not its pods or claims';
  return { action: 'delete', object: workload, made: creation.manifest, orphan: true, wait: true, remark };
}

export function removalOfPlaceholder(pod: Outage['pod']): Step {
  const made = manifestKey(pod, PLACEHOLDER);
  return { action: 'delete', object: pod, made, wait: true, remark: '(the placeholder)' };
}

/**
 * The steps that take one replica down and bring it back.
 * With a `creation`, the StatefulSet is deleted for the swap, leaving its pods running. A claim cannot be deleted
 * while a pod names it, and once pod and claim are both gone the StatefulSet would create an empty claim.
 * In case someone recreates the StatefulSet meanwhile, a placeholder pod that never runs occupies the replica's name.
 */
export function stepsAround({ disks, ...awaited }: Outage, creation: Create | undefined): Around {
  const { workload, pod } = awaited;
  const stop: Step[] = [{ action: 'evict', workload, pod, disks }];
  const waiting: Step = { action: 'await-replica', ...awaited };
  // If no claim is deleted, the evicted pod can hold its own name until the end.
  if (!creation)
    return { stop, beforeSwap: [], afterSwap: [], start: [{ action: 'release-pod', pod }, waiting] };
  const manifest = manifestKey(pod, PLACEHOLDER);
  const remark = 'as a placeholder that never runs';
  return {
    stop,
    beforeSwap: [
      orphaning(workload, creation),
      { action: 'release-pod', pod, without: workload },
      { action: 'create', object: pod, manifest, replaces: true, remark },
    ],
    afterSwap: [removalOfPlaceholder(pod), creation],
    start: [waiting],
  };
}

/** It has no label that a Service or the StatefulSet could select, and is admitted wherever a pod of `spec` is. */
export function addPlaceholderPod(
  builder: PlanBuilder,
  { name, namespace }: Ref<'Pod'>,
  spec: PodSpec,
): void {
  const containers = spec.containers.slice(0, 1).map(({ image, resources, securityContext }) => ({
    name: PLACEHOLDER,
    image,
    resources,
    securityContext,
  }));
  const { serviceAccountName, securityContext } = spec;
  const pod: Pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace },
    spec: {
      schedulingGates: [{ name: PARKING_GATE }],
      automountServiceAccountToken: false,
      serviceAccountName,
      securityContext,
      containers,
    },
  };
  builder.manifest(pod, { variant: PLACEHOLDER });
}

/** How many replicas must serve once this one is back. Undefined if that is all of them. */
export function servingAfterOutage(
  state: ClusterState,
  statefulSet: StatefulSet,
  pod: string,
  isAwaited: boolean,
): number | undefined {
  const pods = replicaPods(statefulSet);
  const serving = pods.filter((name) => (name === pod ? isAwaited : isUp(named(state, 'Pod', name)))).length;
  return serving < pods.length ? serving : undefined;
}

interface Replica {
  statefulSet: StatefulSet;
  pod: string;
}

/** The pods of the replicas whose own claims these disks are. None if all replicas share one of the disks. */
export function replicasOwning(statefulSet: StatefulSet, disks: Disk[]): string[] {
  const claims = disks.flatMap((disk) => disk.claims);
  if (claimsOf(podSpecOf(statefulSet)).some((claim) => claims.includes(claim))) return [];
  const ordinals = templateClaims(
    statefulSet,
    claims.map((claim) => claimNamed(claim)),
  ).map(({ ordinal }) => ordinal);
  return replicaPods(statefulSet).filter((name) =>
    ordinals.some((ordinal) => name === `${statefulSet.metadata.name}-${ordinal}`),
  );
}

/** The replica, if the disks are those of one replica alone, and another replica serves and can go on doing so. */
export function onlyReplicaOn(state: ClusterState, stopped: Workload[], disks: Disk[]): Replica | undefined {
  const [statefulSet, ...others] = stopped;
  if (!statefulSet || others.length > 0 || !isStatefulSet(statefulSet) || !isRunning(statefulSet))
    return undefined;
  const [pod, ...more] = replicasOwning(statefulSet, disks);
  const anotherServes = replicaPods(statefulSet).some(
    (name) => name !== pod && isUp(named(state, 'Pod', name)),
  );
  return pod && more.length === 0 && anotherServes ? { statefulSet, pod } : undefined;
}

interface ReplicaOutage extends Replica {
  disks: Disk[];
  /** The volume of each claim, after the operation and after its rollback. */
  claims: Record<'forward' | 'rollback', Awaiting['claims']>;
  /** The replica must become Ready even if it is down now. */
  awaitsReady: boolean;
  /** If given, the StatefulSet is created again with these, even if no claim gets a volume of another name. */
  templates?: ClaimTemplate[];
}

/** Makes the plan's whole downtime one phase, in which only this replica is down. The caller then adds its swap. */
export function addOutageOfReplica(
  builder: PlanBuilder,
  state: ClusterState,
  { statefulSet, pod: name, disks, claims, awaitsReady, templates: asked }: ReplicaOutage,
  onceUnmounted: () => void,
): void {
  builder.findings.push(...canSpareReplicas(state, statefulSet, [name], 'Allow one first:'));
  const pod = ref('Pod', name, state.namespace);
  const templates = asked ?? claimTemplatesOf(statefulSet);
  const keepsClaims = !asked && sameJson(claims.forward, claims.rollback);
  const manifests = keepsClaims ? undefined : prepareRecreation(builder, state, statefulSet, { templates });
  if (manifests) addPlaceholderPod(builder, pod, podSpecOf(statefulSet));
  const isUpNow = isUp(named(state, 'Pod', name));
  const outageWith = (bindings: Awaiting['claims'], awaitReady: boolean): Outage => {
    const { replicas = 1 } = statefulSet.spec;
    const serving = servingAfterOutage(state, statefulSet, name, awaitReady);
    const workload = targetOf<'StatefulSet'>(statefulSet);
    return { workload, replicas, pod, disks, claims: bindings, awaitReady, serving };
  };
  const forth = stepsAround(outageWith(claims.forward, awaitsReady || isUpNow), manifests?.fresh.create);
  const back = stepsAround(outageWith(claims.rollback, isUpNow), manifests?.old.create);
  const unmount: Step = { action: 'await-release', disks };
  const addBoth = (stage: Stage, forward: Step[], rollback: Step[], last = false): void => {
    for (const step of forward) builder.add(stage, step, { last });
    for (const step of rollback) builder.addRollback(stage, step, { since: 'stop' }, { last });
  };
  builder.makeDowntimeOnePhase();
  addBoth('stop', [...forth.stop, unmount], [...back.stop, unmount]);
  addBoth('swap', forth.beforeSwap, back.beforeSwap);
  onceUnmounted();
  addBoth('swap', forth.afterSwap, back.afterSwap, true);
  addBoth('start', forth.start, back.start);
}
