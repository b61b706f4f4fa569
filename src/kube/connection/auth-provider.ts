import { execFile } from 'node:child_process';
import { Failure, UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { OpenIDConnectAuth } from './client-node.ts';
import type { Endpoint } from './endpoint.ts';
import type { UserEntry } from './kubeconfig-schema.ts';
import { loadKubeconfig } from './kubeconfig.ts';
import type { ConnectionOptions } from './transport.ts';

const REFRESH_TIMEOUT_MS = 30_000;

interface IdToken {
  token: string;
  expires: number;
}

/**
 * The id-token of the oidc provider. We run kubectl to refresh it, because a refresh token is often valid only once.
 * kubectl saves the new refresh token in the kubeconfig, and client-node does not.
 */
export async function oidcToken(target: Endpoint, options: ConnectionOptions): Promise<IdToken> {
  const provider = target.user['auth-provider']?.name;
  if (provider !== 'oidc') {
    throw new UsageError(
      `The auth-provider "${provider}" is not supported, and kubectl does not support it either.`,
      ["Switch the kubeconfig to your provider's exec credential plugin."],
    );
  }
  const stored = () => validToken(loadKubeconfig(options.kubeconfig).users.get(target.userName));
  const token = stored() ?? (await refreshThroughKubectl(target, options).then(stored));
  if (token) return token;
  throw new Failure(`The OIDC token of the user "${target.userName}" has expired and was not refreshed.`, [
    'Log in again, then check with:',
    shell`kubectl auth whoami`,
  ]);
}

function validToken(user?: UserEntry): IdToken | undefined {
  const token = user?.['auth-provider']?.config?.['id-token'] ?? '';
  try {
    const expires = OpenIDConnectAuth.expirationFromToken(token) * 1000;
    return expires > Date.now() ? { token, expires } : undefined;
  } catch {
    return undefined;
  }
}

function refreshThroughKubectl(target: Endpoint, { kubeconfig, cluster }: ConnectionOptions): Promise<void> {
  const flags = Object.entries({ kubeconfig, cluster, context: target.context, user: target.userName })
    .filter(([, value]) => value)
    .map(([flag, value]) => `--${flag}=${value}`);
  return new Promise((resolve) => {
    execFile('kubectl', ['get', '--raw=/version', ...flags], { timeout: REFRESH_TIMEOUT_MS }, () =>
      resolve(),
    );
  });
}
