import { all, named, workloadsUsing, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { controllerOf, cronJobOf, jobOf } from '../../kube/objects/jobs.ts';
import { kindName, kubectlArgs, refOf } from '../../kube/objects/kinds.ts';
import { belongsTo, claimsOfPod, isReady, mayHoldVolumes } from '../../kube/objects/pods.ts';
import type { Claim, KubeObject, Pod } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { shell, mentioning, type Advice } from '../../lib/shell.ts';
import { retainFirst } from './being-deleted.ts';
import { operatorOwnsPod } from './operators.ts';

export function podsNaming(state: ClusterState, claim: Claim): Pod[] {
  return all(state, 'Pod').filter((pod) => claimsOfPod(pod).includes(claim.metadata.name));
}

function isOf(pod: Pod, workloads: KubeObject[]): boolean {
  return workloads.some((workload) => belongsTo(pod, refOf(workload)));
}

function howToStop(user: KubeObject): Advice {
  if (user.kind === 'Job') return shell`kubectl wait --for=condition=Complete ${kubectlArgs(user)}`;
  const controller = user.kind === 'Pod' ? controllerOf(user) : undefined;
  if (controller && !['ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job'].includes(controller.kind))
    return `Stop it through ${kindName(controller)}, which would start it again if it were deleted.`;
  if (user.kind === 'Pod') return shell`kubectl delete ${kubectlArgs(user)}`;
  return `Take the claim out of ${kindName(user)}, or delete it.`;
}

interface Change {
  /** The volume must be unmounted, so other users are an error even for a shared claim. */
  needsRelease?: boolean;
  /** A claim of this name still exists after the operation. */
  keepsName?: boolean;
}

/** Reports the claim's users other than the workloads that the plan stops. `cron-jobs.ts` judges CronJobs and their Jobs. */
export function otherUsers(
  state: ClusterState,
  claim: Claim,
  stopped: KubeObject[],
  { needsRelease = true, keepsName = true }: Change = {},
): Finding[] {
  const workloads = workloadsUsing(state, claim).filter((workload) => !stopped.includes(workload));
  const pods = podsNaming(state, claim).filter(
    (pod) =>
      mayHoldVolumes(pod) &&
      !isOf(pod, [...stopped, ...workloads]) &&
      !cronJobOf(jobOf(pod, all(state, 'Job'))),
  );
  return [...workloads, ...pods].flatMap((user) => {
    if (isShared(claim) && !needsRelease)
      return info('claim-shared', kindName(claim), `${kindName(user)} uses it too, and goes on doing so.`);
    if (user.kind === 'CronJob') return [];
    const operated = operatorOwnsPod(user, claim);
    if (operated) return operated;
    const harmIfShared = keepsName ? 'would keep its volume from being released' : 'would lose it';
    const harm = isShared(claim) ? harmIfShared : 'could write beside the new pod';
    const fix = [...retainFirst(state, [claim]), howToStop(user)];
    return error('claim-in-use', kindName(claim), `${kindName(user)} uses it too, and ${harm}.`, fix);
  });
}

export function podNodesReady(state: ClusterState, claim: Claim): Finding[] {
  return podsNaming(state, claim).flatMap((pod) => {
    const node = named(state, 'Node', pod.spec.nodeName);
    if (!node || isReady(node) || !mayHoldVolumes(pod)) return [];
    const message = `It is not Ready, so it cannot report that ${kindName(pod)} has stopped, and nothing will be started until it does.`;
    const fix = mentioning`Bring it back; or power it off, and pass --confirm-stopped ${node.metadata.name}.`;
    return [warning('node-not-ready', kindName(node), message, fix)];
  });
}
