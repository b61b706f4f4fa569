import { ClusterCommand } from './base.ts';
import { operationArgs, rollbackFlag, writeFlags, writeOptions } from './flags.ts';

export class Resume extends ClusterCommand {
  static override summary = 'Finish an operation that was interrupted or failed.';
  static override description =
    'Goes on from the journal in the cluster, from any machine. An interrupted rollback goes on rolling back.';
  static override examples = [
    { description: 'See what it would do', command: '<%= config.bin %> resume jenkins --dry-run' },
    {
      description: 'Go on after powering off a node that cannot report',
      command: '<%= config.bin %> resume deploy/jenkins --confirm-stopped node-2',
    },
  ];
  static override strict = false;
  static override args = operationArgs;
  static override flags = { ...rollbackFlag, ...writeFlags };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Resume);
    await this.withCluster(flags, async (session) => {
      const { resume } = await import('../flows/recover.ts');
      return resume(session, argv.map(String), writeOptions(flags));
    });
  }
}
