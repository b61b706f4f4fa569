import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { KubeConfig } from './client-node.ts';

/** client-node's HTTP, HTTPS or SOCKS tunnel, kept alive. TLS settings come with each request. */
export async function proxyAgent(server: URL, proxy: URL): Promise<Agent> {
  // Go lets a SOCKS proxy resolve the name, which this agent spells socks5h.
  const proxyUrl = proxy.href.replace(/^socks5:/, 'socks5h:');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'cluster', server: server.origin, proxyUrl, skipTLSVerify: false },
    { name: 'user' },
  );
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  // An agent's own options override a request's, even those that client-node left undefined.
  return Object.assign(options.agent as Agent, { keepAlive: true, options: { path: null } });
}
