import { existsSync, readFileSync } from 'node:fs';
import type { Agent } from 'node:http';
import { isIP } from 'node:net';
import tls from 'node:tls';
import { UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { KubeConfig } from './client-node.ts';
import type { Endpoint } from './endpoint.ts';
import type { ClusterEntry, UserEntry } from './kubeconfig-schema.ts';
import { proxyFor } from './proxy.ts';

const SYSTEM_AUTHORITIES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const PEM_FIELDS = { ca: 'certificate-authority', cert: 'client-certificate', key: 'client-key' } as const;

/** What client-node fills in for `https.request`. */
export interface RequestOptions extends Pick<tls.ConnectionOptions, 'secureContext' | 'checkServerIdentity'> {
  agent: Agent;
  auth?: string;
  headers: { Authorization?: string };
  ca?: Buffer;
  cert?: Buffer;
  key?: Buffer;
}

/** client-node reads the certificates, writes the Authorization header and makes the agent, with any proxy. */
export async function requestOptions(
  { server, cluster }: Endpoint,
  user: UserEntry,
): Promise<RequestOptions> {
  const secure = server.protocol === 'https:';
  const entry = secure ? { ...cluster, ...user } : {};
  const name = cluster['tls-server-name'];
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'cluster',
      server: server.origin,
      caFile: entry['certificate-authority'],
      caData: entry['certificate-authority-data'],
      // Without this, client-node refuses an http:// server.
      skipTLSVerify: !secure || entry['insecure-skip-tls-verify'] === true,
      tlsServerName: name && isIP(name) ? undefined : name,
      // kubectl lets a SOCKS proxy resolve the host name. client-node does that only if the URL starts with socks5h.
      proxyUrl: proxyFor(server, cluster['proxy-url'], process.env)?.href.replace(/^socks5:/, 'socks5h:'),
    },
    {
      name: 'user',
      certFile: entry['client-certificate'],
      certData: entry['client-certificate-data'],
      keyFile: entry['client-key'],
      keyData: entry['client-key-data'],
      token: entry.token,
      username: entry.username,
      password: entry.password ?? '',
    },
  );
  // Explicit, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn the check off.
  const options = { rejectUnauthorized: true } as unknown as RequestOptions;
  await config.applyToHTTPSOptions(options).catch((error: Error) => {
    throw badEntry(`names a file that cannot be read (${error.message})`);
  });
  Object.assign(options.agent, { keepAlive: true });
  if (!secure) return options;
  checkCertificates(entry, options);
  // tls-server-name may be an IP address, which TLS cannot send as a server name. Check the certificate against it
  // anyway.
  if (name) options.checkServerIdentity = (_host, certificate) => tls.checkServerIdentity(name, certificate);
  return { ...options, secureContext: secureContext(options) };
}

/** kubectl refuses these entries. client-node would silently ignore part of them. */
function checkCertificates(entry: ClusterEntry & UserEntry, options: RequestOptions): void {
  for (const option of ['ca', 'cert', 'key'] as const) {
    const field = PEM_FIELDS[option];
    const file = entry[field];
    if (file && entry[`${field}-data`]) throw badEntry(`has both ${field} and ${field}-data`);
    if (options[option]?.includes('-----BEGIN ') === false) {
      throw badEntry(
        file ? `names a ${field}, ${file}, that is not PEM` : `has ${field}-data that is not base64 of PEM`,
      );
    }
  }
  if (options.ca && entry['insecure-skip-tls-verify']) {
    throw badEntry('has both a certificate-authority and insecure-skip-tls-verify');
  }
}

/**
 * kubectl trusts the system's certificate authorities, and an intermediate authority without its root. By default Node
 * does neither.
 */
function secureContext({ ca, cert, key }: RequestOptions): tls.SecureContext {
  const options = { ca: ca ?? systemAuthorities(), cert, key, allowPartialTrustChain: true };
  try {
    return tls.createSecureContext(options);
  } catch (error) {
    throw badEntry(`gives a client certificate and key that cannot be used (${(error as Error).message})`);
  }
}

function systemAuthorities(): string[] | undefined {
  const exists = (file?: string): file is string => file !== undefined && existsSync(file);
  const system = [process.env.SSL_CERT_FILE, ...SYSTEM_AUTHORITIES].find(exists);
  if (!system) return undefined;
  return [system, process.env.NODE_EXTRA_CA_CERTS].filter(exists).map((file) => readFileSync(file, 'utf8'));
}

function badEntry(problem: string): UsageError {
  return new UsageError(`The kubeconfig ${problem}.`, [
    'Correct the entry. To see it:',
    shell`kubectl config view --minify`,
  ]);
}
