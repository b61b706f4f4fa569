import { ClusterCommand } from './base.ts';
import { operationArgs, writeFlags, writeOptions } from './flags.ts';

export class Finish extends ClusterCommand {
  static override summary = 'Remove what was parked, once Helm or Git has the change.';
  static override description =
    'A Deployment that a chart or a repository owns is parked, not deleted, since it would be put back blank. When the source has changed, this deletes it and its old claims, and unpauses Argo CD or Flux.';
  static override examples = [
    { description: 'See what it would do', command: '<%= config.bin %> finish jenkins --dry-run' },
    {
      description: 'After the helm upgrade or the commit',
      command: '<%= config.bin %> finish deploy/jenkins',
    },
  ];
  static override strict = false;
  static override args = operationArgs;
  static override flags = writeFlags;

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Finish);
    await this.withCluster(flags, async (session) => {
      const { finish } = await import('../flows/recover.ts');
      return finish(session, argv.map(String), writeOptions(flags));
    });
  }
}
