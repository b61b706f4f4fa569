import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../../src/kube/objects/types.ts';
import type { World } from '../world.ts';
import { ApiError } from './client.ts';
import { keyOf, type Mirror } from './mirror.ts';

/** Repeats `attempt` until it succeeds, as a controller does when the API server is away or objects. */
export async function persist<T>(world: World, attempt: () => Promise<T>): Promise<T> {
  for (let delay = 20; ; delay = Math.min(delay * 2, 2000)) {
    try {
      return await attempt();
    } catch (error) {
      const wasStale = error instanceof ApiError && [404, 409].includes(error.status);
      const line = `${new Date().toISOString()} ${String(error)}\n`;
      if (!wasStale) appendFileSync(join(world.layout.logs, 'simulation.log'), line);
      await sleep(delay);
    }
  }
}

/**
 * Runs `sync` on the newest state of each object that changes, never twice at once for one object.
 * Returns the function that asks for another run.
 */
export function reconcile<T extends KubeObject>(
  world: World,
  mirror: Mirror<T>,
  sync: (object: T) => Promise<void>,
): (name?: string, namespace?: string) => void {
  const running = new Set<string>();
  const due = new Set<string>();
  const drain = async (key: string) => {
    running.add(key);
    while (due.delete(key)) {
      await persist(world, async () => {
        const object = mirror.get(key);
        if (object) await sync(object);
      });
    }
    running.delete(key);
  };
  const enqueue = (name?: string, namespace?: string) => {
    const key = keyOf({ name, namespace });
    due.add(key);
    if (!running.has(key)) void drain(key);
  };
  mirror.subscribe(({ metadata }) => enqueue(metadata.name, metadata.namespace));
  return enqueue;
}
