import { Readable } from 'node:stream';
import { Cluster } from '../../../src/kube/client/cluster.ts';
import { KINDS } from '../../../src/kube/objects/kinds.ts';
import { isRecord, setAt, valueAt } from '../../../src/lib/json.ts';

function merged(target, patch) {
  if (!isRecord(patch)) return patch;
  const result = isRecord(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}

/** Undefined if a test fails. */
function jsonPatched(live, operations) {
  const result = structuredClone(live);
  for (const { op, path, value } of operations) {
    const keys = path.split('/').slice(1);
    if (op === 'add') setAt(result, keys, value);
    else if (valueAt(result, keys) !== value) return undefined;
  }
  return result;
}

const keyOf = (kind, namespace, name) => `${kind}/${namespace ?? ''}/${name}`;
const isStale = ({ metadata }, expected = {}) =>
  ['uid', 'resourceVersion'].some((field) => expected[field] && expected[field] !== metadata[field]);

/** An API server with versions, preconditions and both kinds of patch. It has no controllers and no watches. */
export class MemoryApi {
  /** Every attempt at a write, with its status. */
  writes = [];
  /** Runs before a request is served. If it gives a status, that is the answer. */
  intercept = undefined;
  cluster = Cluster.over({
    context: 'test',
    server: 'memory',
    namespace: 'ci',
    send: (request) => this.send(request),
    renewCredentials: async () => false,
    close: () => undefined,
  });
  private objects = new Map();
  private version = 0;

  constructor(objects = []) {
    for (const object of objects) this.put(object);
  }

  put(object) {
    const stored = structuredClone(object);
    const { metadata } = stored;
    metadata.resourceVersion = String(++this.version);
    metadata.uid ??= `uid-${this.version}`;
    for (const [key, text] of Object.entries(stored.stringData ?? {}))
      setAt(stored, ['data', key], Buffer.from(text).toString('base64'));
    delete stored.stringData;
    this.objects.set(keyOf(stored.kind, metadata.namespace, metadata.name), stored);
    return structuredClone(stored);
  }

  get({ kind, namespace, name }) {
    return structuredClone(this.objects.get(keyOf(kind, namespace, name)));
  }

  /** A merge patch by someone else. */
  edit(target, patch) {
    return this.put(merged(this.get(target), patch));
  }

  remove({ kind, namespace, name }) {
    this.objects.delete(keyOf(kind, namespace, name));
  }

  /** Intercepts the next request of this method alone. */
  beforeNext(method, act) {
    this.intercept = (request) => {
      if (request.method !== method) return undefined;
      this.intercept = undefined;
      return act(request);
    };
  }

  private async send({ method, path, body }) {
    const [statusCode, answer = {}] = await this.answer(method, path.split('?')[0], body && JSON.parse(body));
    return Object.assign(Readable.from([JSON.stringify(answer)]), { statusCode, headers: {} });
  }

  private async answer(method, path, body) {
    if (path === '/apis') return [200, { groups: [] }];
    const [, namespace, plural, name] =
      /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/(.+))?$/.exec(path);
    const kind = Object.keys(KINDS).find((one) => KINDS[one].plural === plural);
    const request = { method, kind, namespace, name: name ?? body?.metadata.name, body };
    const status = await this.intercept?.(request);
    const answer = typeof status === 'number' ? [status] : this.serve(request);
    if (method !== 'GET') this.writes.push({ ...request, status: answer[0] });
    return answer;
  }

  private serve({ method, body, ...target }) {
    if (target.name === undefined) {
      const items = [...this.objects.values()].filter(
        ({ kind, metadata }) => kind === target.kind && metadata.namespace === target.namespace,
      );
      return [200, { items, metadata: { resourceVersion: String(this.version) } }];
    }
    const live = this.get(target);
    if (method === 'POST') return live ? [409] : [201, this.put(body)];
    if (!live) return [404];
    if (method === 'GET') return [200, live];
    if (isStale(live, body.preconditions ?? body.metadata)) return [409];
    if (method === 'DELETE') return [200, this.remove(target)];
    const patched = Array.isArray(body) ? jsonPatched(live, body) : merged(live, body);
    return patched ? [200, this.put(patched)] : [422];
  }
}
