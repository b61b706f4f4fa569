import { Args, Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import { snapshotFlag, stoppingFlags, writeFlags, writeOptions, type WriteOptions } from '../../cli/flags.ts';
import { parseTarget, validName } from '../../cli/targets.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { WRITABLE_MODES } from '../../kube/objects/volumes.ts';
import { UsageError } from '../../messages/errors.ts';
import { operate } from '../../run/operate.ts';
import { DEFAULT_COPY_IMAGE } from '../../steps/shared/copy-protocol.ts';
import { movePlanner } from './plan.ts';
import type { MoveRequest } from './request.ts';

/** The options as typed, before validation. */
type MoveOptions = Omit<MoveRequest, 'command' | 'target' | 'accessMode'> & { accessMode?: string };

/** Accepts the full name, or the abbreviation that `kubectl get pvc` prints. */
function parseAccessMode(text: string): MoveRequest['accessMode'] {
  const names = Object.entries(WRITABLE_MODES).find((pair) =>
    pair.some((word) => word.toLowerCase() === text.toLowerCase()),
  );
  if (names) return names[1];
  throw new UsageError(`--access-mode ${JSON.stringify(text)} is not a mode that a copy can be written to.`, [
    `Give one of ${Object.values(WRITABLE_MODES).join(', ')}.`,
  ]);
}

function validImage(image: string): string {
  if (/^\w[\w./:@-]{0,511}$/.test(image)) return image;
  throw new UsageError(`--image ${JSON.stringify(image)} is not the name of an image.`, [
    'Write it like registry.example.com/tools/rsync:3.4.',
  ]);
}

export function move(
  session: Session,
  words: string[],
  options: MoveOptions,
  write: WriteOptions,
): Promise<number> {
  const { className, size, accessMode, image } = options;
  const request: MoveRequest = {
    ...options,
    command: 'move',
    target: parseTarget(
      words,
      ['PersistentVolumeClaim', 'Deployment', 'StatefulSet'],
      session.cluster.namespace,
    ),
    className: validName(className, 'class name'),
    size: size === undefined ? undefined : parseSize(size),
    accessMode: accessMode === undefined ? undefined : parseAccessMode(accessMode),
    image: image === undefined ? undefined : validImage(image),
  };
  return operate(session, movePlanner, [request], write);
}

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
    await this.withCluster(flags, (session) => {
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
