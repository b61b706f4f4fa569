import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from './base.ts';
import { stoppingFlags, writeFlags, writeOptions } from './flags.ts';

export class Rebind extends ClusterCommand {
  static override summary = 'Rescue a Released volume into a claim.';
  static override description =
    'Creates the claim and binds the volume to it, without ever leaving the volume free for another claim to take. Deployments and StatefulSets that name the claim are stopped meanwhile.';
  static override examples = [
    {
      description: 'Get back the data of a deleted claim',
      command: '<%= config.bin %> rebind pv/pvc-0a1b2c3d wiki-data',
    },
    {
      description: 'Put it in the place of a new, empty claim',
      command: '<%= config.bin %> rebind pv/pvc-0a1b2c3d data-wiki-0 --replace',
    },
  ];
  static override strict = false;
  static override args = {
    volume: Args.string({ description: 'The volume: NAME or pv/NAME.' }),
    claim: Args.string({ description: 'The name of the claim that is to have it.' }),
  };
  static override flags = {
    replace: Flags.boolean({
      summary: 'Take the place of the volume that the claim has now, which is retained.',
    }),
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Rebind);
    await this.withCluster(flags, async (session) => {
      const { rebind } = await import('../flows/rebind.ts');
      const choices = { replace: flags.replace, sourcePaused: flags['source-paused'] };
      return rebind(session, argv.map(String), choices, writeOptions(flags));
    });
  }
}
