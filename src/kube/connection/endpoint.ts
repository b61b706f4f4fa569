import { didYouMean } from '../objects/names.ts';
import { UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import type { ClusterEntry, UserEntry } from './kubeconfig-schema.ts';
import type { Kubeconfig } from './kubeconfig.ts';
import type { ServiceAccount } from './service-account.ts';
import type { ConnectionOptions } from './transport.ts';

const NAMES_LISTED = 10;

/** Stands for the context's name when a pod's service account is used. */
export const IN_CLUSTER = 'in-cluster';

/** The server, identity and namespace that kubectl would use. */
export interface Endpoint {
  context: string;
  server: URL;
  namespace: string;
  cluster: ClusterEntry;
  userName: string;
  user: UserEntry;
}

export function chooseEndpoint(
  config: Kubeconfig,
  options: ConnectionOptions,
  pod?: ServiceAccount,
): Endpoint {
  const contextName = options.context || config.currentContext;
  const context = contextName ? lookUp('context', contextName, config.contexts) : {};
  const clusterName = options.cluster || context.cluster;
  const userName = options.user || context.user || '';
  // In a pod, kubectl prefers the pod's namespace to "default", even with a kubeconfig.
  const namespace = options.namespace || context.namespace || pod?.namespace || 'default';
  const user = options.user ? lookUp('user', userName, config.users) : (config.users.get(userName) ?? {});

  if (clusterName) {
    const cluster = lookUp('cluster', clusterName, config.clusters);
    const server = serverUrl(clusterName, cluster);
    return { context: contextName, server, namespace, cluster, userName, user };
  }
  if (contextName) {
    throw new UsageError(`The context "${contextName}" names no cluster.`, ['Choose one with --cluster.']);
  }
  if (!pod) throw noCluster(config);
  const server = serverUrl('in-cluster', pod.cluster);
  return { ...pod, context: IN_CLUSTER, server, namespace, userName: 'service account' };
}

function lookUp<Entry>(kind: string, name: string, entries: Map<string, Entry>): Entry {
  const entry = entries.get(name);
  if (entry) return entry;
  const names = [...entries.keys()];
  const guess = didYouMean(name, names);
  throw new UsageError(`The kubeconfig has no ${kind} "${name}".`, [
    ...(guess ? [guess] : []),
    listing(kind, names),
  ]);
}

function listing(kind: string, names: string[]): string {
  if (names.length === 0) return `It has no ${kind}s at all: check --kubeconfig and KUBECONFIG.`;
  const more = names.length > NAMES_LISTED ? ` and ${names.length - NAMES_LISTED} more` : '';
  return `Its ${kind}s: ${names.toSorted().slice(0, NAMES_LISTED).join(', ')}${more}.`;
}

/** kubectl would try localhost:8080 here. We do not, because the user never chose what listens there. */
function noCluster(config: Kubeconfig): UsageError {
  if (config.contexts.size > 0) {
    return new UsageError('The kubeconfig has no current context.', [
      'Choose one with --context, or with:',
      shell`kubectl config use-context NAME`,
      listing('context', [...config.contexts.keys()]),
    ]);
  }
  return new UsageError(`No kubeconfig with a context was found (looked for ${config.files.join(', ')}).`, [
    'Name your kubeconfig with --kubeconfig FILE or the KUBECONFIG variable.',
  ]);
}

function serverUrl(name: string, { server = '' }: ClusterEntry): URL {
  // kubectl reads a bare host:port as plain HTTP.
  const address = server.includes('://') ? server : `http://${server}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw new UsageError(`The cluster "${name}" in the kubeconfig has no valid server address.`, [
    'Set its "server" to a URL such as https://HOST:6443.',
  ]);
}
