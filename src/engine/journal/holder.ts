import { randomUUID } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import * as z from 'zod/mini';
import { FIELD_MANAGER } from '../../kube/client/cluster.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { textAt } from '../../lib/json.ts';

export const HEARTBEAT_MS = 2000;
export const HEARTBEAT_MANAGER = `${FIELD_MANAGER}-heartbeat`;
/** A holder with no heartbeat for this long is assumed dead. */
export const LOCK_MS = 10_000;
/**
 * The assumed maximum clock skew between machines. If the skew is larger, a live run can lose its lock, but the stamps'
 * epoch still stops its writes.
 */
const CLOCK_SKEW_MS = 50_000;

export const holderSchema = z.object({
  token: z.string(),
  user: z.string(),
  host: z.string(),
  pid: z.number(),
  /** Identifies the boot and PID namespace in which `pid` is valid. */
  processTable: z.string(),
});
export type Holder = z.infer<typeof holderSchema>;

function processTable(): string {
  try {
    // Containers can share a host name and not their processes.
    return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}/${readlinkSync('/proc/self/ns/pid')}`;
  } catch {
    return hostname();
  }
}

export function thisProcess(user: string): Holder {
  return { token: randomUUID(), user, host: hostname(), pid: process.pid, processTable: processTable() };
}

function hasExited({ pid, processTable: table }: Holder): boolean {
  if (table !== processTable() || pid <= 0) return false;
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return error instanceof Error && 'code' in error && error.code === 'ESRCH';
  }
}

export function runsHere(holder: Holder): boolean {
  return holder.processTable === processTable() && holder.pid > 0 && !hasExited(holder);
}

/** Whether the holder is known to be dead, with no need to wait for its lock to expire. */
export function isPlainlyDead(holder: Holder, heartbeat: string | undefined): boolean {
  return hasExited(holder) || Date.now() - Date.parse(heartbeat ?? '') > LOCK_MS + CLOCK_SKEW_MS;
}

export function nameHolder({ user, host, pid }: Holder): string {
  return `${user} on ${host} (process ${pid})`;
}

/** When a run last wrote to its journal, by the API server's clock. */
export function lastSignOfLife({ metadata }: KubeObject): number {
  const own = (metadata.managedFields ?? []).filter(
    ({ manager }) => manager === FIELD_MANAGER || manager === HEARTBEAT_MANAGER,
  );
  return Math.max(0, ...own.map((entry) => Date.parse(textAt(entry, ['time']) ?? '') || 0));
}
