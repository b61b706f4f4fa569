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

export function isAllReady({ spec: { replicas = 1 }, status }: Workload): boolean {
  return (status?.readyReplicas ?? 0) >= replicas;
}

/** Whether the controller would still replace pods by itself, or forget their older template if it were created again. */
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

/** A placeholder for a claim that may not exist, for code that needs only its name. */
export function claimNamed(name: string, namespace?: string): Claim {
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name, namespace }, spec: {} };
}

/** The pod spec of its template, less any volume with the name of a claim template, since that takes its place. */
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

/** False for a StatefulSet whose only claims on the disks are those of ordinals that it would not run. */
export function mountsDisks(workload: Workload, disks: Disk[], replicas = workload.spec.replicas): boolean {
  const templated = replicaClaims({ ...workload, spec: { ...workload.spec, replicas } } as StatefulSet);
  const names = new Set(disks.flatMap(({ claims }) => claims));
  return [...claimsOf(podSpecOf(workload)), ...templated].some((name) => names.has(name));
}

/** Whether the claim is of a claim template, for an ordinal that the workload would not run. */
export function isOfAbsentReplica(
  workload: Workload,
  claim: string,
  replicas = workload.spec.replicas,
): boolean {
  const scaled = { ...workload, spec: { ...workload.spec, replicas } } as StatefulSet;
  return templateClaims(scaled, [claimNamed(claim)]).length > 0 && !replicaClaims(scaled).includes(claim);
}
