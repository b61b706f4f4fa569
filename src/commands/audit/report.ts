import type { Kind } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { capacityOf, classOfClaim, policyOf } from '../../kube/objects/volumes.ts';
import { sum } from '../../lib/lists.ts';
import {
  sharedWith,
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
} from '../../workflow/inventory/inventory.ts';
import { resolvedPath } from './checks/host-paths.ts';
import { releasedVolumes, sizeOf, unusedClaims } from './checks/idle.ts';
import { auditFindings } from './checks/index.ts';

/** A claim with its volume, or either alone. What is absent, or cannot be read, is left out. */
export interface VolumeRow {
  namespace?: string;
  workloads: string[];
  claim?: string;
  volume?: string;
  status: string;
  class?: string;
  size: string;
  accessModes: string[];
  policy?: string;
  nodes: string[];
  hostPath?: string;
  sharedWith?: string[];
}

export interface AuditReport {
  /** All namespaces if absent. */
  namespace?: string;
  volumes: VolumeRow[];
  findings: NamespacedFinding[];
  idle: Record<'releasedVolumes' | 'unusedClaims', { count: number; bytes: number }>;
  unreadable: Kind[];
}

export function rowOf(usage: ClaimUsage): VolumeRow {
  const { namespace, claim, volume, users, pods } = usage;
  return {
    namespace,
    workloads: users,
    claim: claim.metadata.name,
    volume: claim.spec.volumeName,
    status: claim.metadata.deletionTimestamp ? 'Terminating' : (claim.status?.phase ?? 'Pending'),
    class: classOfClaim(claim) || undefined,
    size: sizeOf(usage),
    accessModes: claim.spec.accessModes ?? [],
    policy: volume && policyOf(volume),
    nodes: [...new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []))],
    hostPath: volume && resolvedPath(volume),
    sharedWith: sharedWith(usage),
  };
}

function unboundRow(volume: Volume): VolumeRow {
  return {
    namespace: volume.spec.claimRef?.namespace,
    workloads: [],
    volume: volume.metadata.name,
    status: volume.status?.phase ?? 'Pending',
    class: volume.spec.storageClassName || undefined,
    size: capacityOf(volume),
    accessModes: volume.spec.accessModes ?? [],
    policy: policyOf(volume),
    nodes: [],
    hostPath: resolvedPath(volume),
  };
}

function total(sizes: string[]): { count: number; bytes: number } {
  return { count: sizes.length, bytes: sum(sizes.map((size) => quantity(size))) };
}

export function auditReport(storage: Inventory): AuditReport {
  return {
    namespace: storage.namespace || undefined,
    volumes: [...[...storage.usages.values()].map(rowOf), ...storage.unboundVolumes.map(unboundRow)],
    findings: auditFindings(storage),
    idle: {
      releasedVolumes: total(releasedVolumes(storage).map(capacityOf)),
      unusedClaims: total(unusedClaims(storage).map(sizeOf)),
    },
    unreadable: storage.unreadable.toSorted(),
  };
}
