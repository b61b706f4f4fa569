import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { dirname, isAbsolute, relative } from 'node:path';
import type { Session } from '../../cli/base.ts';
import { confirmFlags, connectionFlags, outputFlag, untilFlag } from '../../cli/flags.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { ref } from '../../kube/objects/kinds.ts';
import { UsageError } from '../../messages/errors.ts';
import { shell } from '../../messages/shell.ts';
import {
  SAVED_PLAN_KIND,
  SAVED_PLAN_VERSION,
  type SavedOperation,
  type SavedPlan,
} from '../../plan/saved.ts';
import type { PreparedOperation } from '../prepared-operation.ts';
import { recordOf } from './record.ts';

/** They say who runs a plan, where and when. `apply` takes them from its own command line, and never from the file. */
const FLAGS_OF_A_RUN = [
  ...Object.keys({ ...connectionFlags, ...confirmFlags, ...outputFlag, ...untilFlag }),
  'confirm-stopped',
];

export function isFlagOfRun(word: string): boolean {
  return FLAGS_OF_A_RUN.includes(/^--([^=]+)/.exec(word)?.[1] ?? '');
}

/** Changes the path of `migrate --to`, unless it is absolute or standard input. */
export function withPath(word: string, change: (path: string) => string): string {
  const path = /^--to=(.+)/s.exec(word)?.[1];
  return path && path !== '-' && !isAbsolute(path) ? `--to=${change(path)}` : word;
}

export async function identityOf(cluster: Cluster): Promise<SavedPlan['cluster']> {
  const system = await ignoreStatus([403], cluster.get(ref('Namespace', 'kube-system')));
  return { context: cluster.context, server: cluster.server, id: system?.metadata.uid };
}

/** Resolves to what to tell the user. `operationsOf` gets the plan's id. */
export async function savePlan(
  { cluster, commandLine: [command = '', ...words] }: Session,
  file: string,
  operationsOf: (id: string) => SavedOperation[],
): Promise<string[]> {
  const id = randomUUID();
  const plan: SavedPlan = {
    kind: SAVED_PLAN_KIND,
    version: SAVED_PLAN_VERSION,
    savedAt: new Date().toISOString(),
    cluster: await identityOf(cluster),
    namespace: cluster.namespace,
    command,
    arguments: words
      .filter((word) => !isFlagOfRun(word) && word !== '--')
      .map((word) => withPath(word, (path) => relative(dirname(file), path) || '.')),
    operations: operationsOf(id),
    id,
  };
  const { toJson, toYaml } = await import('../../manifest-files/write.ts');
  try {
    await writeFile(file, file.endsWith('.json') ? `${toJson(plan, '  ')}\n` : toYaml(plan));
  } catch (cause) {
    const { systemReason } = await import('../../manifest-files/read.ts');
    throw new UsageError(`Cannot write ${file}: ${systemReason(cause)}.`, ['Pass --out with another file.']);
  }
  const piped = words.includes('--to=-') ? ', with the same manifests on standard input' : '';
  return [
    `The plan is saved, and nothing was changed. To run it${piped}:`,
    shell`kubectl storage apply ${file}`,
  ];
}

export function saveOperations(
  session: Session,
  file: string,
  operations: PreparedOperation[],
): Promise<string[]> {
  return savePlan(session, file, (id) => operations.flatMap((operation) => recordOf(operation, id) ?? []));
}
