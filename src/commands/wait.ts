import { Args } from '@oclif/core';
import { ClusterCommand } from './base.ts';
import { outputFlag, waitFlags, writeOptions } from './flags.ts';

export class Wait extends ClusterCommand {
  static override summary = 'Wait until nothing holds a volume.';
  static override description =
    'Exits 0 once no pod holds the claim, no VolumeAttachment names its volume and no node reports it in use. It changes nothing.';
  static override examples = [
    {
      description: 'After scaling a workload down',
      command: '<%= config.bin %> wait pvc/jenkins-home --timeout 5m',
    },
  ];
  static override strict = false;
  static override args = { target: Args.string({ description: 'pvc/NAME or pv/NAME.' }) };
  static override flags = { ...waitFlags, ...outputFlag };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Wait);
    await this.withCluster(flags, async (session) => {
      const { wait } = await import('../flows/wait.ts');
      return wait(session, argv.map(String), writeOptions(flags));
    });
  }
}
