import { ClusterCommand, type Session } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import { operationArgs, writeFlags, writeOptions, type WriteOptions } from '../../cli/flags.ts';
import { rollbackAwaitsFinish } from '../../engine/journal/format.ts';
import type { Journal } from '../../engine/journal/read.ts';
import { adviceToGoOn } from '../../engine/journal/summary.ts';
import { directionOf } from '../../engine/run-plan.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { Refusal } from '../../lib/errors.ts';
import { canonical } from '../../lib/json.ts';
import { distinctBy } from '../../lib/lists.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { prepareRecovery } from '../../recovery/prepare.ts';
import { reportEnd } from '../../workflow/ended.ts';
import { findOperation } from '../../workflow/find-operation.ts';
import { confirmAndRun } from '../../workflow/operate.ts';
import { operationOf } from '../../workflow/operation.ts';
import { ownerUnchanged } from './owner-check.ts';
import { sourceNotReverted, sourceUnchanged } from './source-check.ts';

/** Whether the operation, or its rollback, has left something for `finish`, or a `finish` was cut off. */
export function awaitsFinish({ progress }: Journal): boolean {
  const isFinishing = progress.state === 'open' && directionOf(progress) === 'finish';
  return isFinishing || progress.state === 'parked' || rollbackAwaitsFinish(progress);
}

export async function prepareFinish(
  session: Session,
  journal: Journal,
  options: WriteOptions,
): Promise<PreparedOperation> {
  const operation = await prepareRecovery(session, operationOf(journal), journal, 'finish', options);
  const check = journal.progress.undoReached ? sourceNotReverted : sourceUnchanged;
  const found = await Promise.all([check, ownerUnchanged].map((one) => one(session.cluster, journal)));
  return { ...operation, findings: [...distinctBy(found.flat(), canonical), ...operation.findings] };
}

async function finish(session: Session, words: string[], options: WriteOptions): Promise<number> {
  const journal = await findOperation(session, words, 'parked');
  const { plan, progress } = journal;
  if (awaitsFinish(journal))
    return confirmAndRun(session, [await prepareFinish(session, journal, options)], options);
  if (progress.state !== 'open') return reportEnd(session, journal, options);
  throw new Refusal(
    `The ${plan.request.command} of ${kindName(plan.subject)} is not complete.`,
    adviceToGoOn(journal),
  );
}

export class Finish extends ClusterCommand {
  static override summary = 'Remove what was parked, once Helm or Git has the change.';
  static override description =
    'A migration does not delete a Deployment that a chart or a repository owns, because that source would recreate it on an empty claim. The Deployment is parked instead: kept at 0 replicas, and unable to start a pod. Once the source has changed, finish deletes the Deployment and its old claims, and unpauses Argo CD or Flux. After a rollback, it does the same for a StatefulSet that the source still had.';
  static override examples = [
    { description: 'See what it would do', command: '<%= config.bin %> finish jenkins --dry-run' },
    {
      description: 'After the helm upgrade or the commit',
      command: '<%= config.bin %> finish deploy/jenkins',
    },
  ];
  static override strict = false;
  static override args = operationArgs;
  static completion: Completion = { operands: [['operations']] };
  static override flags = writeFlags;

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Finish);
    await this.withCluster(flags, (session) => finish(session, argv.map(String), writeOptions(flags)));
  }
}
