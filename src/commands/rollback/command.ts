import { Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import {
  operationArgs,
  writeFlags,
  writeOptions,
  type WriteOptions,
  otherContextFlag,
} from '../../cli/flags.ts';
import { releaseMeant, rollBackRelease } from '../upgrade/way-back.ts';
import { isEmpty } from '../../engine/journal/read.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { Refusal } from '../../lib/errors.ts';
import { prepareRecovery } from '../../recovery/prepare.ts';
import { traitsOf } from '../../storage/traits.ts';
import { discardEmpty, reportEnd } from '../../workflow/ended.ts';
import { findOperation } from '../../workflow/find-operation.ts';
import { confirmAndRun } from '../../workflow/operate.ts';
import { operationOf } from '../../workflow/operation.ts';

export async function rollback(session: Session, words: string[], options: WriteOptions): Promise<number> {
  const release = await releaseMeant(session, words);
  if (release) return rollBackRelease(session, release, options);
  const journal = await findOperation(session, words, 'reversible');
  const { request, subject } = journal.plan;
  if (journal.progress.state === 'completed' && traitsOf(request).isFinal)
    throw new Refusal(
      `The ${request.command} of ${kindName(subject)} is complete, and cannot be rolled back.`,
      journal.plan.notes,
    );
  if (['rolled-back', 'abandoned'].includes(journal.progress.state))
    return reportEnd(session, journal, options);
  if (await isEmpty(session.cluster, journal)) return discardEmpty(session, journal, options);
  const direction = journal.progress.undoReached === 'finish' ? 'finish' : 'rollback';
  const asks = session.terminal.canAsk && !options.yes && !options.dryRun;
  const discardWrites = options.discardWrites ?? (asks ? 'ask' : undefined);
  const operation = await prepareRecovery(session, operationOf(journal), journal, direction, {
    ...options,
    discardWrites,
  });
  return confirmAndRun(session, [operation], options);
}

export class Rollback extends ClusterCommand {
  static override summary = 'Roll back an operation, finished or not.';
  static override description =
    'Plans from the cluster as it is now. Brings back the workload, claim name and reclaim policy, and keeps the replica count and later edits. After a migration, all that has been written since stays on the disk. After a move or a --replace, it is refused once the application may have been Ready on the new volume, where it may have written data. It then prints a way back that keeps those writes.';
  static override examples = [
    { description: 'See what it would do', command: '<%= config.bin %> rollback jenkins --dry-run' },
    { description: 'Go back to the Deployment', command: '<%= config.bin %> rollback deploy/jenkins' },
    {
      description: 'Take back the upgrade of a whole Helm release',
      command: '<%= config.bin %> rollback release/wiki',
    },
  ];
  static override strict = false;
  static override args = operationArgs;
  static completion: Completion = { operands: [['operations']] };
  static override flags = {
    'discard-writes': Flags.boolean({
      summary: 'Go back to older data, without what was written since a move or a --replace.',
    }),
    ...otherContextFlag,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Rollback);
    await this.withCluster(flags, (session) =>
      rollback(session, argv.map(String), { ...writeOptions(flags), discardWrites: flags['discard-writes'] }),
    );
  }
}
