import { setAt } from '../../plumbing/json.ts';
import { OUR_PREFIX } from './metadata.ts';
import { claimsOf, isParked } from './pods.ts';
import type { Disk } from './release.ts';
import type { Claim, KubeObject, StatefulSet, Workload } from './types.ts';
import { replicaClaims, templateClaims } from './volumes.ts';

/** On a workload that we have scaled to 0, written in the same patch: the replicas that it is to get back. */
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

export function stoppedReplicas({ metadata }: KubeObject): number | undefined {
  const text = metadata.annotations?.[STOPPED] ?? '';
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

export function recordStopped(workload: KubeObject, replicas: number | undefined): void {
  setAt(workload, ['metadata', 'annotations', STOPPED], replicas?.toString());
}

/** Stands for a claim that may not exist, where only its name matters. */
export function claimNamed(name: string, namespace?: string): Claim {
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name, namespace }, spec: {} };
}

/** By name, or through a claim template at any ordinal. */
export function usesClaim(workload: Workload, name: string): boolean {
  return (
    claimsOf(workload.spec.template.spec).includes(name) ||
    templateClaims(workload as StatefulSet, [claimNamed(name)]).length > 0
  );
}

/** False for a StatefulSet whose only claims on the disks are those of ordinals that it would not run. */
export function mountsDisks(workload: Workload, disks: Disk[], replicas = workload.spec.replicas): boolean {
  const templated = replicaClaims({ ...workload, spec: { ...workload.spec, replicas } } as StatefulSet);
  const names = new Set(disks.flatMap(({ claims }) => claims));
  return [...claimsOf(workload.spec.template.spec), ...templated].some((name) => names.has(name));
}
