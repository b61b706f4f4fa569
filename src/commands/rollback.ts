import { ClusterCommand } from './base.ts';
import { operationArgs, writeFlags, writeOptions } from './flags.ts';

export class Rollback extends ClusterCommand {
  static override summary = 'Undo an operation, finished or not.';
  static override description =
    'Plans from the cluster as it is now. Brings back the workload, claim name and reclaim policy, and keeps the replica count and later edits. After a migration, all that has been written since stays on the disk.';
  static override examples = [
    { description: 'See what it would do', command: '<%= config.bin %> rollback jenkins --dry-run' },
    { description: 'Go back to the Deployment', command: '<%= config.bin %> rollback deploy/jenkins' },
  ];
  static override strict = false;
  static override args = operationArgs;
  static override flags = writeFlags;

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Rollback);
    await this.withCluster(flags, async (session) => {
      const { rollback } = await import('../flows/recover.ts');
      return rollback(session, argv.map(String), writeOptions(flags));
    });
  }
}
