import { readFileSync } from 'node:fs';
import { UsageError } from '../../model/errors.ts';
import type { Target } from './target.ts';
import { readPem } from './tls.ts';
import type { ConnectionOptions } from './transport.ts';

/** Projected service account tokens are rotated while a long operation runs. */
const TOKEN_FILE_LIFETIME_MS = 60_000;

export interface Credentials {
  authorization?: string;
  cert?: string;
  key?: string;
  /** Milliseconds since the epoch. Without it they serve until the server rejects them. */
  expires?: number;
}

export async function obtainCredentials(target: Target, options: ConnectionOptions): Promise<Credentials> {
  // Like kubectl, send no credentials in the clear.
  if (target.server.protocol === 'http:') return {};
  const { user } = target;
  const fixed = { ...clientCertificate(target), ...authorization(target) };
  if (fixed.authorization) return fixed;
  if (user['auth-provider']) {
    const { providerCredentials } = await import('./auth-provider.ts');
    const provided = await providerCredentials(target, options);
    return { ...fixed, authorization: bearer(provided.token, target), expires: provided.expires };
  }
  if (fixed.cert || !user.exec) return fixed;
  const { runExecPlugin } = await import('./exec-plugin.ts');
  const { token, ...rest } = await runExecPlugin(user.exec, target.cluster);
  return { ...rest, authorization: token && bearer(token, target) };
}

function clientCertificate(target: Target): Credentials {
  const cert = readPem(target.user, 'client-certificate');
  if (!cert) return {};
  const key = readPem(target.user, 'client-key');
  if (!key) throw badUser(target, 'has a client-certificate but no client-key');
  return { cert, key };
}

function authorization(target: Target): Credentials {
  const { token, tokenFile, username, password } = target.user;
  if (username) {
    if (token || tokenFile) throw badUser(target, 'has both a token and a username');
    return { authorization: `Basic ${Buffer.from(`${username}:${password ?? ''}`).toString('base64')}` };
  }
  if (!tokenFile) return token ? { authorization: bearer(token, target) } : {};
  return {
    authorization: bearer(readToken(tokenFile, target), target),
    expires: Date.now() + TOKEN_FILE_LIFETIME_MS,
  };
}

function readToken(file: string, target: Target): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if (target.user.token) return target.user.token;
    throw badUser(target, `has a tokenFile that cannot be read (${(error as Error).message})`);
  }
}

function bearer(token: string, target: Target): string {
  if (/^[ -~]+$/.test(token.trim())) return `Bearer ${token.trim()}`;
  throw badUser(target, 'has a token that is empty, or holds a line break or a character that is not ASCII');
}

function badUser({ userName }: Target, problem: string): UsageError {
  return new UsageError(`The user "${userName}" ${problem}.`, ['Correct that user in the kubeconfig.']);
}
