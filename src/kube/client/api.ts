import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import type { WebSocket } from 'ws';
import { Failure } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { parseJson } from '../../lib/json.ts';
import type { Transport } from '../connection/transport.ts';
import { ApiError, hasStatus, isOverQuota } from './api-error.ts';

const FIRST_CONTACT_TIMEOUT_MS = 7000;
const REQUEST_TIMEOUT_MS = 30_000;
/** How long a write in flight may take after an abort, so that we learn whether it was applied. */
const STOP_GRACE_MS = 2000;
/** An API server that has just restarted denies requests until it has loaded its RBAC rules. */
const WARM_UP_MS = 30_000;
const LATE_TIMER_MS = 3000;
const FIRST_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 2000;
const TRANSIENT = [408, 429, 500, 502, 503, 504];

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | string[] | number | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** An HTTP status that is normally retried, but is a final answer to this request. Example: 429 for an eviction. */
  finalStatus?: number;
}

export interface RetryPolicy {
  /** How long to keep retrying after a transient error. */
  retryForMs: number;
  /** Once aborted, nothing more is sent, and its reason is thrown. */
  signal?: AbortSignal;
  /** Awaited before each attempt at a write, retries included. */
  beforeWrite?: () => Promise<void>;
  onRetry?: (cause: string) => void;
}

type Send<T> = (signal: AbortSignal) => Promise<T>;

export interface ApiOptions {
  requestTimeoutMs?: number;
  log?: (line: string) => void;
}

/** A dry run stores nothing, and nor does a review, which asks who the user is or what they may do. */
function stores({ method, path, query }: ApiRequest): boolean {
  return method !== 'GET' && !query?.dryRun && !/^\/apis\/auth(entication|orization)\.k8s\.io\//.test(path);
}

function pathOf({ path, query = {} }: ApiRequest): string {
  const pairs = Object.entries(query).flatMap(([key, values = []]) =>
    [values].flat().map((value): [string, string] => [key, String(value)]),
  );
  return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs).toString()}` : path;
}

async function errorOf(response: IncomingMessage, { method, path, body }: ApiRequest): Promise<ApiError> {
  const error = new ApiError(response.statusCode ?? 0, await readBody(response), `${method} ${path}`, body);
  return Object.assign(error, { retryAfterMs: Number(response.headers['retry-after'] ?? 0) * 1000 || 0 });
}

/** JSON over the transport, with timeouts and retries. Repeating a write is safe since each has a precondition. */
export class Api {
  private hasConnected = false;
  private lastDisconnect = -Infinity;
  /** The writes that were sent and not rejected. One that got no answer counts, since it may have been applied. */
  writes = 0;

  constructor(
    private readonly transport: Transport,
    private readonly options: ApiOptions,
  ) {}

  async json<T>(request: ApiRequest, policy: RetryPolicy): Promise<T> {
    const answer = parseJson(await this.text(request, policy));
    if (answer === undefined) {
      throw new Failure(`${this.transport.server} does not answer as a Kubernetes API server does.`, [
        shell`kubectl cluster-info --context ${this.transport.context}`,
      ]);
    }
    return answer as T;
  }

  text(request: ApiRequest, policy: RetryPolicy): Promise<string> {
    return this.retrying(request, policy, async (signal) => readBody(await this.stream(request, signal)));
  }

  /** Resolves to the open socket, which is paused. */
  webSocket(request: ApiRequest, protocol: string, policy: RetryPolicy): Promise<WebSocket> {
    return this.retrying(request, policy, async (signal) => {
      const startedAt = Date.now();
      const answer = await this.transport.upgrade({ path: pathOf(request), protocol, signal });
      const status = 'socket' in answer ? 101 : answer.refusal.statusCode;
      this.options.log?.(`${request.method} ${request.path} ${status} in ${Date.now() - startedAt} ms`);
      if ('socket' in answer) return answer.socket;
      throw await errorOf(answer.refusal, request);
    });
  }

  private async retrying<T>(request: ApiRequest, policy: RetryPolicy, send: Send<T>): Promise<T> {
    const { retryForMs, signal, beforeWrite, onRetry } = policy;
    let giveUpAt = Date.now() + retryForMs;
    for (let attempt = 0; ; attempt++) {
      signal?.throwIfAborted();
      if (request.method !== 'GET') await beforeWrite?.();
      const overdueAt = Date.now() + this.limitMs + LATE_TIMER_MS;
      try {
        return await this.attempt(request, signal, send);
      } catch (error) {
        signal?.throwIfAborted();
        // A request can overrun its timeout only if this process was suspended. That is not the server's fault, so
        // restart the retry period.
        if (Date.now() > overdueAt) giveUpAt = Date.now() + retryForMs;
        if (request.finalStatus && hasStatus(error, request.finalStatus)) throw error;
        // A JSON patch that fails its test gets a 422, so a 409 is only a race inside the server and can be retried.
        const isRace = hasStatus(error, 409) && Array.isArray(request.body);
        const waitMs = isRace ? FIRST_BACKOFF_MS : await this.backoff(error, attempt);
        if (waitMs === undefined || Date.now() + waitMs > giveUpAt) throw this.explain(error);
        onRetry?.(this.explain(error).message);
        await pause(waitMs, undefined, { signal }).catch(() => undefined);
      }
    }
  }

  /** Sends the request once, with no retry, and returns the response while it is still open. */
  async stream(request: ApiRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const { method, body, contentType, accept } = request;
    const path = pathOf(request);
    const headers = {
      Accept: accept ?? 'application/json',
      ...(request.query?.limit !== undefined && { 'Accept-Encoding': 'gzip' }),
      ...(body !== undefined && { 'Content-Type': contentType ?? 'application/json' }),
    };
    const startedAt = Date.now();
    if (stores(request)) this.writes++;
    const response = await this.transport.send({ method, path, headers, body: JSON.stringify(body), signal });
    const status = response.statusCode ?? 0;
    if (stores(request) && status >= 400 && status < 500) this.writes--;
    this.options.log?.(`${method} ${path} ${status} in ${Date.now() - startedAt} ms`);
    if (status !== 401) this.hasConnected = true;
    if (status >= 200 && status < 300) return response;
    throw await errorOf(response, request);
  }

  private get limitMs(): number {
    return (
      this.options.requestTimeoutMs || (this.hasConnected ? REQUEST_TIMEOUT_MS : FIRST_CONTACT_TIMEOUT_MS)
    );
  }

  private async attempt<T>(request: ApiRequest, stop: AbortSignal | undefined, send: Send<T>): Promise<T> {
    const abort = new AbortController();
    const abortIn = (ms: number): NodeJS.Timeout =>
      setTimeout(() => abort.abort(new Error(`no answer within ${ms / 1000}s`)), ms);
    const timers = [abortIn(this.limitMs)];
    const onStop = (): void => void timers.push(abortIn(request.method === 'GET' ? 0 : STOP_GRACE_MS));
    stop?.addEventListener('abort', onStop);
    try {
      return await send(abort.signal);
    } catch (error) {
      throw abort.signal.aborted ? abort.signal.reason : error;
    } finally {
      timers.forEach(clearTimeout);
      stop?.removeEventListener('abort', onStop);
    }
  }

  /** How long to wait before trying again; undefined if that would not help. */
  async backoff(error: unknown, attempt: number): Promise<number | undefined> {
    const backoffMs = Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** attempt);
    if (hasStatus(error, 401)) {
      const renewed = await this.transport.renewCredentials();
      return this.hasConnected || (renewed && attempt === 0) ? backoffMs : undefined;
    }
    if (hasStatus(error, 403))
      return Date.now() - this.lastDisconnect < WARM_UP_MS && !isOverQuota(error) ? backoffMs : undefined;
    if (hasStatus(error, ...TRANSIENT)) {
      return Math.max(backoffMs, 'retryAfterMs' in error ? Number(error.retryAfterMs) : 0);
    }
    if (error instanceof Failure) return undefined;
    const code = error instanceof Error && 'code' in error ? error.code : undefined;
    // A quick restart of the API server shows only as reset connections.
    if (this.hasConnected) this.lastDisconnect = Date.now();
    return this.hasConnected || (code === 'ECONNRESET' && attempt < 3) ? backoffMs : undefined;
  }

  private explain(error: unknown): Failure {
    const { server, context } = this.transport;
    if (hasStatus(error, 401)) {
      return new Failure(`${server} rejected the credentials of context ${context}; they may have expired.`, [
        'Log in again, or pick another context with --context.',
      ]);
    }
    if (error instanceof Failure) return error;
    const cause = error instanceof AggregateError ? (error.errors[0] as unknown) : error;
    const why = cause instanceof Error ? cause.message : String(cause);
    return new Failure(`Cannot reach ${server} (context ${context}): ${why}.`, [
      'Check the network or VPN, or pick another context with --context.',
    ]);
  }
}

async function readBody(response: IncomingMessage): Promise<string> {
  const body = await buffer(response);
  return (response.headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body).toString();
}
