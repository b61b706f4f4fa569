import { Args, Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import { snapshotFlag, stoppingFlags, writeFlags, writeOptions, type WriteOptions } from '../../cli/flags.ts';
import { parseTarget, validName } from '../../cli/targets.ts';
import { ZONE } from '../../kube/objects/scheduling.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { WRITABLE_MODES } from '../../kube/objects/volumes.ts';
import { UsageError } from '../../messages/errors.ts';
import { operate } from '../../run/operate.ts';
import { parseResources } from './copy-resources.ts';
import { movePlanner } from './plan.ts';
import type { MoveRequest } from './request.ts';

/** The options as typed, before validation. */
type MoveOptions = Omit<MoveRequest, 'command' | 'target' | 'accessMode' | 'resources'> & {
  accessMode?: string;
  resources?: string;
};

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

function validZone(zone: string): string {
  if (/^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i.test(zone)) return zone;
  throw new UsageError(`--zone ${JSON.stringify(zone)} is not the name of a zone.`, [
    'To see the zones:',
    `kubectl get nodes -L ${ZONE}`,
  ]);
}

export function move(
  session: Session,
  words: string[],
  options: MoveOptions,
  write: WriteOptions,
): Promise<number> {
  const { className, size, accessMode, zone, node, image, resources } = options;
  const given = <T>(text: string | undefined, parse: (text: string) => T): T | undefined =>
    text === undefined ? undefined : parse(text);
  const request: MoveRequest = {
    ...options,
    command: 'move',
    target: parseTarget(
      words,
      ['PersistentVolumeClaim', 'Deployment', 'StatefulSet'],
      session.cluster.namespace,
    ),
    className: given(className, (text) => validName(text, 'class name')),
    size: given(size, parseSize),
    accessMode: given(accessMode, parseAccessMode),
    zone: given(zone, validZone),
    node: given(node, (text) => validName(text, 'node name')),
    image: given(image, validImage),
    resources: given(resources, parseResources),
  };
  if ([className, size, accessMode, zone, node].every((option) => option === undefined))
    throw new UsageError('Say where the data is to go.', [
      'Pass --class, --size, --access-mode, --zone or --node.',
    ]);
  return operate(session, movePlanner, [request], write);
}

export class Move extends ClusterCommand {
  static override summary = 'Copy claims to another class, size, zone or node, under the same names.';
  static override description =
    'Copies with rsync and compares checksums while the application runs, then stops it, does the same for what changed, and swaps the volumes. If the copy fails, the application goes back on its old volume. The old volume is always retained.';
  static override examples = [
    { description: 'Move a claim to another class', command: '<%= config.bin %> move pvc/data --class fast' },
    {
      description: 'Move a StatefulSet one replica at a time',
      command: '<%= config.bin %> move sts/db --class fast --rolling',
    },
    {
      description: "Shrink a StatefulSet's claims, and its template",
      command: '<%= config.bin %> move sts/db --size 5Gi',
    },
    {
      description: 'Take a volume to another zone',
      command: '<%= config.bin %> move pvc/data --zone eu-west-1b',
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
    class: Flags.string({
      summary: 'The StorageClass to move to; as before by default.',
      helpValue: 'CLASS',
    }),
    size: Flags.string({
      summary: "The size of each new volume; the old one's by default.",
      helpValue: 'SIZE',
    }),
    'access-mode': Flags.string({
      summary: 'ReadWriteOnce, ReadWriteOncePod or ReadWriteMany; as before by default.',
      helpValue: 'MODE',
    }),
    zone: Flags.string({ summary: 'The zone to move to.', helpValue: 'ZONE', exclusive: ['node'] }),
    node: Flags.string({
      summary: 'The node that must be able to mount the new volumes.',
      helpValue: 'NODE',
    }),
    rolling: Flags.boolean({
      summary: 'Stop one replica of a StatefulSet at a time, within its PodDisruptionBudget.',
    }),
    verify: Flags.option({
      options: ['changed', 'full'] as const,
      summary: 'The files to compare in the downtime: by default, those that may have changed.',
    })(),
    cold: Flags.boolean({ summary: 'Copy nothing while the application runs.' }),
    'copy-as-owner': Flags.boolean({ summary: "Copy as the application's user, not as root." }),
    'copy-resources': Flags.string({
      summary: 'The requests and limits of each copy pod, such as cpu=2,memory=4Gi or limits.memory=8Gi.',
      helpValue: 'LIST',
    }),
    image: Flags.string({
      summary: 'An image with sh and rsync, and with stunnel for a copy over the network.',
      helpValue: 'IMAGE',
    }),
    ...snapshotFlag,
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Move);
    await this.withCluster(flags, (session) => {
      const { class: className, size, zone, node, rolling, cold, image, snapshot } = flags;
      const options = {
        className,
        size,
        zone,
        node,
        rolling,
        cold,
        image,
        snapshot,
        verifyFull: flags.verify === 'full' || undefined,
        asOwner: flags['copy-as-owner'],
        resources: flags['copy-resources'],
        accessMode: flags['access-mode'],
        sourcePaused: flags['source-paused'],
      };
      return move(session, argv.map(String), options, writeOptions(flags));
    });
  }
}
