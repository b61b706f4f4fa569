import { setAt } from '../../lib/json.ts';
import { OUR_PREFIX } from './metadata.ts';
import { claimsOf, isParked } from './pods.ts';
import type { Disk } from './release.ts';
import type { Claim, KubeObject, PodSpec, StatefulSet, Workload } from './types.ts';
import { replicaClaims, templateClaims } from './volumes.ts';

/** Annotation with the replica count to restore, written in the same patch that scales the workload to 0. */
export const STOPPED = `${OUR_PREFIX}stopped-replicas`;

export function isWorkload(object: { kind: string }): object is Workload {
  return object.kind === 'Deployment' || object.kind === 'StatefulSet';
}

export function isRunning(workload: Workload | undefined): boolean {
  return workload !== undefined && workload.spec.replicas !== 0 && !isParked(workload.spec.template.spec);
}

/** How many of its replicas are Ready, if that is some but not all. */
export function servingOf(workload: Workload): number | undefined {
  return isAllReady(workload) ? undefined : workload.status?.readyReplicas || undefined;
}

export function isAllReady({ spec: { replicas = 1 }, status }: Workload): boolean {
  return (status?.readyReplicas ?? 0) >= replicas;
}

/**
 * Whether a rolling update is under way. The controller would then replace pods by itself, and recreating the
 * StatefulSet would lose the older pod template.
 */
export function isRollingOut({ spec, status }: StatefulSet): boolean {
  return spec.updateStrategy?.type !== 'OnDelete' && (status?.updatedReplicas ?? 0) < (status?.replicas ?? 0);
}

export function stoppedReplicas({ metadata }: KubeObject): number | undefined {
  const text = metadata.annotations?.[STOPPED] ?? '';
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

export function recordStopped(workload: KubeObject, replicas: number | undefined): void {
  setAt(workload, ['metadata', 'annotations', STOPPED], replicas?.toString());
}

/** A stub of a claim that may not exist, for code that needs only its name. */
export function claimNamed(name: string, namespace?: string): Claim {
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name, namespace }, spec: {} };
}

/**
 * The workload's pod spec, without any volume that has the name of a claim template. Kubernetes replaces such a volume
 * with the template's claim.
 */
export function podSpecOf({
  spec,
}: {
  spec: Pick<StatefulSet['spec'], 'template' | 'volumeClaimTemplates'>;
}): PodSpec {
  const pod = spec.template.spec;
  const templates = spec.volumeClaimTemplates?.map(({ metadata }) => metadata?.name);
  return templates ? { ...pod, volumes: pod.volumes?.filter(({ name }) => !templates.includes(name)) } : pod;
}

/** The claims, among these, that the pod template mounts by name, in the order of its volumes. */
export function claimsMountedBy(workload: Workload, claims: Claim[]): Claim[] {
  const names = claimsOf(podSpecOf(workload));
  return names.flatMap((name) => claims.find(({ metadata }) => metadata.name === name) ?? []);
}

/** Whether the workload uses the claim, by name or through a claim template at any ordinal. */
export function usesClaim(workload: Workload, name: string): boolean {
  return (
    claimsOf(podSpecOf(workload)).includes(name) ||
    templateClaims(workload as StatefulSet, [claimNamed(name)]).length > 0
  );
}

/**
 * Whether the workload's pods mount any of the disks at this replica count. Claims of scaled-down ordinals do not
 * count.
 */
export function mountsDisks(workload: Workload, disks: Disk[], replicas = workload.spec.replicas): boolean {
  const templated = replicaClaims({ ...workload, spec: { ...workload.spec, replicas } } as StatefulSet);
  const names = new Set(disks.flatMap(({ claims }) => claims));
  return [...claimsOf(podSpecOf(workload)), ...templated].some((name) => names.has(name));
}

/** Whether the claim comes from a claim template, for an ordinal that does not run at this replica count. */
export function isOfAbsentReplica(
  workload: Workload,
  claim: string,
  replicas = workload.spec.replicas,
): boolean {
  const scaled = { ...workload, spec: { ...workload.spec, replicas } } as StatefulSet;
  return templateClaims(scaled, [claimNamed(claim)]).length > 0 && !replicaClaims(scaled).includes(claim);
}
