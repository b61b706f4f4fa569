import { all } from '../../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { containersOf, isReady, workloadOf } from '../../../kube/objects/pods.ts';
import type { Container, KubeObject, Pod, PodSpec, StatefulSet } from '../../../kube/objects/types.ts';
import { firstOrdinal, isShared, templateClaims } from '../../../kube/objects/volumes.ts';
import { info, warning, type Finding } from '../../../lib/findings.ts';
import { type Advice, shell } from '../../../lib/shell.ts';
import { retainFirst } from '../../../planning/checks/being-deleted.ts';
import {
  eachClaim,
  podSpecOfUser,
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
} from '../../../workflow/inventory/inventory.ts';
import { statesWithDeletedClaims } from './deleted-claims.ts';

/** The kubelet adds the group in this PV annotation to each pod that mounts the volume. */
const VOLUME_GROUP = 'pv.beta.kubernetes.io/gid';
/**
 * The fsGroup to suggest if the pod's user is unknown. Any value works: the pod's processes are added to that group.
 */
const ANY_GROUP = 1000;

function identityOf(pod: PodSpec, { securityContext }: Container): { isRoot: boolean; user?: number } {
  const user = securityContext?.runAsUser ?? pod.securityContext?.runAsUser;
  const nonRoot = securityContext?.runAsNonRoot ?? pod.securityContext?.runAsNonRoot;
  return { user, isRoot: user === undefined ? !nonRoot : user === 0 };
}

/** A non-root container that writes to the volume, if no fsGroup, other group or root container can give it access. */
function writerWithoutAccess(pod: PodSpec, volumeNames: string[]): Container | undefined {
  const { fsGroup, supplementalGroups = [] } = pod.securityContext ?? {};
  if (fsGroup !== undefined || supplementalGroups.length > 0) return undefined;
  const writers = containersOf(pod).filter(({ volumeMounts }) =>
    volumeMounts?.some(({ name, readOnly }) => !readOnly && volumeNames.includes(name)),
  );
  return writers.some((container) => identityOf(pod, container).isRoot) ? undefined : writers.at(-1);
}

function remedy({ claim, volume }: ClaimUsage, user: KubeObject, group: number): Advice[] {
  if (volume?.spec.hostPath || volume?.spec.nfs || isShared(claim))
    return [
      'fsGroup may do nothing here. Add an init container that runs chown:',
      shell`kubectl edit ${kubectlArgs(user)}`,
    ];
  if (user.kind === 'Pod' || user.kind === 'Job')
    return [
      'Recreate it with securityContext.fsGroup, from:',
      shell`kubectl get ${kubectlArgs(user)} -o yaml`,
    ];
  const securityContext = { fsGroup: group, fsGroupChangePolicy: 'OnRootMismatch' };
  const spec = { template: { spec: { securityContext } } };
  const patch = { spec: user.kind === 'CronJob' ? { jobTemplate: { spec } } : spec };
  return ['This restarts its pods:', shell`kubectl patch ${kubectlArgs(user)} -p ${JSON.stringify(patch)}`];
}

function noFsGroup(usage: ClaimUsage, user: KubeObject, spec: PodSpec, running: Pod | undefined): Finding[] {
  const { claim } = usage;
  const templates = templateClaims(user as StatefulSet, [claim]);
  // Report a StatefulSet once, for its first replica.
  if (templates.some(({ ordinal }) => ordinal !== firstOrdinal(user as StatefulSet))) return [];
  const mounted = (spec.volumes ?? []).filter(
    ({ persistentVolumeClaim: source }) => source?.claimName === claim.metadata.name && !source.readOnly,
  );
  const volumeNames = [...mounted.map(({ name }) => name), ...templates.map(({ template }) => template)];
  const writer = writerWithoutAccess(spec, volumeNames);
  if (!writer) return [];
  const { user: id } = identityOf(spec, writer);
  const message = `It runs as ${id ? `user ${id}` : 'non-root'} with no fsGroup, so it may be unable to write to ${kindName(claim)}, or to a new or restored volume.`;
  const protect = retainFirst(usage.state, all(usage.state, 'PersistentVolumeClaim'));
  const fix = [...protect, ...remedy(usage, user, id ?? ANY_GROUP)];
  const finding = running && isReady(running) ? info : warning;
  return [finding('no-fs-group', kindName(user), message, fix)];
}

/** Pods that may be unable to write to their own volume. */
export function checkFileOwnership(storage: Inventory): NamespacedFinding[] {
  const stateOf = statesWithDeletedClaims(storage);
  return eachClaim(storage, (own) => {
    const usage = { ...own, state: stateOf(own) };
    const { volume, workloads, pods } = usage;
    if (volume?.metadata.annotations?.[VOLUME_GROUP]) return [];
    const podOf = new Map(pods.map((pod) => [kindName(workloadOf(pod) ?? pod), pod]));
    return [
      ...workloads.flatMap((workload) => {
        // An admission webhook may give a pod the fsGroup that its template lacks.
        const pod = podOf.get(kindName(workload));
        const isGranted = pod?.spec.securityContext?.fsGroup !== undefined;
        return isGranted ? [] : noFsGroup(usage, workload, podSpecOfUser(workload), pod);
      }),
      ...pods.filter((pod) => !workloadOf(pod)).flatMap((pod) => noFsGroup(usage, pod, pod.spec, pod)),
    ];
  });
}
