import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import {
  newPolicyFlag,
  stoppingFlags,
  writeFlags,
  writeOptions,
  imageFlag,
  imageOf,
} from '../../cli/flags.ts';
import { parseTarget, validName } from '../../cli/targets.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { UsageError } from '../../lib/errors.ts';
import { given } from '../../lib/given.ts';
import { shell, script } from '../../lib/shell.ts';
import { operate } from '../../workflow/operate.ts';
import { restoreOperation } from './operation.ts';
import type { Pair, RestoreRequest } from './request.ts';

const USAGE = shell`kubectl storage restore volumesnapshot/NAME CLAIM ${script`[volumesnapshot/NAME CLAIM ...]`}`;

/** Parses SNAPSHOT CLAIM pairs. Exactly three words are read as one pair: `volumesnapshot NAME CLAIM`. */
function parsePairs(words: string[], namespace: string): [Pair, ...Pair[]] {
  const width = words.length === 3 && !words[0]?.includes('/') ? 3 : 2;
  if (words.length === 0 || words.length % width !== 0)
    throw new UsageError('Name the snapshot, and the claim that is to have its data.', [USAGE]);
  const pairAt = (index: number): Pair => {
    const own = words.slice(index * width, (index + 1) * width);
    return {
      snapshot: parseTarget(own.slice(0, -1), ['VolumeSnapshot'], namespace, 'VolumeSnapshot').name,
      claim: parseTarget(own.slice(-1), ['PersistentVolumeClaim'], namespace, 'PersistentVolumeClaim').name,
    };
  };
  const others = Array.from({ length: words.length / width - 1 }, (_, index) => pairAt(index + 1));
  const claims = [pairAt(0), ...others].map(({ claim }) => claim);
  const twice = claims.find((claim, index) => claims.indexOf(claim) < index);
  if (twice) throw new UsageError(`pvc/${twice} is named twice.`, ['Give each claim one snapshot.']);
  return [pairAt(0), ...others];
}

export class Restore extends ClusterCommand {
  static override summary = 'Bring a VolumeSnapshot back, into a new claim or in place of one.';
  static override description =
    'Makes a volume from each snapshot and tries to mount it, while the application runs. With --replace, it then stops the application, swaps the volumes and starts it again. The replaced volume is retained.';
  static override examples = [
    {
      description: 'Into a new claim',
      command: '<%= config.bin %> restore volumesnapshot/data-0a1b2c3d-1 data-copy',
    },
    {
      description: 'Take the application back to a snapshot',
      command: '<%= config.bin %> restore volumesnapshot/data-0a1b2c3d-1 data --replace',
    },
    {
      description: 'Restore several claims together, in one outage',
      command: '<%= config.bin %> restore data-0a1b2c3d-1 data wal-0a1b2c3d-1 wal --replace',
    },
  ];
  static override strict = false;
  static override args = {
    snapshot: Args.string({ description: 'The snapshot: NAME or volumesnapshot/NAME.' }),
    claim: Args.string({
      description: 'The name of the claim that is to have its data. More pairs may follow.',
    }),
  };
  static completion: Completion = {
    operands: [['VolumeSnapshot'], ['PersistentVolumeClaim']],
    repeats: true,
    bareKind: 'pvc',
  };
  static override flags = {
    replace: Flags.boolean({
      summary: 'If the claim already has a volume, replace that volume. The replaced volume is retained.',
    }),
    alone: Flags.boolean({
      summary: 'Restore these snapshots without the others that were taken together with them.',
    }),
    'discard-writes': Flags.boolean({
      summary:
        'Restore the same snapshot again. Data written since the last restore stays on the replaced volume.',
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
    ...imageFlag("The image of the pod that tries to mount the volume; by default the application's."),
    ...newPolicyFlag,
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Restore);
    await this.withCluster(flags, (session) => {
      const [first, ...others] = parsePairs(argv.map(String), session.cluster.namespace);
      if (flags['discard-writes'] && !flags.replace)
        throw new UsageError('--discard-writes has no effect without --replace.', ['Pass both, or neither.']);
      const request: RestoreRequest = {
        command: 'restore',
        ...first,
        others: others.length > 0 ? others : undefined,
        alone: flags.alone,
        discardWrites: flags['discard-writes'],
        image: imageOf(flags.image),
        replace: flags.replace,
        className: given(flags.class, (text) => validName(text, 'class name')),
        size: given(flags.size, parseSize),
        node: given(flags.node, (text) => validName(text, 'node name')),
        restoreReclaimPolicy: flags['restore-reclaim-policy'],
        sourcePaused: flags['source-paused'],
      };
      return operate(session, restoreOperation, [request], writeOptions(flags));
    });
  }
}
