import { BlockList, isIP } from 'node:net';
import { UsageError } from '../../lib/errors.ts';

/**
 * The proxy that kubectl would use: the kubeconfig's `proxy-url`, or else HTTPS_PROXY or HTTP_PROXY. Those two
 * variables do not apply to localhost, or to a host in NO_PROXY.
 */
export function proxyFor(server: URL, proxyUrl: string | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "The kubeconfig's proxy-url");
  const secure = server.protocol === 'https:';
  const variable = secure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const address = env[variable] || env[variable.toLowerCase()];
  if (!address) return undefined;
  const host = server.hostname.replace(/^\[|\]$/g, '');
  const port = server.port || (secure ? '443' : '80');
  if (host === 'localhost' || inNetwork(host, '127.0.0.0/8') || host === '::1') return undefined;
  const exemptions = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  if (exemptions.some((entry) => exempts(entry.trim(), host, port))) return undefined;
  return parseProxy(address.includes('://') ? address : `http://${address}`, variable);
}

function parseProxy(address: string, source: string): URL {
  if (/^(https?|socks5h?):\/\//i.test(address) && URL.canParse(address)) return new URL(address);
  // The address may hold a password, so it is not shown.
  throw new UsageError(`${source} is not an http, https or socks5 URL.`, ['Write it as http://HOST:PORT.']);
}

function exempts(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  if (entry.includes('/') || isIP(entry)) return inNetwork(host, entry);
  const [, name, onlyPort] = /^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (!name || (onlyPort && onlyPort !== port)) return false;
  if (isIP(name) || isIP(host)) return inNetwork(host, name);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

/** `network` is a CIDR range or one address. */
function inNetwork(host: string, network: string): boolean {
  const [address = '', prefix] = network.split('/');
  const version = isIP(address);
  if (version === 0 || version !== isIP(host)) return false;
  const [family, width] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (prefix !== undefined && !(/^\d+$/.test(prefix) && Number(prefix) <= width)) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(prefix ?? width), family);
  return range.check(host, family);
}
