import { listAt, textAt, valueAt } from '../../lib/json.ts';
import type { Volume } from './types.ts';
import { mayBeFolder, PROVISIONED_BY } from './volumes.ts';

/** A volume counts as nearly full once it uses this percentage of its space or inodes. */
export const NEARLY_FULL_PERCENT = 90;
/** A file system may be a little larger than its volume says, since drivers round up. */
const ROUNDING = 1.1;
/** A file system keeps up to this share of its disk for itself. */
const OVERHEAD = 0.1;

/** What a kubelet reports of the file system on a mounted claim. */
export interface VolumeStats {
  capacityBytes: number;
  usedBytes: number;
  availableBytes: number;
  inodes?: number;
  inodesUsed?: number;
}

/** What the kubelets of some nodes have reported. */
export interface ReportedStats {
  /** By `namespace/name`. */
  claims: Map<string, VolumeStats>;
  /** The nodes that we may not ask, and those that gave no answer. */
  unread: Map<string, 'forbidden' | 'no-answer'>;
  /** GKE Autopilot forbids the question, whatever a role allows. */
  isDeniedToAll?: boolean;
}

function amountAt(volume: unknown, field: string): number | undefined {
  const value = valueAt(volume, [field]);
  return typeof value === 'number' && value >= 0 ? value : undefined;
}

/** The claims' entries in a kubelet's `/stats/summary`. A raw block device has a capacity and nothing else. */
export function statsInSummary(summary: unknown): [claim: string, VolumeStats][] {
  return listAt(summary, ['pods'])
    .flatMap((pod) => listAt(pod, ['volume']))
    .flatMap((volume): [string, VolumeStats][] => {
      const namespace = textAt(volume, ['pvcRef', 'namespace']);
      const name = textAt(volume, ['pvcRef', 'name']);
      const capacityBytes = amountAt(volume, 'capacityBytes');
      const usedBytes = amountAt(volume, 'usedBytes');
      const availableBytes = amountAt(volume, 'availableBytes');
      const inodes = amountAt(volume, 'inodes');
      const inodesUsed = amountAt(volume, 'inodesUsed');
      if (!name || !capacityBytes || usedBytes === undefined || !(usedBytes || availableBytes)) return [];
      const space = { capacityBytes, usedBytes, availableBytes: availableBytes ?? capacityBytes - usedBytes };
      return [[`${namespace}/${name}`, inodes ? { ...space, inodes, inodesUsed } : space]];
    });
}

/** As `df` counts: rounded up, and without the space that is reserved for root. */
export function usedPercent({ usedBytes, availableBytes }: VolumeStats): number {
  return Math.ceil((100 * usedBytes) / (usedBytes + availableBytes));
}

export function inodesPercent({ inodes, inodesUsed }: VolumeStats): number | undefined {
  return inodes && inodesUsed !== undefined ? Math.ceil((100 * inodesUsed) / inodes) : undefined;
}

/** Whether the figures are those of a whole file system, such as a node's or a share, in which the volume is a folder. */
export function isOfWholeFileSystem(
  { capacityBytes }: VolumeStats,
  volumeBytes: number,
  volume: Volume | undefined,
): boolean {
  if (capacityBytes > ROUNDING * volumeBytes) return true;
  if (!volume || !mayBeFolder(volume)) return false;
  // Such a provisioner makes a folder whatever size is asked for, so the two may be alike by chance.
  const makesFolders = /local-path|nfs-(subdir|client)/.test(
    volume.metadata.annotations?.[PROVISIONED_BY] ?? '',
  );
  return makesFolders || capacityBytes < (1 - OVERHEAD) * volumeBytes;
}
