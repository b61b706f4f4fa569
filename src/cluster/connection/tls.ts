import { existsSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { isIP } from 'node:net';
import tls from 'node:tls';
import { UsageError } from '../../model/errors.ts';
import type { Credentials } from './credentials.ts';
import type { Target } from './target.ts';

const SYSTEM_AUTHORITIES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

type PemField = 'certificate-authority' | 'client-certificate' | 'client-key';
export type TlsOptions = RequestOptions & Pick<tls.ConnectionOptions, 'secureContext'>;

/** A certificate or key, which a kubeconfig holds either as a path or as base64. */
export function readPem(
  entry: Partial<Record<PemField | `${PemField}-data`, string>>,
  field: PemField,
): string | undefined {
  const file = entry[field];
  const data = entry[`${field}-data`];
  if (file && data) throw badTls(`has both ${field} and ${field}-data`);
  let pem: string;
  try {
    if (file) pem = readFileSync(file, 'utf8');
    else if (data) pem = Buffer.from(data, 'base64').toString();
    else return undefined;
  } catch (error) {
    throw badTls(`names a ${field} that cannot be read (${(error as Error).message})`);
  }
  if (pem.includes('-----BEGIN ')) return pem;
  throw badTls(
    file ? `names a ${field}, ${file}, that is not PEM` : `has ${field}-data that is not base64 of PEM`,
  );
}

/** One secure context for all connections: building one parses every certificate. */
export function tlsOptions({ cluster, server }: Target, { cert, key }: Credentials): TlsOptions {
  const insecure = cluster['insecure-skip-tls-verify'] === true;
  const authority = readPem(cluster, 'certificate-authority');
  if (insecure && authority) throw badTls('has both a certificate-authority and insecure-skip-tls-verify');
  const name = cluster['tls-server-name'] || server.hostname.replace(/^\[|\]$/g, '');
  return {
    secureContext: secureContext(insecure ? [] : (authority ?? systemAuthorities()), cert, key),
    rejectUnauthorized: !insecure,
    servername: isIP(name) ? '' : name,
    checkServerIdentity: (_host, certificate) => tls.checkServerIdentity(name, certificate),
  };
}

function secureContext(ca: string | string[] | undefined, cert?: string, key?: string): tls.SecureContext {
  // Go trusts an intermediate authority without its root, and kubeconfigs rely on that.
  const options = { ca, cert, key, allowPartialTrustChain: true };
  try {
    return tls.createSecureContext(options);
  } catch (error) {
    throw badTls(`leads to a client certificate and key that cannot be used (${(error as Error).message})`);
  }
}

/** kubectl trusts what the system trusts, where Node has a list of its own. */
function systemAuthorities(): string[] | undefined {
  const exists = (file?: string): file is string => file !== undefined && existsSync(file);
  const system = [process.env.SSL_CERT_FILE, ...SYSTEM_AUTHORITIES].find(exists);
  if (!system) return undefined;
  return [system, process.env.NODE_EXTRA_CA_CERTS].filter(exists).map((file) => readFileSync(file, 'utf8'));
}

function badTls(problem: string): UsageError {
  return new UsageError(`The kubeconfig ${problem}.`, [
    'Correct the entry; see it with:',
    'kubectl config view --minify',
  ]);
}
