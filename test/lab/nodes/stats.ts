import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { quantity } from '../../../src/kube/objects/quantity.ts';
import type { Pod } from '../../../src/kube/objects/types.ts';
import { traitsOf } from '../driver/classes.ts';
import type { Machine } from './machine.ts';
import type { Mount } from './mounts.ts';

/** As ext4 has by default. */
const BYTES_PER_INODE = 16_384;
/** The share on which the volumes of a class with a `pathPattern` are folders. */
const SHARE_BYTES = quantity('1Ti');

/** A file may go at any moment, and so may the whole disk. */
async function usageOf(folder: string): Promise<{ usedBytes: number; inodesUsed: number }> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const total = { usedBytes: 0, inodesUsed: entries.length };
  for (const entry of entries) {
    const path = join(folder, entry.name);
    const inner = entry.isDirectory() ? await usageOf(path) : undefined;
    total.usedBytes += inner?.usedBytes ?? 512 * ((await lstat(path).catch(() => undefined))?.blocks ?? 0);
    total.inodesUsed += inner?.inodesUsed ?? 0;
  }
  return total;
}

async function statsOf(
  { world }: Machine,
  pod: Pod,
  { volume, folder, names, claim }: Mount,
): Promise<object[]> {
  if (volume.spec.hostPath) return [];
  const { namespace } = pod.metadata;
  const size = world.claims.get(claim, namespace)?.status?.capacity?.storage;
  const capacityBytes = traitsOf(volume).pathPattern ? SHARE_BYTES : quantity(size);
  const entry = { name: names[0], pvcRef: { name: claim, namespace }, capacityBytes };
  if (volume.spec.volumeMode === 'Block') return [entry];
  const [used, inodes] = [await usageOf(folder), Math.floor(capacityBytes / BYTES_PER_INODE)];
  const availableBytes = Math.max(0, capacityBytes - used.usedBytes);
  return [{ ...entry, ...used, availableBytes, inodes, inodesFree: Math.max(0, inodes - used.inodesUsed) }];
}

/** The part of a kubelet's `/stats/summary` that is about volumes. A real one is up to a minute old. */
export async function summaryOf(machine: Machine): Promise<object> {
  const pods = [...machine.mounts].map(async ([mount, pod]) => {
    const { name, namespace, uid } = pod.metadata;
    return { podRef: { name, namespace, uid }, volume: await statsOf(machine, pod, mount) };
  });
  return { node: { nodeName: machine.name }, pods: await Promise.all(pods) };
}
