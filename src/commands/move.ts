import { Args, Flags } from '@oclif/core';
import { DEFAULT_COPY_IMAGE } from '../model/copy.ts';
import { ClusterCommand } from './base.ts';
import { snapshotFlag, stoppingFlags, writeFlags, writeOptions } from './flags.ts';

export class Move extends ClusterCommand {
  static override summary = 'Copy claims to other storage, smaller too, under the same names.';
  static override description =
    'Copies with rsync while the application runs, then stops it, copies what changed, compares checksums and swaps the volumes. If the copy fails, the application goes back on its old volume. The old volume is always retained.';
  static override examples = [
    { description: 'Move a claim to another class', command: '<%= config.bin %> move pvc/data --class fast' },
    {
      description: "Shrink a StatefulSet's claims, and its template",
      command: '<%= config.bin %> move sts/db --class standard --size 5Gi',
    },
    {
      description: "Put a Deployment's claims on shared storage",
      command: '<%= config.bin %> move deploy/web --class nfs --access-mode ReadWriteMany',
    },
  ];
  static override strict = false;
  static override args = {
    target: Args.string({ description: 'pvc/NAME, deploy/NAME or sts/NAME.' }),
  };
  static override flags = {
    class: Flags.string({ summary: 'The StorageClass to move to.', helpValue: 'CLASS', required: true }),
    size: Flags.string({
      summary: "The size of each new volume; the old one's by default.",
      helpValue: 'SIZE',
    }),
    'access-mode': Flags.string({
      summary: 'ReadWriteOnce, ReadWriteOncePod or ReadWriteMany; as before by default.',
      helpValue: 'MODE',
    }),
    image: Flags.string({
      summary: `An image with sh and rsync, in place of ${DEFAULT_COPY_IMAGE}.`,
      helpValue: 'IMAGE',
    }),
    ...snapshotFlag,
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Move);
    await this.withCluster(flags, async (session) => {
      const { move } = await import('../flows/move.ts');
      const { class: className, size, image, snapshot } = flags;
      const options = {
        className,
        size,
        image,
        snapshot,
        accessMode: flags['access-mode'],
        sourcePaused: flags['source-paused'],
      };
      return move(session, argv.map(String), options, writeOptions(flags));
    });
  }
}
