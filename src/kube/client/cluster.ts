import { setMaxListeners } from 'node:events';
import { linesOf } from '../../lib/lines.ts';
import type { Transport } from '../connection/transport.ts';
import { KINDS, refOf, type Kind, type Ref } from '../objects/kinds.ts';
import type { KubeObject, ObjectsByKind, OwnerReference, Pod } from '../objects/types.ts';
import { ignoreStatus } from './api-error.ts';
import { Api, type ApiOptions, type ApiRequest, type RetryPolicy } from './api.ts';
import { Informer, type ListSource } from './informer.ts';
import { Paths } from './paths.ts';
import { EXEC_PROTOCOL, PodStream } from './pod-stream.ts';

/** Flux takes over, then removes, the fields of any manager whose name starts with `kubectl`. */
export const FIELD_MANAGER = 'storage-plugin';
const READING_PATIENCE_MS = 10_000;
const PAGE_SIZE = 500;
const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

export interface ListOptions {
  /** All namespaces if absent. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
}

export interface JsonPatchOperation {
  op: 'test' | 'add';
  path: string;
  value: unknown;
}

interface Page<T> {
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

interface SharedInformer {
  informer: unknown;
  stop: AbortController;
  /** The `watchesUntil` of each client that has asked for it. */
  users: Set<AbortSignal>;
}

interface Policy extends RetryPolicy {
  /** Aborted when this client no longer needs its informers. If absent, the informers run until `close`. */
  watchesUntil?: AbortSignal;
}

interface Shared {
  transport: Transport;
  namespace: string;
  api: Api;
  paths: Paths;
  informers: Map<string, SharedInformer>;
  closed: AbortController;
}

/** The methods that change no object. */
export type ClusterReader = Pick<
  Cluster,
  'get' | 'getOwner' | 'list' | 'informer' | 'logTail' | 'followLog' | 'exec'
>;

/** The Kubernetes client. Objects stay plain JSON, so that unknown fields pass through. */
export class Cluster {
  private constructor(
    private readonly shared: Shared,
    private readonly policy: Policy,
  ) {}

  static over(transport: Transport, options: ApiOptions = {}): Cluster {
    const api = new Api(transport, options);
    const closed = new AbortController();
    setMaxListeners(0, closed.signal);
    const policy = { retryForMs: READING_PATIENCE_MS, signal: closed.signal };
    const paths = new Paths((path) => api.json({ method: 'GET', path }, policy));
    const { namespace } = transport;
    return new Cluster({ transport, namespace, api, paths, informers: new Map(), closed }, policy);
  }

  get context(): string {
    return this.shared.transport.context;
  }

  get server(): string {
    return this.shared.transport.server;
  }

  get namespace(): string {
    return this.shared.namespace;
  }

  /** Whether anything may have been changed over this connection. */
  get hasWritten(): boolean {
    return this.shared.api.writes > 0;
  }

  /** The same connection, as if `-n` had named this namespace. */
  in(namespace: string): Cluster {
    return new Cluster({ ...this.shared, namespace }, this.policy);
  }

  /** The same connection and watches, with another policy. */
  with(policy: Partial<Policy>): Cluster {
    return new Cluster(this.shared, { ...this.policy, ...policy });
  }

  /** The same client, which also calls `check` last before each attempt at a write. */
  checking(check: () => void): Cluster {
    const beforeWrite = async (): Promise<void> => {
      await this.policy.beforeWrite?.();
      check();
    };
    return this.with({ beforeWrite });
  }

  close(): void {
    this.shared.closed.abort();
    this.shared.transport.close();
  }

  /** Opens connections in advance, so that this many parallel requests need no TLS handshake. */
  async warmUp(connections: number): Promise<void> {
    const once = this.with({ retryForMs: 0 });
    await Promise.allSettled(
      Array.from({ length: connections }, () => once.send({ method: 'GET', path: '/version' })),
    );
  }

  send<T>(request: ApiRequest): Promise<T> {
    return this.shared.api.json<T>(request, this.policy);
  }

  /** Undefined for a 404. */
  private read<T>(request: Omit<ApiRequest, 'method'>): Promise<T | undefined> {
    return ignoreStatus([404], this.send<T>({ method: 'GET', ...request }));
  }

  async get<K extends Kind>({ kind, namespace, name }: Ref<K>): Promise<ObjectsByKind[K] | undefined> {
    return this.read({ path: await this.shared.paths.of(kind, namespace, name) });
  }

  /** Reads an owner of any kind by name. Its uid may differ from the one in the reference. */
  async getOwner(owner: OwnerReference, namespace: string | undefined): Promise<KubeObject | undefined> {
    const path = await this.shared.paths.discover(owner, namespace);
    return path === undefined ? undefined : this.read({ path });
  }

  /** Empty for an add-on that is not installed. */
  async list<K extends Kind>(kind: K, options: ListOptions = {}): Promise<ObjectsByKind[K][]> {
    const pages: ObjectsByKind[K][][] = [];
    await this.eachPage(kind, options, (items) => pages.push(items));
    return pages.flat();
  }

  /** Lists with one page in memory at a time. Resolves to the list's resourceVersion. */
  async eachPage<K extends Kind>(
    kind: K,
    options: ListOptions,
    take: (items: ObjectsByKind[K][]) => unknown,
  ): Promise<string> {
    const apiVersion = await this.shared.paths.apiVersion(kind);
    if (apiVersion === undefined) return '';
    const { namespace, labelSelector, fieldSelector, metadataOnly } = options;
    const path = await this.shared.paths.of(kind, namespace);
    let page: Page<ObjectsByKind[K]> | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: page?.metadata.continue };
      page = await this.read({ path, query, accept: metadataOnly ? METADATA_ONLY : undefined });
      take((page?.items ?? []).map((item) => Object.assign(item, { apiVersion, kind })));
    } while (page?.metadata.continue);
    return page?.metadata.resourceVersion ?? '';
  }

  /**
   * Returns the informer for a kind and namespace, which all callers share. An informer for one namespace stops when
   * its last user is done. A cluster-wide informer runs until `close`.
   */
  informer<K extends Kind>(kind: K, namespace?: string): Informer<ObjectsByKind[K]> {
    const { informers, closed } = this.shared;
    const key = `${kind}/${KINDS[kind].namespaced ? namespace : ''}`;
    const shared = informers.get(key) ?? this.startInformer(kind, namespace);
    informers.set(key, shared);
    const user = (KINDS[kind].namespaced && namespace && this.policy.watchesUntil) || closed.signal;
    if (!shared.users.has(user))
      user.addEventListener('abort', () => {
        shared.users.delete(user);
        if (shared.users.size > 0) return;
        informers.delete(key);
        shared.stop.abort();
      });
    shared.users.add(user);
    return shared.informer as Informer<ObjectsByKind[K]>;
  }

  /**
   * Calls `removeListeners` once this client needs its informers no more. Informers are shared, so a listener that is
   * left on one keeps a finished run, and all that the run has read, in memory.
   */
  whenDoneWatching(removeListeners: () => void): void {
    this.policy.watchesUntil?.addEventListener('abort', removeListeners);
  }

  private startInformer(kind: Kind, namespace: string | undefined): SharedInformer {
    const stop = new AbortController();
    return { informer: new Informer(this.listSource(kind, namespace), stop.signal), stop, users: new Set() };
  }

  private listSource(kind: Kind, namespace: string | undefined): ListSource<KubeObject> {
    const { api, paths } = this.shared;
    return {
      list: async (signal) => {
        const items: KubeObject[] = [];
        const once = new Cluster(this.shared, { retryForMs: 0, signal });
        const resourceVersion = await once.eachPage(kind, { namespace }, (page) => items.push(...page));
        return { items, resourceVersion };
      },
      watch: async (resourceVersion, timeoutSeconds, signal) => {
        const query = { watch: 1, allowWatchBookmarks: 'true', resourceVersion, timeoutSeconds };
        return api.stream({ method: 'GET', path: await paths.of(kind, namespace), query }, signal);
      },
      spansNamespaces: KINDS[kind].namespaced && namespace === undefined,
      backoff: (error, attempt) => api.backoff(error, attempt),
    };
  }

  /**
   * With `applyAs`, the object is created by server-side apply, so that this manager owns its fields. It may then be
   * applied over `replaces`, if that is still exactly as it was read.
   */
  async create<T extends KubeObject>(
    object: T,
    options: { dryRun?: boolean; applyAs?: string; replaces?: KubeObject } = {},
  ): Promise<T> {
    const { kind, namespace, name } = refOf(object);
    const { dryRun, applyAs, replaces } = options;
    const query = {
      fieldManager: applyAs ?? FIELD_MANAGER,
      fieldValidation: 'Strict',
      force: replaces && 'true',
      dryRun: dryRun ? 'All' : undefined,
    };
    if (applyAs === undefined) {
      const path = await this.shared.paths.of(kind, namespace);
      return this.send({ method: 'POST', path, query, body: object });
    }
    // No object has resourceVersion 1, so the apply can create an object but never change one that was not read.
    const body = {
      ...object,
      metadata: { ...object.metadata, resourceVersion: replaces?.metadata.resourceVersion ?? '1' },
    };
    const path = await this.shared.paths.of(kind, namespace, name);
    return this.send({ method: 'PATCH', path, query, body, contentType: 'application/apply-patch+yaml' });
  }

  /** A merge patch, or a JSON patch if given an array. */
  async patch<K extends Kind>(
    { kind, namespace, name }: Ref<K>,
    body: object | JsonPatchOperation[],
    { fieldManager = FIELD_MANAGER, dryRun }: { fieldManager?: string; dryRun?: boolean } = {},
  ): Promise<ObjectsByKind[K]> {
    const path = await this.shared.paths.of(kind, namespace, name);
    const query = { fieldManager, dryRun: dryRun ? 'All' : undefined };
    const contentType = Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json';
    return this.send({ method: 'PATCH', path, query, body, contentType });
  }

  /** Deletes the object only if it is still exactly as it was read. */
  async delete(
    object: KubeObject,
    propagationPolicy: 'Background' | 'Orphan' = 'Background',
    dryRun = false,
  ): Promise<void> {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    const path = await this.shared.paths.of(refOf(object).kind, namespace, name);
    // The API server ignores the query of a DELETE that has a body. The query is only for audit logs.
    const query = { dryRun: dryRun ? 'All' : undefined };
    const body = dryRun
      ? { propagationPolicy, dryRun: ['All'] }
      : { propagationPolicy, preconditions: { uid, resourceVersion } };
    await ignoreStatus([404], this.send({ method: 'DELETE', path, query, body }));
  }

  /** Evicts the pod only if it is still exactly as it was read. A PodDisruptionBudget refuses with status 429. */
  async evict({ metadata: { name, namespace, uid, resourceVersion } }: Pod, dryRun = false): Promise<void> {
    const path = `${await this.shared.paths.of('Pod', namespace, name)}/eviction`;
    const deleteOptions = dryRun ? { dryRun: ['All'] } : { preconditions: { uid, resourceVersion } };
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
    const query = { dryRun: dryRun ? 'All' : undefined };
    await this.send({ method: 'POST', path, query, body, finalStatus: 429 });
  }

  async kubeletSummary(node: string): Promise<unknown> {
    return this.send({
      method: 'GET',
      path: `${await this.shared.paths.of('Node', undefined, node)}/proxy/stats/summary`,
    });
  }

  async logTail(pod: Ref<'Pod'>, query: { container: string; tailLines: number }): Promise<string> {
    const request = await this.logRequest(pod, { ...query, limitBytes: 8192 });
    return this.shared.api.text(request, { ...this.policy, retryForMs: 0 });
  }

  async *followLog(pod: Ref<'Pod'>, container: string, signal: AbortSignal): AsyncGenerator<string> {
    const request = await this.logRequest(pod, { container, follow: 'true' });
    yield* linesOf(await this.shared.api.stream(request, signal));
  }

  /** Runs a command in a container. Once `signal` is aborted, the stream fails with its reason. */
  async exec(
    { namespace, name }: Ref<'Pod'>,
    options: { container: string; command: string[] },
    signal: AbortSignal,
  ): Promise<PodStream> {
    const path = `${await this.shared.paths.of('Pod', namespace, name)}/exec`;
    const query = { ...options, stdin: 'true', stdout: 'true', stderr: 'true' };
    const policy = { ...this.policy, signal };
    const socket = await this.shared.api.webSocket({ method: 'GET', path, query }, EXEC_PROTOCOL, policy);
    const stream = new PodStream(socket, `pod/${name} (context ${this.context})`);
    const abort = (): void => void stream.destroy(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    // A stream can fail before its caller listens. The error then stays in `errored`.
    stream.on('error', () => undefined);
    return stream.on('close', () => signal.removeEventListener('abort', abort));
  }

  private async logRequest({ namespace, name }: Ref<'Pod'>, query: ApiRequest['query']): Promise<ApiRequest> {
    const path = `${await this.shared.paths.of('Pod', namespace, name)}/log`;
    return { method: 'GET', path, query, accept: '*/*' };
  }
}
