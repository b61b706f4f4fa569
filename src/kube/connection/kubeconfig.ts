import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { UsageError } from '../../lib/errors.ts';
import { readKubeconfigFile } from './kubeconfig-file.ts';
import type { ClusterEntry, ContextEntry, UserEntry } from './kubeconfig-schema.ts';

export interface Kubeconfig {
  /** The paths that were tried, whether or not the files exist. */
  files: string[];
  currentContext: string;
  clusters: Map<string, ClusterEntry>;
  users: Map<string, UserEntry>;
  contexts: Map<string, ContextEntry>;
}

/**
 * Merges the files as kubectl does. The first file that sets the current context wins. So does the first file that
 * defines a cluster, user or context of a given name: fields from later files are not added to it.
 */
export function loadKubeconfig(explicitFile?: string): Kubeconfig {
  const merged: Kubeconfig = {
    files: explicitFile ? [explicitFile] : defaultFiles(),
    currentContext: '',
    clusters: new Map(),
    users: new Map(),
    contexts: new Map(),
  };
  for (const file of merged.files) {
    const config = readKubeconfigFile(file);
    if (!config && explicitFile) {
      throw new UsageError(`The kubeconfig ${file} does not exist.`, ['Check the path after --kubeconfig.']);
    }
    merged.currentContext ||= config?.['current-context'] ?? '';
    for (const { name, cluster } of config?.clusters ?? []) keepFirst(merged.clusters, name, cluster ?? {});
    for (const { name, user } of config?.users ?? []) keepFirst(merged.users, name, user ?? {});
    for (const { name, context } of config?.contexts ?? []) keepFirst(merged.contexts, name, context ?? {});
  }
  return merged;
}

function defaultFiles(): string[] {
  const listed = process.env.KUBECONFIG;
  return listed
    ? [...new Set(listed.split(delimiter).filter(Boolean))]
    : [join(homedir(), '.kube', 'config')];
}

function keepFirst<Entry>(entries: Map<string, Entry>, name: string | undefined, entry: Entry): void {
  if (!entries.has(name ?? '')) entries.set(name ?? '', entry);
}
