import { ClusterCommand, type Session } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import {
  maxDowntimeFlag,
  operationArgs,
  rollbackFlag,
  untilFlag,
  writeFlags,
  writeOptions,
  type WriteOptions,
  otherContextFlag,
} from '../../cli/flags.ts';
import { isEmpty } from '../../engine/journal/read.ts';
import { directionOf } from '../../engine/run-plan.ts';
import { prepareRecovery } from '../../recovery/prepare.ts';
import { reportEnd } from '../../workflow/ended.ts';
import { findOperation } from '../../workflow/find-operation.ts';
import { confirmAndRun, operate } from '../../workflow/operate.ts';
import { operationOf } from '../../workflow/operation.ts';

export async function resume(session: Session, words: string[], options: WriteOptions): Promise<number> {
  const journal = await findOperation(session, words);
  const { plan, progress } = journal;
  if (progress.state !== 'open') return reportEnd(session, journal, options);
  if (!(await isEmpty(session.cluster, journal))) {
    const operation = await prepareRecovery(
      session,
      operationOf(journal),
      journal,
      directionOf(progress),
      options,
    );
    return confirmAndRun(session, [operation], options);
  }
  const definition = operationOf(journal);
  const refusal = definition.whyNotRepeatable?.(plan.request);
  if (refusal) throw refusal;
  return operate(session, definition, [plan.request], options);
}

export class Resume extends ClusterCommand {
  static override summary = 'Finish an operation that was interrupted or failed.';
  static override description =
    'Continues from the journal, the record of the plan and its progress that an operation keeps in the cluster. It therefore works from any machine. An interrupted rollback continues as a rollback.';
  static override examples = [
    { description: 'See what it would do', command: '<%= config.bin %> resume jenkins --dry-run' },
    {
      description: 'Go on after powering off a node that cannot report',
      command: '<%= config.bin %> resume deploy/jenkins --confirm-stopped node-2',
    },
  ];
  static override strict = false;
  static override args = operationArgs;
  static completion: Completion = { operands: [['operations']] };
  static override flags = {
    ...rollbackFlag,
    ...untilFlag,
    ...maxDowntimeFlag,
    ...otherContextFlag,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Resume);
    await this.withCluster(flags, (session) => resume(session, argv.map(String), writeOptions(flags)));
  }
}
