import { randomUUID } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import * as z from 'zod/mini';

export const HEARTBEAT_MS = 2000;
/** A holder that is silent for this long is taken for dead. */
export const LOCK_MS = 10_000;
/** How far apart two machines' clocks are assumed to be at most. If they are further, the epoch still fences. */
const CLOCK_SKEW_MS = 50_000;

export const holderSchema = z.object({
  token: z.string(),
  user: z.string(),
  host: z.string(),
  pid: z.number(),
  /** Where `pid` has meaning. */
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

/** Whether we can tell without waiting out its lease. */
export function isPlainlyDead(holder: Holder, heartbeat: string | undefined): boolean {
  return hasExited(holder) || Date.now() - Date.parse(heartbeat ?? '') > LOCK_MS + CLOCK_SKEW_MS;
}

export function nameHolder({ user, host, pid }: Holder): string {
  return `${user} on ${host} (process ${pid})`;
}
