import { definitionToStart } from '../../../engine/plan/objects.ts';
import { type Starting, startingSteps } from '../../../engine/plan/outcome.ts';
import type { Plan, PlannedStep } from '../../../engine/plan/plan.ts';
import { type ClusterState, named, all } from '../../../kube/objects/cluster-state.ts';
import { sameRef } from '../../../kube/objects/kinds.ts';
import { isUp, claimsOf, belongsTo } from '../../../kube/objects/pods.ts';
import type { SchedulingPod } from '../../../kube/objects/scheduler.ts';
import { isStatefulSet, podSpecOfReplica, replicaLabels } from '../../../kube/objects/statefulsets.ts';
import type { Pod, Workload, PodSpec } from '../../../kube/objects/types.ts';
import { firstOrdinal } from '../../../kube/objects/volumes.ts';
import { podSpecOf } from '../../../kube/objects/workloads.ts';
import { sameJson } from '../../../lib/json.ts';

/** The steps that are to run, with the manifests that they create. */
export interface Outages {
  plan: Plan;
  steps: PlannedStep[];
  rollingBack: boolean;
}

/** A pod that the steps will start. */
export interface NewPod extends SchedulingPod {
  /** Absent for a Deployment's pod. */
  name?: string;
  /** By claim, the volume that the pod will mount, as far as that is known. It may be a placeholder. */
  volumes: Map<string, string | undefined>;
  /** The pod whose place it takes. */
  before?: Pod;
}

/** A workload, or one replica of it, that the steps take down and start again. */
export interface Restarted {
  /** What is stopped. In a migration, that is another workload than the one that starts. */
  stopped: Workload;
  /** The definition from which the new pods are made. */
  started: Workload;
  /** The pods that are taken down. */
  oldPods: Pod[];
  newPods: NewPod[];
  /** How many of the new pods must run, so that no fewer serve than now. */
  needed: number;
  phase?: number;
}

/** Admission gives a pod its priority, and may give it tolerations, such as for a GPU. An old pod shows what it adds. */
function asAdmitted(spec: PodSpec, stopped: Workload, old: Pod | undefined): PodSpec {
  const asked = podSpecOf(stopped).tolerations ?? [];
  const added = old?.spec.tolerations?.filter((one) => !asked.some((own) => sameJson(own, one))) ?? [];
  return { ...spec, priority: old?.spec.priority, tolerations: [...(spec.tolerations ?? []), ...added] };
}

function newPodsOf(
  state: ClusterState,
  step: Starting,
  { stopped, started, oldPods }: Pick<Restarted, 'stopped' | 'started' | 'oldPods'>,
): NewPod[] {
  const { name: workload, namespace = state.namespace } = step.workload;
  const isSet = isStatefulSet(started);
  const serving = oldPods.filter(isUp);
  return Array.from({ length: step.replicas }).flatMap((_, index): NewPod | [] => {
    const ordinal = isSet ? firstOrdinal(started) + index : index;
    const name = isSet ? `${workload}-${ordinal}` : undefined;
    if (step.action === 'await-replica' && name !== step.pod.name) return [];
    const before = oldPods.find(({ metadata }) => metadata.name === name) ?? serving[index];
    const spec = asAdmitted(podSpecOfReplica(started, ordinal), stopped, before ?? oldPods[0]);
    const volumeOf = (claim: string): string | undefined =>
      step.claims[claim] ?? named(state, 'PersistentVolumeClaim', claim)?.spec.volumeName;
    const volumes = new Map(claimsOf(spec).map((claim) => [claim, volumeOf(claim)]));
    return {
      name,
      namespace,
      labels: { ...started.spec.template.metadata?.labels, ...(name && replicaLabels(name, ordinal)) },
      spec,
      volumes,
      before,
    };
  });
}

/** What the steps take down while it serves. Whatever is down already can only gain from them. */
export function restartsIn(state: ClusterState, { plan, steps }: Outages): Restarted[] {
  return startingSteps(steps).flatMap((step) => {
    const liveOf = ({ kind, name }: Starting['workload']): Workload | undefined => named(state, kind, name);
    const old = (step.action === 'start' && step.replaces) || step.workload;
    const isTakenDown = steps.some((one) =>
      step.action === 'start'
        ? one.action === 'stop' && sameRef(one.workload, old)
        : one.action === 'evict' && sameRef(one.pod, step.pod),
    );
    const started = definitionToStart(step.workload, liveOf(step.workload), steps, plan.objects) as
      Workload | undefined;
    const stopped = liveOf(old) ?? started;
    if (!isTakenDown || !started || !stopped) return [];
    const oldPods = all(state, 'Pod').filter((pod) =>
      step.action === 'start' ? belongsTo(pod, old) : pod.metadata.name === step.pod.name,
    );
    const newPods = newPodsOf(state, step, { stopped, started, oldPods });
    const needed = Math.min(oldPods.filter(isUp).length, newPods.length);
    return needed > 0 ? { stopped, started, oldPods, newPods, needed, phase: step.phase } : [];
  });
}

/** Whether a replica is created only once all before it are Ready. */
export function startsInOrder(workload: Workload): boolean {
  return isStatefulSet(workload) && workload.spec.podManagementPolicy !== 'Parallel';
}
