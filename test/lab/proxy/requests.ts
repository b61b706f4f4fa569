import type { IncomingMessage } from 'node:http';

/** A request as the API server understands it. */
export interface ApiRequest {
  /** When it arrived, in ms since the epoch. */
  time: number;
  method: string;
  path: string;
  query: Record<string, string>;
  body: unknown;
  /** As in RBAC: get, list, watch, create, update, patch, delete or deletecollection. */
  verb: string;
  resource?: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  dryRun: boolean;
  /** Whether it can change the cluster: not a read, a dry run or an access review. */
  isWrite: boolean;
  /** The status of the answer, once there is one. */
  status?: number;
}

const RESOURCE_PATH =
  /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/(?<namespace>[^/]+)(?=\/))?\/(?<resource>[^/]+)(?:\/(?<name>[^/]+))?(?:\/(?<subresource>.+))?$/;

function verbOf(method: string, named: boolean, watch: boolean): string {
  if (method === 'GET') return watch ? 'watch' : named ? 'get' : 'list';
  if (method === 'DELETE') return named ? 'delete' : 'deletecollection';
  return { POST: 'create', PUT: 'update' }[method] ?? method.toLowerCase();
}

function parseBody(content: Buffer): unknown {
  try {
    return JSON.parse(content.toString());
  } catch {
    return content.length > 0 ? content.toString() : undefined;
  }
}

export function describeRequest({ method = 'GET', url = '' }: IncomingMessage, content: Buffer): ApiRequest {
  const { pathname: path, searchParams } = new URL(url, 'https://127.0.0.1');
  const query = Object.fromEntries(searchParams);
  const { namespace, resource, name, subresource } = RESOURCE_PATH.exec(path)?.groups ?? {};
  const body = parseBody(content) as { dryRun?: string[]; metadata?: { name?: string } } | undefined;
  // The API server ignores the query of a deletion that has a body.
  const dryRun = method === 'DELETE' && body ? !!body.dryRun?.length : 'dryRun' in query;
  return {
    ...{ time: Date.now(), method, path, query, body, resource, subresource, namespace, dryRun },
    verb: verbOf(method, !!name || !resource, ['true', '1'].includes(query.watch ?? '')),
    name: name ? decodeURIComponent(name) : body?.metadata?.name,
    isWrite: method !== 'GET' && !dryRun && !resource?.endsWith('reviews'),
  };
}
