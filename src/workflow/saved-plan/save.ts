import { randomUUID } from 'node:crypto';
import { constants, open } from 'node:fs/promises';
import { dirname, isAbsolute, relative } from 'node:path';
import type { Session } from '../../cli/base.ts';
import { confirmFlags, connectionFlags, outputFlag, showSecretsFlag, untilFlag } from '../../cli/flags.ts';
import { count } from '../../cli/views/text.ts';
import {
  leftOutOf,
  operationsToRun,
  SAVED_PLAN_KIND,
  SAVED_PLAN_VERSION,
  type SavedOperation,
  type SavedPlan,
} from '../../engine/plan/saved.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { ref } from '../../kube/objects/kinds.ts';
import { UsageError, systemReason } from '../../lib/errors.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { recordsOf } from './record.ts';
import { summaryOf } from './summary.ts';

/**
 * The flags that say who runs a plan, where and when. `apply` takes them from its own command line, never from the
 * file.
 */
const FLAGS_OF_A_RUN = [
  ...Object.keys({ ...connectionFlags, ...confirmFlags, ...outputFlag, ...showSecretsFlag, ...untilFlag }),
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

/** The mode given to `open` applies only to a new file, so an existing file is made private before it is written. */
async function writePrivately(path: string, text: string): Promise<void> {
  const file = await open(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
  try {
    if ((await file.stat()).isFile()) {
      await file.chmod(0o600);
      await file.truncate();
    }
    await file.writeFile(text);
  } finally {
    await file.close();
  }
}

/** Resolves to what to tell the user. `operationsOf` gets the plan's id. */
export async function savePlan(
  { cluster, commandLine: [command = '', ...words] }: Session,
  file: string,
  operationsOf: (id: string) => Promise<SavedOperation[]>,
): Promise<Advice[]> {
  const id = randomUUID();
  const operations = await operationsOf(id);
  const leftOut = leftOutOf({ operations });
  const content = {
    namespace: cluster.namespace,
    command,
    arguments: words
      .filter((word) => !isFlagOfRun(word) && word !== '--')
      .map((word) => withPath(word, (path) => relative(dirname(file), path) || '.')),
    operations: operationsToRun({ operations }),
    leftOut: leftOut.length > 0 ? leftOut : undefined,
  };
  const summary = summaryOf(content);
  const isJson = file.endsWith('.json');
  const plan: SavedPlan = {
    kind: SAVED_PLAN_KIND,
    version: SAVED_PLAN_VERSION,
    summary: isJson ? summary : `${summary.join('\n')}\n`,
    savedAt: new Date().toISOString(),
    cluster: await identityOf(cluster),
    ...content,
    id,
  };
  const { toJson, toYaml } = await import('../../yaml/write.ts');
  try {
    await writePrivately(file, isJson ? `${toJson(plan, '  ')}\n` : toYaml(plan));
  } catch (cause) {
    throw new UsageError(`Cannot write ${file}: ${systemReason(cause)}.`, ['Pass --out with another file.']);
  }
  const piped = words.includes('--to=-') ? ', with the same manifests on standard input' : '';
  const without = leftOut.length > 0 ? ` without ${count(leftOut.length, 'refused operation')}` : '';
  return [
    `The plan is saved${without}, and nothing was changed. To run it${piped}:`,
    shell`kubectl storage apply ${file}`,
  ];
}

export function saveOperations(
  session: Session,
  file: string,
  operations: PreparedOperation[],
): Promise<Advice[]> {
  return savePlan(session, file, async (id) => {
    const records = await recordsOf(session.cluster, operations, { id, version: SAVED_PLAN_VERSION });
    return records.filter((record) => record !== undefined);
  });
}
