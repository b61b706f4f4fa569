import { setTimeout as sleep } from 'node:timers/promises';
import { linesOf } from '../../../src/lib/lines.ts';
import type { Api, ObjectOf, Query } from './client.ts';

export interface Change<T> {
  /** `LISTED` holds every object, and replaces all that was known. */
  type: 'LISTED' | 'ADDED' | 'MODIFIED' | 'DELETED';
  objects: T[];
}

const RECONNECT_MS = 250;

async function* listThenWatch<K extends string>(
  api: Api,
  kind: K,
  query: Query,
  signal?: AbortSignal,
): AsyncGenerator<Change<ObjectOf<K>>> {
  type List = { apiVersion: string; metadata: { resourceVersion: string }; items: ObjectOf<K>[] };
  const { apiVersion, metadata, items } = await api.request<List>('GET', api.path(kind), { query, signal });
  yield { type: 'LISTED', objects: items.map((item) => ({ ...item, kind, apiVersion })) };
  let { resourceVersion } = metadata;
  for (;;) {
    const watch = { ...query, watch: 'true', resourceVersion };
    for await (const line of linesOf(await api.open('GET', api.path(kind), { query: watch, signal }))) {
      const event = JSON.parse(line) as { type: Change<never>['type'] | 'ERROR'; object: ObjectOf<K> };
      if (event.type === 'ERROR') return;
      resourceVersion = event.object.metadata.resourceVersion ?? resourceVersion;
      yield { type: event.type, objects: [event.object] };
    }
  }
}

/** Every change to the objects of a kind until `signal` aborts, across restarts of the API server. */
export async function* follow<K extends string>(
  api: Api,
  kind: K,
  query: Query = {},
  signal?: AbortSignal,
): AsyncGenerator<Change<ObjectOf<K>>> {
  while (!signal?.aborted) {
    try {
      yield* listThenWatch(api, kind, query, signal);
    } catch (error) {
      const { status, code } = error as { status?: number; code?: string };
      const willNotPass = status === 400 || (status === undefined && code === undefined);
      if (willNotPass) throw error;
    }
    await sleep(RECONNECT_MS);
  }
}
