import { setMaxListeners } from 'node:events';
import { linesOf } from '../../plumbing/lines.ts';
import type { Transport } from '../connection/transport.ts';
import { KINDS, refOf, type Kind, type Ref } from '../objects/kinds.ts';
import type { KubeObject, ObjectsByKind, OwnerReference } from '../objects/types.ts';
import { ignoreStatus } from './api-error.ts';
import { Api, type ApiOptions, type ApiRequest, type Persistence } from './api.ts';
import { Informer } from './informer.ts';
import { Paths } from './paths.ts';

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

interface Shared {
  transport: Transport;
  namespace: string;
  api: Api;
  paths: Paths;
  lists: Map<string, unknown>;
  closed: AbortController;
}

/** All that cannot write. */
export type ClusterReader = Pick<Cluster, 'get' | 'getOwner' | 'list' | 'informer' | 'logTail' | 'followLog'>;

/** Objects in and out as plain JSON, so that fields we have never heard of pass through. */
export class Cluster {
  private constructor(
    private readonly shared: Shared,
    private readonly persistence: Persistence,
  ) {}

  static over(transport: Transport, options: ApiOptions = {}): Cluster {
    const api = new Api(transport, options);
    const closed = new AbortController();
    setMaxListeners(0, closed.signal);
    const persistence = { patienceMs: READING_PATIENCE_MS, signal: closed.signal };
    const paths = new Paths((path) => api.json({ method: 'GET', path }, persistence));
    const { namespace } = transport;
    return new Cluster({ transport, namespace, api, paths, lists: new Map(), closed }, persistence);
  }

  get context(): string {
    return this.shared.transport.context;
  }

  get namespace(): string {
    return this.shared.namespace;
  }

  /** The same connection, as if `-n` had named this namespace. */
  in(namespace: string): Cluster {
    return new Cluster({ ...this.shared, namespace }, this.persistence);
  }

  /** The same connection and watches, tried in another way. */
  with(persistence: Partial<Persistence>): Cluster {
    return new Cluster(this.shared, { ...this.persistence, ...persistence });
  }

  close(): void {
    this.shared.closed.abort();
    this.shared.transport.close();
  }

  /** Has this many connections ready, so that as many requests at once need no handshake. */
  async warmUp(connections: number): Promise<void> {
    const once = this.with({ patienceMs: 0 });
    await Promise.allSettled(
      Array.from({ length: connections }, () => once.send({ method: 'GET', path: '/version' })),
    );
  }

  send<T>(request: ApiRequest): Promise<T> {
    return this.shared.api.json<T>(request, this.persistence);
  }

  async get<K extends Kind>({ kind, namespace, name }: Ref<K>): Promise<ObjectsByKind[K] | undefined> {
    const path = await this.shared.paths.of(kind, namespace, name);
    return ignoreStatus([404], this.send<ObjectsByKind[K]>({ method: 'GET', path }));
  }

  /** The owner that a reference names, of whatever kind, under whatever uid it now has. */
  async getOwner(owner: OwnerReference, namespace: string | undefined): Promise<KubeObject | undefined> {
    const path = await this.shared.paths.discover(owner, namespace);
    return path === undefined
      ? undefined
      : ignoreStatus([404], this.send<KubeObject>({ method: 'GET', path }));
  }

  /** Empty for an add-on that is not installed. */
  async list<K extends Kind>(kind: K, options: ListOptions = {}): Promise<ObjectsByKind[K][]> {
    const pages: ObjectsByKind[K][][] = [];
    await this.eachPage(kind, options, (items) => pages.push(items));
    return pages.flat();
  }

  /** Lists without holding more than a page. Resolves to the list's resourceVersion. */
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
      const request: ApiRequest = {
        method: 'GET',
        path,
        query,
        accept: metadataOnly ? METADATA_ONLY : undefined,
      };
      page = await ignoreStatus([404], this.send<Page<ObjectsByKind[K]>>(request));
      take((page?.items ?? []).map((item) => Object.assign(item, { apiVersion, kind })));
    } while (page?.metadata.continue);
    return page?.metadata.resourceVersion ?? '';
  }

  /** One watch for each kind and namespace, shared by all who ask, until the cluster is closed. */
  informer<K extends Kind>(kind: K, namespace?: string): Informer<ObjectsByKind[K]> {
    const { api, paths, lists, closed } = this.shared;
    const key = `${kind}/${KINDS[kind].namespaced ? namespace : ''}`;
    const list = async (
      signal: AbortSignal,
    ): Promise<{ items: ObjectsByKind[K][]; resourceVersion: string }> => {
      const items: ObjectsByKind[K][] = [];
      const once = new Cluster(this.shared, { patienceMs: 0, signal });
      return {
        items,
        resourceVersion: await once.eachPage(kind, { namespace }, (page) => items.push(...page)),
      };
    };
    if (!lists.has(key)) {
      const live = new Informer(
        {
          list,
          watch: async (resourceVersion, timeoutSeconds, signal) => {
            const query = { watch: 1, allowWatchBookmarks: 'true', resourceVersion, timeoutSeconds };
            return api.stream({ method: 'GET', path: await paths.of(kind, namespace), query }, signal);
          },
          backoff: (error, attempt) => api.backoff(error, attempt),
        },
        closed.signal,
      );
      lists.set(key, live);
    }
    return lists.get(key) as Informer<ObjectsByKind[K]>;
  }

  /** With `applyAs`, the object is created by server-side apply, so that this manager owns its fields. */
  async create<T extends KubeObject>(
    object: T,
    options: { dryRun?: boolean; applyAs?: string } = {},
  ): Promise<T> {
    const { kind, namespace, name } = refOf(object);
    const { dryRun, applyAs } = options;
    const query = {
      fieldManager: applyAs ?? FIELD_MANAGER,
      fieldValidation: 'Strict',
      dryRun: dryRun ? 'All' : undefined,
    };
    if (applyAs === undefined) {
      return this.send({
        method: 'POST',
        path: await this.shared.paths.of(kind, namespace),
        query,
        body: object,
      });
    }
    // No object has this version, so the apply can create one but never change one.
    const body = { ...object, metadata: { ...object.metadata, resourceVersion: '1' } };
    const path = await this.shared.paths.of(kind, namespace, name);
    return this.send({ method: 'PATCH', path, query, body, contentType: 'application/apply-patch+yaml' });
  }

  /** A merge patch, or a JSON patch if given an array. */
  async patch<K extends Kind>(
    { kind, namespace, name }: Ref<K>,
    body: object | JsonPatchOperation[],
    options: { fieldManager?: string; dryRun?: boolean } = {},
  ): Promise<ObjectsByKind[K]> {
    return this.send({
      method: 'PATCH',
      path: await this.shared.paths.of(kind, namespace, name),
      query: {
        fieldManager: options.fieldManager ?? FIELD_MANAGER,
        dryRun: options.dryRun ? 'All' : undefined,
      },
      body,
      contentType: Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json',
    });
  }

  /** Deletes the object only if it is still exactly as it was read. */
  async delete(
    object: KubeObject,
    propagationPolicy: 'Background' | 'Orphan' = 'Background',
    dryRun = false,
  ): Promise<void> {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    const path = await this.shared.paths.of(refOf(object).kind, namespace, name);
    // The API server ignores the query of a deletion that has a body. It is there for audit logs.
    const query = { dryRun: dryRun ? 'All' : undefined };
    const body = dryRun
      ? { propagationPolicy, dryRun: ['All'] }
      : { propagationPolicy, preconditions: { uid, resourceVersion } };
    await ignoreStatus([404], this.send({ method: 'DELETE', path, query, body }));
  }

  async logTail(
    { namespace, name }: Ref<'Pod'>,
    query: { container: string; tailLines: number; previous?: 'true' },
  ): Promise<string> {
    const path = `${await this.shared.paths.of('Pod', namespace, name)}/log`;
    const request: ApiRequest = { method: 'GET', path, query: { ...query, limitBytes: 8192 }, accept: '*/*' };
    return this.shared.api.text(request, { ...this.persistence, patienceMs: 0 });
  }

  async *followLog(
    { namespace, name }: Ref<'Pod'>,
    container: string,
    signal: AbortSignal,
  ): AsyncGenerator<string> {
    const path = `${await this.shared.paths.of('Pod', namespace, name)}/log`;
    const query = { container, follow: 'true' };
    yield* linesOf(await this.shared.api.stream({ method: 'GET', path, query, accept: '*/*' }, signal));
  }
}
