// Pods that serve today, and whose successors would not become Ready, or would never be created.
import { deletionCommand } from '../../../engine/plan/deletion-command.ts';
import { whyNotReady } from '../../../kube/client/diagnosis.ts';
import { type ClusterState, all, named } from '../../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { isReady, containersOf, isUp, claimsOfPod } from '../../../kube/objects/pods.ts';
import { isUnschedulable } from '../../../kube/objects/scheduler.ts';
import { isStatefulSet } from '../../../kube/objects/statefulsets.ts';
import type { Pod, Workload, Claim } from '../../../kube/objects/types.ts';
import { isShared } from '../../../kube/objects/volumes.ts';
import { podSpecOf } from '../../../kube/objects/workloads.ts';
import { type Finding, error } from '../../../lib/findings.ts';
import { sameJson } from '../../../lib/json.ts';
import { shell } from '../../../lib/shell.ts';
import { retainFirst, claimsBeingDeleted } from '../being-deleted.ts';
import { type Restarted, type NewPod, startsInOrder } from './restarts.ts';

const REVISION = 'deployment.kubernetes.io/revision';
/** A container that waits for one of these reasons has not been tried yet. */
const NOT_TRIED = ['ContainerCreating', 'PodInitializing'];

/** Whether a container of the pod has been tried, and the pod is not Ready. */
function isFailing(pod: Pod): boolean {
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const wasTried = [...initContainerStatuses, ...containerStatuses].some(
    ({ state }) => !NOT_TRIED.includes(state?.waiting?.reason ?? ''),
  );
  return wasTried && !isReady(pod) && !pod.metadata.deletionTimestamp;
}

function claimsOfLivePod(state: ClusterState, pod: Pod): (Claim | undefined)[] {
  return claimsOfPod(pod).map((name) => named(state, 'PersistentVolumeClaim', name));
}

function lacksOnlyNode(state: ClusterState, pod: Pod): boolean {
  return (
    isUnschedulable(pod) && claimsOfLivePod(state, pod).every((claim) => claim?.status?.phase === 'Bound')
  );
}

/** Whether the pod may be held up only by the older pods, which a stop takes away. */
function mayWaitForOlderPods(state: ClusterState, pod: Pod, older: Pod[]): boolean {
  if (!pod.spec.nodeName) return lacksOnlyNode(state, pod);
  const held = new Set(older.flatMap((one) => claimsOfPod(one)));
  const wantsHeldVolume = claimsOfLivePod(state, pod).some(
    (claim) => claim && held.has(claim.metadata.name) && !isShared(claim),
  );
  return wantsHeldVolume && !isFailing(pod);
}

/** The pods that have the workload's latest template. */
function latestPods(state: ClusterState, workload: Workload, pods: Pod[]): Pod[] {
  if (isStatefulSet(workload))
    return pods.filter(
      ({ metadata }) => metadata.labels?.['controller-revision-hash'] === workload.status?.updateRevision,
    );
  const latest = all(state, 'ReplicaSet').find(
    ({ metadata }) =>
      metadata.ownerReferences?.some(({ uid }) => uid === workload.metadata.uid) &&
      metadata.annotations?.[REVISION] === workload.metadata.annotations?.[REVISION],
  );
  return pods.filter(({ metadata }) =>
    metadata.ownerReferences?.some(({ uid }) => uid === latest?.metadata.uid),
  );
}

function runsTheSame(a: Workload, b: Workload): boolean {
  const programs = (one: Workload): unknown =>
    containersOf(podSpecOf(one)).map(({ image, command, args }) => [image, command, args]);
  return sameJson(programs(a), programs(b));
}

/**
 * Only pods of an older template serve, and after a stop every pod has the latest. A partition does not prevent that: at
 * 0 replicas, a StatefulSet takes its rollout to be complete.
 */
export function rolloutIsStuck(
  state: ClusterState,
  { stopped, started, oldPods, phase }: Restarted,
): Finding[] {
  const latest = latestPods(state, stopped, oldPods);
  const older = oldPods.filter((pod) => !latest.includes(pod));
  const failing = latest.find(
    (pod) => !pod.metadata.deletionTimestamp && !mayWaitForOlderPods(state, pod, older),
  );
  if (!failing || latest.some(isUp) || phase !== undefined || !runsTheSame(stopped, started)) return [];
  const message = `Only pods of an older template are Ready. After a stop all pods have the latest, on which ${kindName(failing)} is not Ready: ${whyNotReady(failing)}.`;
  // A StatefulSet does not replace a pod that never became Ready, even once its template has been put back.
  const fix = [
    ...retainFirst(state, claimsBeingDeleted(state, stopped)),
    'Let the rollout finish. Or, if the latest template is broken, undo it:',
    shell`kubectl rollout undo ${kubectlArgs(stopped)}`,
    ...(isStatefulSet(stopped) ? [deletionCommand(failing, '--wait=false')] : []),
    shell`kubectl rollout status ${kubectlArgs(stopped)}`,
  ];
  return [error('rollout-stuck', kindName(stopped), message, fix)];
}

/** With OrderedReady, a replica that is not Ready keeps all after it from being created. */
export function unreadyInFront(
  state: ClusterState,
  { started, newPods }: Restarted,
  isMended: (pod: NewPod) => boolean,
): Finding[] {
  if (!startsInOrder(started)) return [];
  // Whether a replica that only lacks a node will find one is judged apart.
  const index = newPods.findIndex(
    (pod) => pod.before && !isUp(pod.before) && !isMended(pod) && !lacksOnlyNode(state, pod.before),
  );
  const sick = newPods[index]?.before;
  const behind = newPods
    .slice(index + 1)
    .flatMap(({ before }) => (before && isUp(before) ? before.metadata.name : []));
  if (!sick || behind.length === 0) return [];
  const message = `It is not Ready: ${whyNotReady(sick)}. After a stop, ${kindName(started)} would wait for it, and not start ${behind.join(', ')}.`;
  return [
    error('replica-down', kindName(sick), message, [
      'Mend that replica first:',
      shell`kubectl describe ${kubectlArgs(sick)}`,
    ]),
  ];
}
