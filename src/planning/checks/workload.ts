import { isAttachable, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { referencesOf } from '../../kube/objects/pod-references.ts';
import { containersOf, isParked } from '../../kube/objects/pods.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, Deployment, PodSpec, Volume, Workload } from '../../kube/objects/types.ts';
import { capacityOf, scalingDeletesClaims } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { claimsBeingDeleted, isBeingDeleted, retainFirst } from './being-deleted.ts';

const LARGE_VOLUME_BYTES = quantity('100Gi');

export function workloadCanBeStopped(state: ClusterState, workload: Workload, volumes: Volume[]): Finding[] {
  const findings: Finding[] = [];
  const pod = workload.spec.template.spec;
  if (workload.metadata.deletionTimestamp) {
    const fix = shell`kubectl storage retain ${kubectlArgs(workload)}`;
    findings.push(error('being-deleted', kindName(workload), 'It is being deleted.', fix));
  }
  if (isParked(pod)) {
    const fix = shell`kubectl storage status ${kubectlArgs(workload)}`;
    findings.push(error('parked', kindName(workload), 'An earlier migration has parked it.', fix));
  }
  const unattached = volumes.find((volume) => !isAttachable(state, volume));
  if (pod.terminationGracePeriodSeconds === 0 && unattached) {
    const message = `With terminationGracePeriodSeconds: 0 its pod is deleted before its containers have stopped, and ${kindName(unattached)} has no attachment to show when it is unmounted.`;
    const patch = '{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":30}}}}';
    findings.push(
      error('no-grace-period', kindName(workload), message, [
        ...retainFirst(state, claimsBeingDeleted(state, workload)),
        shell`kubectl patch ${kubectlArgs(workload)} -p ${patch}`,
      ]),
    );
  }
  return findings;
}

export function finishRolloutFirst(workload: Workload): Advice[] {
  return ['Finish or undo the rollout first:', shell`kubectl rollout status ${kubectlArgs(workload)}`];
}

export function rolloutState(state: ClusterState, deployment: Deployment): Finding[] {
  const { spec, status } = deployment;
  if (spec.paused) {
    const message =
      'Its rollouts are paused. Its replacement starts from the template as it is now, with any change that is held back.';
    const fix = ['Check that you want that template:', shell`kubectl get ${kubectlArgs(deployment)} -o yaml`];
    return [warning('rollout-paused', kindName(deployment), message, fix)];
  }
  if ((status?.replicas ?? 0) <= (status?.updatedReplicas ?? 0)) return [];
  const message =
    'A rollout is half done. Old and new pods are all stopped, and its replacement starts from the new template.';
  const fix = [
    ...retainFirst(state, claimsBeingDeleted(state, deployment)),
    'If the new pods are failing, undo the rollout first:',
    shell`kubectl rollout undo ${kubectlArgs(deployment)}`,
  ];
  return [warning('rollout-unfinished', kindName(deployment), message, fix)];
}

/** A tag such as 1.27 moves with each patch release. Only a digest, full version, date or commit counts as fixed. */
function isMutable(image: string): boolean {
  return !image.includes('@') && !/:[^/]*(\d+\.\d+\.\d+|\d{8}|[0-9a-f]{12})[^/]*$/.test(image);
}

/** Reports the side effects of starting `pod` in place of `stopped`. */
export function restartEffects(object: string, pod: PodSpec, volumes: Volume[], stopped = pod): Finding[] {
  const findings: Finding[] = [];
  const scratch = (stopped.volumes ?? [])
    .filter(({ emptyDir, ephemeral }) => emptyDir ?? ephemeral)
    .map(({ name }) => name);
  if (scratch.length > 0) {
    const message = `The restart drops what is in ${scratch.join(', ')} (emptyDir or ephemeral).`;
    findings.push(warning('scratch-volumes', object, message, 'Copy out what you need first.'));
  }
  const large = volumes.find((volume) => quantity(capacityOf(volume)) >= LARGE_VOLUME_BYTES);
  const { fsGroup, fsGroupChangePolicy } = pod.securityContext ?? {};
  if (large && fsGroup !== undefined && fsGroupChangePolicy !== 'OnRootMismatch') {
    const message = `With fsGroup, the node may change the owner of every file on ${capacityOf(large)} before the pod starts, which can take long.`;
    const fix = 'Set fsGroupChangePolicy: OnRootMismatch, or raise --timeout.';
    findings.push(warning('fs-group-slow', object, message, fix));
  }
  const mutable = [...new Set(containersOf(pod).map(({ image }) => image ?? ''))].filter(isMutable);
  if (mutable.length > 0)
    findings.push(
      info('mutable-image', '', `The tag of ${mutable.join(', ')} can move: this restart may upgrade it.`),
    );
  if (!pod.containers.some(({ readinessProbe, startupProbe }) => readinessProbe ?? startupProbe)) {
    findings.push(
      info('no-probe', '', 'With no readiness probe, Ready proves little: check the application.'),
    );
  }
  return findings;
}

/**
 * Checks that the objects that the pod needs exist. Without them the pod would never start, and the application would
 * stay down. `judgedElsewhere` lists the objects to skip, such as `pvc/data`.
 */
export function referencesExist(state: ClusterState, pod: PodSpec, judgedElsewhere: string[]): Finding[] {
  return referencesOf(pod).flatMap(({ kind, name, optional }) => {
    const object = kindName({ kind, name });
    if (optional || named(state, kind, name) || state.unreadable.includes(kind)) return [];
    if (judgedElsewhere.includes(object)) return [];
    const message = 'The new pod needs it, and it does not exist.';
    return [error('reference-missing', object, message, 'Create it first.')];
  });
}

export function howToScaleDown(workload: Workload, claim?: Claim): Advice[] {
  return [
    ...(scalingDeletesClaims(workload) || (claim && isBeingDeleted(claim))
      ? [shell`kubectl storage retain ${kubectlArgs(workload)}`]
      : []),
    shell`kubectl scale ${kubectlArgs(workload)} --replicas=0`,
  ];
}
