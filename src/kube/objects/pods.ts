import type { Claim, Container, Job, KubeObject, Node, Pod, PodSpec, PodVolume } from './types.ts';

/** The scheduling gate of a parked Deployment: even if someone scales it up, its pods are never scheduled. */
export const PARKING_GATE = 'kubectl-storage.io/parked';

/** While an evicted pod has this finalizer its name stays taken, so its StatefulSet starts no replacement. */
export const HOLD_FINALIZER = 'kubectl-storage.io/hold';

export function isHeld({ metadata }: Pick<KubeObject, 'metadata'>): boolean {
  return metadata.finalizers?.includes(HOLD_FINALIZER) ?? false;
}

/** Whether the pod is Ready and is not being deleted. */
export function isUp(pod: Pod | undefined): boolean {
  return pod !== undefined && isReady(pod) && !pod.metadata.deletionTimestamp;
}

export function claimsOf(spec: PodSpec | undefined): string[] {
  return [...new Set(spec?.volumes?.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []))];
}

/** The claim that a pod's volume names, or that Kubernetes makes for it if it is a generic ephemeral volume. */
export function claimOfVolume(pod: string, volume: PodVolume): string | undefined {
  return volume.ephemeral ? `${pod}-${volume.name}` : volume.persistentVolumeClaim?.claimName;
}

/** The claims through which the pod can write. */
export function claimsOfPod({ metadata, spec }: Pod, volumes = spec.volumes ?? []): string[] {
  return [...new Set(volumes.flatMap((volume) => claimOfVolume(metadata.name, volume) ?? []))];
}

export function containersOf(spec: PodSpec): Container[] {
  return [...(spec.initContainers ?? []), ...(spec.containers ?? [])];
}

export function isParked(spec: PodSpec): boolean {
  return spec.schedulingGates?.some(({ name }) => name === PARKING_GATE) ?? false;
}

export function isFinished(pod: Pod): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

/** Whether the container statuses show that nothing in the pod runs. The pod's phase alone does not prove that. */
export function hasStopped(pod: Pod): boolean {
  const {
    initContainerStatuses = [],
    containerStatuses = [],
    ephemeralContainerStatuses = [],
  } = pod.status ?? {};
  const states = [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses].map(
    ({ state }) => state,
  );
  if (isFinished(pod)) return !states.some((state) => state?.running);
  // Containers that have all exited are restarted, unless the pod is being deleted.
  return (
    pod.metadata.deletionTimestamp !== undefined &&
    containerStatuses.length > 0 &&
    states.every((state) => state?.terminated)
  );
}

/** Whether the pod has its volumes mounted, or may be about to. */
export function mayHoldVolumes(pod: Pod): boolean {
  if (isParked(pod.spec)) return false;
  return !isFinished(pod) || !hasStopped(pod);
}

/** The kubelet reports that a deleted pod has ended, unmounts its volumes, and only then sets its grace period to 0. */
export function isBeingTornDown({ metadata }: Pod): boolean {
  return (metadata.deletionGracePeriodSeconds ?? 0) > 0;
}

/** The kubelet mounts only the volumes that one of the pod's containers uses. */
export function hasMounted(pod: Pod, claim: string): boolean {
  const used = containersOf(pod.spec).flatMap(({ volumeMounts = [], volumeDevices = [] }) =>
    [...volumeMounts, ...volumeDevices].map(({ name }) => name),
  );
  const volumes = (pod.spec.volumes ?? []).filter(({ name }) => used.includes(name));
  return mayHoldVolumes(pod) && claimsOfPod(pod, volumes).includes(claim);
}

/** Whether a condition of any of these types is True. */
export function hasCondition(object: Pod | Node | Job, ...types: string[]): boolean {
  return (
    object.status?.conditions?.some(({ type, status }) => types.includes(type) && status === 'True') ?? false
  );
}

export function isReady(object: Pod | Node): boolean {
  return hasCondition(object, 'Ready');
}

/** The Deployment or StatefulSet that a pod belongs to, else its direct controller. */
export function workloadOf(pod: Pod): { kind: string; name: string } | undefined {
  const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
  const hash = pod.metadata.labels?.['pod-template-hash'];
  if (owner?.kind === 'ReplicaSet' && hash && owner.name.endsWith(`-${hash}`)) {
    return { kind: 'Deployment', name: owner.name.slice(0, -hash.length - 1) };
  }
  return owner && { kind: owner.kind, name: owner.name };
}

export function belongsTo(pod: Pod, workload: { kind: string; name: string }): boolean {
  const owner = workloadOf(pod);
  return owner?.kind === workload.kind && owner.name === workload.name;
}

/** The pod's volumes that name this claim. */
export function volumesNaming(spec: PodSpec, claim: Claim): PodVolume[] {
  return (spec.volumes ?? []).filter(
    (volume) => volume.persistentVolumeClaim?.claimName === claim.metadata.name,
  );
}

/** Whether the pod mounts one of these claims in a way that lets it write. */
export function writesTo(pod: Pod, claims: string[]): boolean {
  const writable = containersOf(pod.spec).flatMap(({ volumeMounts = [], volumeDevices = [] }) =>
    [...volumeMounts.filter(({ readOnly }) => !readOnly), ...volumeDevices].map(({ name }) => name),
  );
  const volumes = (pod.spec.volumes ?? []).filter(
    ({ name, persistentVolumeClaim }) => writable.includes(name) && !persistentVolumeClaim?.readOnly,
  );
  return claimsOfPod(pod, volumes).some((claim) => claims.includes(claim));
}
