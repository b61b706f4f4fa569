import { EventEmitter } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { setTimeout as pause } from 'node:timers/promises';
import type { KubeObject } from '../model/objects.ts';
import { hasStatus } from './api-error.ts';
import { linesOf } from './lines.ts';

/** The server ends each watch after this long, so one that outlives it has a dead connection. */
const WATCH_SECONDS = 25;
const WATCH_OVERDUE_MS = (WATCH_SECONDS + 5) * 1000;
const RECONNECT_MS = 250;

export interface ListSource<T> {
  list(signal: AbortSignal): Promise<{ items: T[]; resourceVersion: string }>;
  watch(resourceVersion: string, seconds: number, signal: AbortSignal): Promise<IncomingMessage>;
  backoff(error: unknown, attempt: number): Promise<number | undefined>;
}

interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: T;
}

/** The objects of one kind, kept up to date by a watch that outlasts timeouts, resets and 410s. */
export class LiveList<T extends KubeObject> extends EventEmitter<{ change: []; seen: [T] }> {
  /** False until listed, and while out of touch. What is not current is no evidence. */
  current = false;
  /** Set when trying again would not help, such as for a missing permission. */
  failure: unknown;
  private objects = new Map<string, T>();
  private resourceVersion: string | undefined;
  private hasWatched = false;

  constructor(
    private readonly source: ListSource<T>,
    private readonly closed: AbortSignal,
  ) {
    super();
    this.setMaxListeners(0);
    void this.follow();
  }

  get items(): T[] {
    return [...this.objects.values()];
  }

  find(name: string): T | undefined {
    return this.objects.get(name);
  }

  private async follow(): Promise<void> {
    let failures = 0;
    while (!this.closed.aborted) {
      try {
        if (this.resourceVersion === undefined) await this.relist();
        const sawEvents = await this.watch();
        failures = 0;
        if (!sawEvents) await this.rest(RECONNECT_MS);
      } catch (error) {
        this.current = false;
        if (hasStatus(error, 410)) this.resourceVersion = undefined;
        const waitMs = await this.source.backoff(error, failures++).catch(() => undefined);
        // What was allowed before is denied for a moment by an API server that has just restarted.
        if (waitMs === undefined && !this.hasWatched && hasStatus(error, 403, 404)) this.failure = error;
        this.emit('change');
        if (this.failure) return;
        await this.rest(waitMs ?? RECONNECT_MS);
      }
    }
  }

  private async rest(ms: number): Promise<void> {
    await pause(ms, undefined, { signal: this.closed }).catch(() => undefined);
  }

  private async relist(): Promise<void> {
    const { items, resourceVersion } = await this.source.list(this.closed);
    this.objects = new Map(items.map((item) => [item.metadata.name, item]));
    this.resourceVersion = resourceVersion;
    for (const item of items) this.emit('seen', item);
    this.current = true;
    this.emit('change');
  }

  private async watch(): Promise<boolean> {
    const ended = new AbortController();
    const end = (): void => ended.abort();
    const overdue = setTimeout(end, WATCH_OVERDUE_MS);
    this.closed.addEventListener('abort', end);
    let sawEvents = false;
    try {
      this.closed.throwIfAborted();
      const response = await this.source.watch(this.resourceVersion ?? '', WATCH_SECONDS, ended.signal);
      this.hasWatched = true;
      this.current = true;
      this.emit('change');
      for await (const line of linesOf(response)) {
        const { type, object } = JSON.parse(line) as WatchEvent<T>;
        if (type === 'ERROR') {
          this.resourceVersion = undefined;
          this.current = false;
          return sawEvents;
        }
        sawEvents = true;
        this.resourceVersion = object.metadata.resourceVersion;
        if (type !== 'BOOKMARK') this.apply(type, object);
      }
      return sawEvents;
    } finally {
      clearTimeout(overdue);
      this.closed.removeEventListener('abort', end);
    }
  }

  private apply(type: WatchEvent<T>['type'], object: T): void {
    if (type === 'DELETED') this.objects.delete(object.metadata.name);
    else this.objects.set(object.metadata.name, object);
    this.emit('seen', object);
    this.emit('change');
  }
}
