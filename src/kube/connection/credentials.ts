import { readFileSync } from 'node:fs';
import { UsageError } from '../../lib/errors.ts';
import { oidcToken } from './auth-provider.ts';
import type { Endpoint } from './endpoint.ts';
import { runExecPlugin } from './exec-plugin.ts';
import type { UserEntry } from './kubeconfig-schema.ts';
import { requestOptions, type RequestOptions } from './request-options.ts';
import type { ConnectionOptions } from './transport.ts';

/**
 * A token file is read again this often, because Kubernetes rotates service account tokens during a long operation.
 */
const TOKEN_FILE_LIFETIME_MS = 60_000;

/** The token file is missing or empty, as it is for a moment while someone rewrites it. */
export class NoTokenInFile extends UsageError {}

export interface Credentials {
  request: RequestOptions;
  /** Milliseconds since the epoch. If absent, the credentials are used until the server rejects them. */
  expires?: number;
}

export async function obtainCredentials(target: Endpoint, options: ConnectionOptions): Promise<Credentials> {
  // Like kubectl, send no credentials over plain HTTP.
  const { expires, ...user } = target.server.protocol === 'https:' ? await logIn(target, options) : {};
  const token = user.token?.trim();
  if (user.token && !/^[ -~]+$/.test(token ?? '')) throw badToken(target);
  return { request: await requestOptions(target, { ...user, token }), expires };
}

/** The user's entry, with the token or certificate that its token file, provider or plugin gives. */
async function logIn(
  target: Endpoint,
  options: ConnectionOptions,
): Promise<UserEntry & { expires?: number }> {
  const { user } = target;
  const certificate = user['client-certificate'] || user['client-certificate-data'];
  if (certificate && !user['client-key'] && !user['client-key-data']) {
    throw badUser(target, 'has a client-certificate but no client-key');
  }
  if (user.username && (user.token || user.tokenFile))
    throw badUser(target, 'has both a token and a username');
  if (user.tokenFile) {
    return {
      ...user,
      token: readToken(user.tokenFile, target),
      expires: Date.now() + TOKEN_FILE_LIFETIME_MS,
    };
  }
  if (user.token || user.username) return user;
  if (user['auth-provider']) return { ...user, ...(await oidcToken(target, options)) };
  return user.exec && !certificate ? runExecPlugin(user.exec, target) : user;
}

function readToken(file: string, target: Endpoint): string {
  let token: string;
  try {
    token = readFileSync(file, 'utf8');
  } catch (error) {
    if (target.user.token) return target.user.token;
    throw badUser(target, `has a tokenFile that cannot be read (${(error as Error).message})`, NoTokenInFile);
  }
  if (!token.trim()) throw badUser(target, 'has a tokenFile that is empty', NoTokenInFile);
  return token;
}

function badToken(target: Endpoint): UsageError {
  return badUser(target, 'has a token that is empty, or holds a line break or a character that is not ASCII');
}

function badUser({ userName }: Endpoint, problem: string, Kind = UsageError): UsageError {
  return new Kind(`The user "${userName}" ${problem}.`, ['Correct that user in the kubeconfig.']);
}
