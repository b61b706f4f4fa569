import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeObject, Metadata, ObjectsByKind } from '../../../src/kube/objects/types.ts';
import { follow } from './follow.ts';
import { apiVersionOf, collectionPath } from './paths.ts';

export interface Connection {
  server: string;
  ca?: string;
  token?: string;
  cert?: string;
  key?: string;
}

export type ObjectOf<K> = K extends keyof ObjectsByKind ? ObjectsByKind[K] : KubeObject;
export type Query = Record<string, string>;
/** An object to send. The `apiVersion` of a well-known kind may be left out. */
export interface Draft<K extends string = string> {
  apiVersion?: string;
  kind: K;
  metadata: Partial<Metadata>;
  [field: string]: unknown;
}
interface Sending {
  body?: unknown;
  contentType?: string;
  query?: Query;
  signal?: AbortSignal;
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** For `catch`: turns the given HTTP statuses into `undefined`. */
export function tolerate(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ApiError && statuses.includes(error.status)) return undefined;
    throw error;
  };
}

/** Plain JSON to and from the API server, in one namespace or, without one, across all. */
export class Api {
  constructor(
    readonly connection: Connection,
    readonly namespace?: string,
    private readonly agent = new Agent({ keepAlive: true, timeout: 30_000 }),
  ) {}

  in(namespace: string | undefined): Api {
    return new Api(this.connection, namespace, this.agent);
  }

  async open(method: string, path: string, sending: Sending = {}): Promise<IncomingMessage> {
    const { server, token, ...tls } = this.connection;
    const body = sending.body === undefined ? '' : JSON.stringify(sending.body);
    const headers = {
      'content-type': sending.contentType ?? 'application/json',
      'content-length': Buffer.byteLength(body),
      'user-agent': 'lab',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    const url = `${server}${path}${sending.query ? `?${new URLSearchParams(sending.query).toString()}` : ''}`;
    const options = { ...tls, method, headers, agent: this.agent, signal: sending.signal };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url, options, resolve).on('error', reject).end(body);
    });
    const status = response.statusCode ?? 0;
    if (status >= 300) throw new ApiError(status, `${method} ${path}: ${status} ${await text(response)}`);
    return response;
  }

  async request<T>(method: string, path: string, sending?: Sending): Promise<T> {
    return JSON.parse(await text(await this.open(method, path, sending))) as T;
  }

  /** `name` may end in a subresource: `web/scale`. */
  get<K extends string>(kind: K, name: string): Promise<ObjectOf<K>> {
    return this.request('GET', this.path(kind, name));
  }

  find<K extends string>(kind: K, name: string): Promise<ObjectOf<K> | undefined> {
    return this.get(kind, name).catch(tolerate(404));
  }

  async list<K extends string>(kind: K, query?: Query): Promise<ObjectOf<K>[]> {
    const { items } = await this.request<{ items: ObjectOf<K>[] }>('GET', this.path(kind), { query });
    return items.map((item) => ({ ...item, kind, apiVersion: apiVersionOf(kind) }));
  }

  create<K extends string>(object: Draft<K>): Promise<ObjectOf<K>> {
    const { path, body } = this.complete(object);
    return this.request('POST', path, { body });
  }

  /** Server-side apply, with force. */
  apply<K extends string>(object: Draft<K>, fieldManager = 'lab'): Promise<ObjectOf<K>> {
    const { path, body } = this.complete(object);
    const sending = { body, contentType: 'application/apply-patch+yaml' };
    const query = { fieldManager, force: 'true' };
    return this.request('PATCH', `${path}/${object.metadata.name}`, { ...sending, query });
  }

  /** A JSON patch if `body` is an array, else a merge patch. `name` may end in a subresource. */
  patch<K extends string>(
    kind: K,
    name: string,
    body: object,
    type?: 'strategic-merge',
  ): Promise<ObjectOf<K>> {
    const contentType = `application/${type ?? (Array.isArray(body) ? 'json' : 'merge')}-patch+json`;
    return this.request('PATCH', this.path(kind, name), { body, contentType });
  }

  /** Does not wait for the object to go. One that is gone already is no error. */
  async remove(kind: string, name: string, deleteOptions: object = {}): Promise<void> {
    await this.request('DELETE', this.path(kind, name), { body: deleteOptions }).catch(tolerate(404));
  }

  /** Watches the objects of a kind until `test` returns something truthy, and returns that. */
  async untilAll<K extends string, T>(
    kind: K,
    test: (objects: ObjectOf<K>[]) => T,
    { query, timeoutMs = 120_000 }: { query?: Query; timeoutMs?: number } = {},
  ): Promise<NonNullable<Exclude<T, false>>> {
    const objects = new Map<string | undefined, ObjectOf<K>>();
    for await (const change of follow(this, kind, query, AbortSignal.timeout(timeoutMs))) {
      if (change.type === 'LISTED') objects.clear();
      for (const object of change.objects) {
        if (change.type === 'DELETED') objects.delete(object.metadata.uid);
        else objects.set(object.metadata.uid, object);
      }
      const result = test([...objects.values()]);
      if (result) return result as NonNullable<Exclude<T, false>>;
    }
    const seen = JSON.stringify([...objects.values()], (key, value: unknown) =>
      key === 'managedFields' ? undefined : value,
    );
    throw new Error(`Timed out on ${kind} ${query?.fieldSelector ?? ''}; last seen: ${seen.slice(0, 4000)}`);
  }

  /** Waits until the object exists and passes `test`. */
  until<K extends string>(
    kind: K,
    name: string,
    test: (object: ObjectOf<K>) => unknown = () => true,
    timeoutMs?: number,
  ): Promise<ObjectOf<K>> {
    const query = { fieldSelector: `metadata.name=${name}` };
    return this.untilAll(kind, (objects) => objects.find(test), { query, timeoutMs });
  }

  async untilGone(kind: string, name: string, timeoutMs?: number): Promise<void> {
    const query = { fieldSelector: `metadata.name=${name}` };
    await this.untilAll(kind, (objects) => objects.length === 0, { query, timeoutMs });
  }

  path(kind: string, name?: string): string {
    return collectionPath(kind, this.namespace) + (name ? `/${name}` : '');
  }

  private complete(object: Draft): { path: string; body: Draft } {
    const { kind, metadata, apiVersion = apiVersionOf(kind) } = object;
    const path = collectionPath(kind, metadata.namespace ?? this.namespace, apiVersion);
    return { path, body: { ...object, apiVersion } };
  }
}
