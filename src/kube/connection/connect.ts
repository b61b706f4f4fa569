import http from 'node:http';
import https from 'node:https';
import { CredentialCache } from './credential-cache.ts';
import { obtainCredentials, type Credentials } from './credentials.ts';
import { chooseEndpoint } from './endpoint.ts';
import { impersonationHeaders } from './impersonation.ts';
import { loadKubeconfig } from './kubeconfig.ts';
import { findServiceAccount } from './service-account.ts';
import type { ConnectionOptions, HttpRequest, Transport, Upgrade, UpgradeRequest } from './transport.ts';
import { openWebSocket } from './web-socket.ts';

/** Logs in before any request is sent, so that no timeout or spinner interrupts a credential plugin's prompt. */
export async function connect(options: ConnectionOptions): Promise<Transport> {
  const target = chooseEndpoint(loadKubeconfig(options.kubeconfig), options, findServiceAccount());
  const { context, namespace, server } = target;
  const pathPrefix = server.pathname.replace(/\/+$/, '');
  const impersonation = impersonationHeaders(target.user, options);
  const cache = new CredentialCache(() => obtainCredentials(target, options));
  await cache.current();
  // One agent for each client certificate: a socket keeps the identity that it was opened with.
  const agents = new Map<string, http.Agent>();

  function optionsFor({ request }: Credentials, headers?: http.OutgoingHttpHeaders): http.RequestOptions {
    const certificate = String(request.cert);
    if (!agents.has(certificate)) agents.set(certificate, request.agent);
    const agent = agents.get(certificate);
    return { ...request, agent, headers: { ...headers, ...impersonation, ...request.headers } };
  }

  async function upgrade(request: UpgradeRequest): Promise<Upgrade> {
    const credentials = await cache.current();
    const path = pathPrefix + request.path;
    const answer = await openWebSocket(server, { ...request, path }, optionsFor(credentials));
    if ('refusal' in answer && answer.refusal.statusCode === 401) cache.reject(credentials);
    return answer;
  }

  async function send({ method, path, headers, body, signal }: HttpRequest): Promise<http.IncomingMessage> {
    const credentials = await cache.current();
    const options = optionsFor(credentials, {
      ...headers,
      // Without a length Node sends a DELETE's body unframed, and its preconditions would be lost.
      ...(body !== undefined && { 'content-length': Buffer.byteLength(body) }),
    });
    signal.throwIfAborted();
    const request = (server.protocol === 'https:' ? https : http).request(server.origin, {
      ...options,
      method,
      path: pathPrefix + path,
      signal,
    });
    request.setNoDelay(true);
    // Node joins a string body to the headers and sends both as UTF-8, which would corrupt non-ASCII header values.
    const payload = body === undefined ? undefined : Buffer.from(body);
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', reject).end(payload);
    });
    if (response.statusCode === 401) cache.reject(credentials);
    return response;
  }

  return {
    context,
    namespace,
    server: server.origin + pathPrefix,
    send: (request) => unlessAborted(send(request), request.signal),
    upgrade: (request) => unlessAborted(upgrade(request), request.signal),
    renewCredentials: () => cache.renew(),
    close: () => agents.forEach((agent) => agent.destroy()),
  };
}

/** Rejects as soon as the signal is aborted. Node ignores it while a request waits for a login or a proxy tunnel. */
function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = () => {
      const error = new Error('The operation was aborted', { cause: signal.reason });
      reject(Object.assign(error, { name: 'AbortError', code: 'ABORT_ERR' }));
    };
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
