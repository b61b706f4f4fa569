import { ClusterCommand } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import {
  confirmFlags,
  labelFlag,
  operationArgs,
  outputFlag,
  waitFlags,
  writeOptions,
  otherContextFlag,
} from '../../cli/flags.ts';
import { abandon } from './abandon.ts';

export class Abandon extends ClusterCommand {
  static override summary = 'Close an operation that cannot be resumed or rolled back.';
  static override description =
    'Sets every volume to Retain, unlocks the volumes and workloads, and prints their state and the commands to run. It neither stops nor starts the application.';
  static override examples = [
    { description: 'See what it would do', command: '<%= config.bin %> abandon jenkins --dry-run' },
    { description: 'Give up a move', command: '<%= config.bin %> abandon pvc/data' },
  ];
  static override strict = false;
  static override args = operationArgs;
  static completion: Completion = { operands: [['operations']] };
  static override flags = {
    ...outputFlag,
    ...confirmFlags,
    ...labelFlag,
    ...otherContextFlag,
    timeout: waitFlags.timeout,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Abandon);
    await this.withCluster(flags, (session) => abandon(session, argv.map(String), writeOptions(flags)));
  }
}
