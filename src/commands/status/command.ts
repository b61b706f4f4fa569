import { Flags } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import { allNamespacesFlag, confirmFlags, operationArgs, outputFlag, writeOptions } from '../../cli/flags.ts';
import { UsageError } from '../../lib/errors.ts';
import { listOperations, prune, showOperation } from './status.ts';

export class Status extends ClusterCommand {
  static override summary = 'List operations, or show where one stands.';
  static override description =
    "With a name, shows each step's live state, whether the application is up, and the command to run next.";
  static override examples = [
    { description: 'All operations in the cluster', command: '<%= config.bin %> status -A' },
    {
      description: 'One operation, with the evidence that its volumes were unmounted',
      command: '<%= config.bin %> status jenkins -v',
    },
    { description: 'Remove the records of finished operations', command: '<%= config.bin %> status --prune' },
  ];
  static override strict = false;
  static override args = operationArgs;
  static completion: Completion = { operands: [['operations']] };
  static override flags = {
    'all-namespaces': allNamespacesFlag,
    prune: Flags.boolean({
      summary: 'Remove the records of finished operations, after which they cannot be rolled back.',
    }),
    ...confirmFlags,
    ...outputFlag,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Status);
    await this.withCluster(flags, (session) => {
      const words = argv.map(String);
      if (flags.prune) return prune(session, words, flags['all-namespaces'], writeOptions(flags));
      if (flags.out !== undefined || session.applying)
        throw new UsageError('status changes nothing without --prune, so it has no plan.', [
          'To save its output, pass -o yaml.',
        ]);
      return words.length > 0
        ? showOperation(session, words)
        : listOperations(session, flags['all-namespaces']);
    });
  }
}
