import http from 'node:http';
import https from 'node:https';
import { CredentialCache } from './credential-cache.ts';
import { type Credentials, obtainCredentials } from './credentials.ts';
import { impersonationHeaders } from './impersonation.ts';
import { loadKubeconfig } from './kubeconfig.ts';
import { proxyFor } from './proxy.ts';
import { findServiceAccount } from './service-account.ts';
import { chooseTarget, type Target } from './target.ts';
import { type TlsOptions, tlsOptions } from './tls.ts';
import type { ConnectionOptions, HttpRequest, Transport } from './transport.ts';

/** Sends nothing yet, but logs in: a plugin's prompt must not race a request's timeout or a spinner. */
export async function connect(options: ConnectionOptions): Promise<Transport> {
  const target = chooseTarget(loadKubeconfig(options.kubeconfig), options, findServiceAccount());
  const connection = new Connection(target, options);
  await connection.prepare();
  return connection;
}

type Route = TlsOptions & { agent: http.Agent };

class Connection implements Transport {
  readonly context: string;
  readonly server: string;
  readonly namespace: string;
  private readonly pathPrefix: string;
  private readonly proxy?: URL;
  private readonly impersonation: Record<string, string[]>;
  private readonly credentials: CredentialCache;
  /** By client certificate: a socket keeps the identity that it was opened with. */
  private readonly routes = new Map<string | undefined, Promise<Route>>();
  private readonly agents: http.Agent[] = [];

  constructor(
    private readonly target: Target,
    options: ConnectionOptions,
  ) {
    this.pathPrefix = target.server.pathname.replace(/\/+$/, '');
    this.context = target.context;
    this.server = target.server.origin + this.pathPrefix;
    this.namespace = target.namespace;
    this.proxy = proxyFor(target.server, target.cluster['proxy-url'], process.env);
    this.impersonation = impersonationHeaders(target.user, options);
    this.credentials = new CredentialCache(() => obtainCredentials(target, options));
  }

  async prepare(): Promise<{ credentials: Credentials; route: Route }> {
    const credentials = await this.credentials.current();
    const route = this.routes.get(credentials.cert) ?? this.openRoute(credentials);
    this.routes.set(credentials.cert, route);
    return { credentials, route: await route };
  }

  async send({ method, path, headers, body, signal }: HttpRequest): Promise<http.IncomingMessage> {
    const { credentials, route } = await unlessAborted(this.prepare(), signal);
    const { authorization } = credentials;
    const payload = body === undefined ? undefined : Buffer.from(body);
    const request = (this.secure ? https : http).request(this.target.server.origin, {
      ...route,
      method,
      path: this.pathPrefix + path,
      signal,
      headers: {
        ...headers,
        ...this.impersonation,
        ...(authorization && { authorization }),
        // Without a length Node sends a DELETE's body unframed, and its preconditions would be lost.
        ...(payload && { 'content-length': payload.length }),
      },
    });
    request.setNoDelay(true);
    const answered = new Promise<http.IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', reject).end(payload);
    });
    // A request that still waits for a proxy's tunnel does not notice its own signal.
    const response = await (this.proxy ? unlessAborted(answered, signal) : answered);
    if (response.statusCode === 401) this.credentials.reject(credentials);
    return response;
  }

  renewCredentials(): Promise<boolean> {
    return this.credentials.renew();
  }

  close(): void {
    for (const agent of this.agents) agent.destroy();
  }

  private get secure(): boolean {
    return this.target.server.protocol === 'https:';
  }

  private async openRoute(credentials: Credentials): Promise<Route> {
    const tls = this.secure ? tlsOptions(this.target, credentials) : {};
    const agent = this.proxy
      ? await (await import('./proxy-agent.ts')).proxyAgent(this.target.server, this.proxy)
      : new (this.secure ? https : http).Agent({ keepAlive: true });
    this.agents.push(agent);
    return { ...tls, agent };
  }
}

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
