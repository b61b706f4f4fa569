import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from './base.ts';
import { confirmFlags, labelFlag, outputFlag, stoppingFlags, waitFlags, writeOptions } from './flags.ts';

export class Resize extends ClusterCommand {
  static override summary = "Grow claims, and a StatefulSet's claim template with them.";
  static override description =
    'Grows every claim of the template, those of scaled-down replicas too, replaces the StatefulSet without touching its pods, and waits for the real capacity. Nothing restarts. A claim cannot shrink back.';
  static override examples = [
    {
      description: "Grow a StatefulSet's disks",
      command: '<%= config.bin %> resize sts/postgres --size 20Gi',
    },
    {
      description: 'Grow one of its templates',
      command: '<%= config.bin %> resize sts/postgres --template wal --size 5Gi',
    },
    { description: 'Grow one claim', command: '<%= config.bin %> resize pvc/uploads --size 100Gi' },
  ];
  static override strict = false;
  static override args = {
    target: Args.string({ description: 'sts/NAME, deploy/NAME or pvc/NAME.' }),
  };
  static override flags = {
    size: Flags.string({ summary: 'The new size, such as 20Gi.', helpValue: 'SIZE', required: true }),
    template: Flags.string({ summary: 'The claim template, if there are several.', helpValue: 'NAME' }),
    'source-paused': stoppingFlags['source-paused'],
    ...outputFlag,
    ...confirmFlags,
    ...labelFlag,
    timeout: waitFlags.timeout,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Resize);
    await this.withCluster(flags, async (session) => {
      const { resize } = await import('../flows/resize.ts');
      const choices = { size: flags.size, template: flags.template, sourcePaused: flags['source-paused'] };
      return resize(session, argv.map(String), choices, writeOptions(flags));
    });
  }
}
