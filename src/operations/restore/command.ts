import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import { stoppingFlags, writeFlags, writeOptions } from '../../cli/flags.ts';
import { parseTarget, validName } from '../../cli/targets.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { UsageError } from '../../messages/errors.ts';
import { operate } from '../../run/operate.ts';
import { restorePlanner } from './plan.ts';
import type { RestoreRequest } from './request.ts';

export class Restore extends ClusterCommand {
  static override summary = 'Bring a VolumeSnapshot back, into a new claim or in place of one.';
  static override description =
    'Makes a volume from the snapshot while the application runs. With --replace, it then stops the application, swaps the volumes and starts it again. The displaced volume is retained.';
  static override examples = [
    {
      description: 'Into a new claim',
      command: '<%= config.bin %> restore volumesnapshot/data-0a1b2c3d-1 data-copy',
    },
    {
      description: 'Take the application back to it',
      command: '<%= config.bin %> restore volumesnapshot/data-0a1b2c3d-1 data --replace',
    },
  ];
  static override strict = false;
  static override args = {
    snapshot: Args.string({ description: 'The snapshot: NAME or volumesnapshot/NAME.' }),
    claim: Args.string({ description: 'The name of the claim that is to have its data.' }),
  };
  static override flags = {
    replace: Flags.boolean({
      summary: 'Take the place of the volume that the claim has now, which is retained.',
    }),
    class: Flags.string({
      summary: "The StorageClass; by default the claim's, or that of the snapshot's source.",
      helpValue: 'CLASS',
    }),
    size: Flags.string({
      summary: "The size of the volume; by default the snapshot's, or the claim's if that is more.",
      helpValue: 'SIZE',
    }),
    node: Flags.string({ summary: 'The node that must be able to mount the volume.', helpValue: 'NODE' }),
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Restore);
    await this.withCluster(flags, (session) => {
      const [words, { namespace }] = [argv.map(String), session.cluster];
      if (words.length < 2)
        throw new UsageError('Name the snapshot, and the claim that is to have its data.', [
          'kubectl storage restore volumesnapshot/NAME CLAIM',
        ]);
      const request: RestoreRequest = {
        command: 'restore',
        snapshot: parseTarget(words.slice(0, -1), ['VolumeSnapshot'], namespace, 'VolumeSnapshot').name,
        claim: parseTarget(words.slice(-1), ['PersistentVolumeClaim'], namespace, 'PersistentVolumeClaim')
          .name,
        replace: flags.replace,
        className: flags.class === undefined ? undefined : validName(flags.class, 'class name'),
        size: flags.size === undefined ? undefined : parseSize(flags.size),
        node: flags.node === undefined ? undefined : validName(flags.node, 'node name'),
        sourcePaused: flags['source-paused'],
      };
      return operate(session, restorePlanner, [request], writeOptions(flags));
    });
  }
}
