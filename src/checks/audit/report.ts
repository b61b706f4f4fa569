import type { Kind } from '../../model/kinds.ts';
import type { Volume } from '../../model/objects.ts';
import { quantity } from '../../model/quantity.ts';
import { classOfClaim, capacityOf, policyOf } from '../../model/volumes.ts';
import type { AuditFinding, Estate, Holding } from './estate.ts';
import { resolvedPath } from './host-paths.ts';
import { releasedVolumes, sizeOf, unusedClaims } from './idle.ts';
import { auditFindings } from './index.ts';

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
}

export interface AuditReport {
  /** All namespaces if absent. */
  namespace?: string;
  volumes: VolumeRow[];
  findings: AuditFinding[];
  idle: Record<'releasedVolumes' | 'unusedClaims', { count: number; bytes: number }>;
  unreadable: Kind[];
}

export function rowOf(holding: Holding): VolumeRow {
  const { namespace, claim, volume, users, pods } = holding;
  return {
    namespace,
    workloads: users,
    claim: claim.metadata.name,
    volume: claim.spec.volumeName,
    status: claim.metadata.deletionTimestamp ? 'Terminating' : (claim.status?.phase ?? 'Pending'),
    class: classOfClaim(claim) || undefined,
    size: sizeOf(holding),
    accessModes: claim.spec.accessModes ?? [],
    policy: volume && policyOf(volume),
    nodes: [...new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []))],
    hostPath: volume && resolvedPath(volume),
  };
}

function looseRow(volume: Volume): VolumeRow {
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
  return { count: sizes.length, bytes: sizes.reduce((sum, size) => sum + quantity(size), 0) };
}

export function auditReport(estate: Estate): AuditReport {
  return {
    namespace: estate.namespace,
    volumes: [...[...estate.holdings.values()].map(rowOf), ...estate.loose.map(looseRow)],
    findings: auditFindings(estate),
    idle: {
      releasedVolumes: total(releasedVolumes(estate).map(capacityOf)),
      unusedClaims: total(unusedClaims(estate).map(sizeOf)),
    },
    unreadable: estate.unreadable.toSorted(),
  };
}
