import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { setTimeout as pause } from 'node:timers/promises';
import { linesOf } from '../../lib/lines.ts';
import type { KubeObject } from '../objects/types.ts';
import { hasStatus } from './api-error.ts';

/** The server ends each watch after this long, so a watch that lasts longer has a dead connection. */
const WATCH_SECONDS = 25;
const WATCH_OVERDUE_MS = (WATCH_SECONDS + 5) * 1000;
/** A watch that ends at most this much too early still counts as complete. */
const EARLY_MS = 500;
/** The shortest watch that can be asked for. */
const REPLAY_SECONDS = 1;
/** A watch that takes longer than this to open, plus twice the last list's duration, may have a backlog of events. */
const SLOW_OPEN_MS = 1000;
const RECONNECT_MS = 250;
const MAX_RECONNECT_MS = 2000;
const TICK_MS = 1000;
/**
 * A longer gap between two ticks means that this process was suspended. A shorter gap is too brief for a pod to start
 * and disappear unseen.
 */
const SLEEP_MS = 3000;

export interface ListSource<T> {
  list(signal: AbortSignal): Promise<{ items: T[]; resourceVersion: string }>;
  watch(resourceVersion: string, seconds: number, signal: AbortSignal): Promise<IncomingMessage>;
  /** Objects of different namespaces can have one name, so `find` then takes `namespace/name`. */
  spansNamespaces?: boolean;
  backoff(error: unknown, attempt: number): Promise<number | undefined>;
}

type WatchEvent<T> =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T }
  | { type: 'ERROR'; object: { code?: number } };

/** The objects of one kind, kept up to date by a watch that outlasts timeouts, resets and 410s. */
export class Informer<T extends KubeObject> extends EventEmitter<{ change: []; seen: [T] }> {
  /**
   * Identifies an unbroken run of watch events. It changes when events are lost, because an object may then have been
   * created and deleted unseen.
   */
  streak: string = randomUUID();
  /** Set when trying again would not help, such as for a missing permission. */
  failure: unknown;
  private objects = new Map<string, T>();
  private resourceVersion: string | undefined;
  private hasWatched = false;
  private listMs = 0;
  private isListed = false;
  private tickedAt = Date.now();
  /** The last time at which the informer was known to be current. */
  private currentAt = Infinity;
  /** Aborted by `refresh`. */
  private round = new AbortController();

  constructor(
    private readonly source: ListSource<T>,
    private readonly closed: AbortSignal,
  ) {
    super();
    this.setMaxListeners(0);
    const ticker = setInterval(() => this.tick(), TICK_MS).unref();
    void this.follow().finally(() => clearInterval(ticker));
  }

  /** True after a list, until there is a gap between watches. While false, `items` may be stale and prove nothing. */
  get current(): boolean {
    return this.isListed && !this.hasSlept;
  }

  /**
   * Drops the open watch, whose connection may be dead. The informer is current again once it has listed all objects.
   */
  refresh(): void {
    this.round.abort();
    this.markStale();
  }

  private get hasSlept(): boolean {
    return Date.now() - this.tickedAt > SLEEP_MS;
  }

  private tick(): void {
    if (this.hasSlept) this.refresh();
    this.tickedAt = Date.now();
    if (this.isListed) this.currentAt = this.tickedAt;
  }

  get items(): T[] {
    return [...this.objects.values()];
  }

  find(name: string): T | undefined {
    return this.objects.get(name);
  }

  private async follow(): Promise<void> {
    let failures = 0;
    let earlyEnds = 0;
    while (!this.closed.aborted) {
      this.round = new AbortController();
      try {
        if (!this.isListed) await this.catchUp();
        const startedAt = Date.now();
        const ended = await this.watch(WATCH_SECONDS);
        const lastedMs = Date.now() - startedAt;
        failures = 0;
        if (lastedMs > MAX_RECONNECT_MS) earlyEnds = 0;
        if (ended && lastedMs >= WATCH_SECONDS * 1000 - EARLY_MS && lastedMs < WATCH_OVERDUE_MS) continue;
        this.markStale();
        await this.sleep(Math.min(MAX_RECONNECT_MS, RECONNECT_MS * 2 ** earlyEnds++));
      } catch (error) {
        this.isListed = false;
        // A watch that we ended is no lost connection, after which every denial would be tried again for a while.
        if (this.round.signal.aborted || this.closed.aborted) continue;
        if (hasStatus(error, 410)) this.resourceVersion = undefined;
        const waitMs = await this.source.backoff(error, failures++).catch(() => undefined);
        // A restarted API server briefly denies what it allowed before, so only a denial of the first watch is final.
        if (waitMs === undefined && !this.hasWatched && hasStatus(error, 403, 404)) this.failure = error;
        this.emit('change');
        if (this.failure) return;
        await this.sleep(waitMs ?? RECONNECT_MS);
      }
    }
  }

  private async sleep(ms: number): Promise<void> {
    await pause(ms, undefined, { signal: this.closed }).catch(() => undefined);
  }

  private markStale(): void {
    this.isListed = false;
    this.emit('change');
  }

  /**
   * A watch does not mark the end of its backlog, so only a list makes the informer current. The backlog is
   * replayed first, because only it has the last state of a deleted pod, which is the evidence that the pod
   * stopped.
   */
  private async catchUp(): Promise<void> {
    if (this.resourceVersion !== undefined) await this.watch(REPLAY_SECONDS);
    const startedAt = Date.now();
    const { items, resourceVersion } = await this.source.list(this.closed);
    this.round.signal.throwIfAborted();
    this.listMs = Date.now() - startedAt;
    if (this.resourceVersion === undefined && Date.now() - this.currentAt > SLEEP_MS)
      this.streak = randomUUID();
    this.currentAt = Date.now();
    this.objects = new Map(items.map((item) => [this.keyOf(item), item]));
    this.resourceVersion = resourceVersion;
    for (const item of items) this.emit('seen', item);
    this.isListed = true;
    this.emit('change');
  }

  /** True if the watch ran to its end, with no error and no gap before it. */
  private async watch(seconds: number): Promise<boolean> {
    const ended = new AbortController();
    const end = (): void => ended.abort();
    const wasListed = this.isListed;
    const round = this.round.signal;
    const overdue = setTimeout(end, WATCH_OVERDUE_MS);
    const late = setTimeout(() => this.markStale(), SLOW_OPEN_MS + 2 * this.listMs);
    for (const signal of [this.closed, round]) signal.addEventListener('abort', end);
    try {
      this.closed.throwIfAborted();
      round.throwIfAborted();
      const response = await this.source.watch(this.resourceVersion ?? '', seconds, ended.signal);
      clearTimeout(late);
      this.hasWatched = true;
      if (wasListed && !this.isListed) {
        response.destroy();
        return false;
      }
      for await (const line of linesOf(response)) {
        const { type, object } = JSON.parse(line) as WatchEvent<T>;
        if (type === 'ERROR') {
          if (object.code === 410) this.resourceVersion = undefined;
          return false;
        }
        this.resourceVersion = object.metadata.resourceVersion;
        if (type !== 'BOOKMARK') this.apply(type, object);
      }
      return true;
    } finally {
      clearTimeout(overdue);
      clearTimeout(late);
      for (const signal of [this.closed, round]) signal.removeEventListener('abort', end);
    }
  }

  private keyOf({ metadata: { namespace, name } }: T): string {
    return this.source.spansNamespaces ? `${namespace}/${name}` : name;
  }

  private apply(type: WatchEvent<T>['type'], object: T): void {
    if (type === 'DELETED') this.objects.delete(this.keyOf(object));
    else this.objects.set(this.keyOf(object), object);
    this.emit('seen', object);
    this.emit('change');
  }
}
