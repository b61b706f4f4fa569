import { Args, Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import {
  confirmFlags,
  labelFlag,
  outputFlag,
  stoppingFlags,
  waitFlags,
  writeOptions,
  type WriteOptions,
} from '../../cli/flags.ts';
import { parseTarget } from '../../cli/targets.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { UsageError } from '../../messages/errors.ts';
import { operate } from '../../run/operate.ts';
import { resizePlanner } from './plan.ts';
import type { ResizeRequest } from './request.ts';

type Choices = Omit<ResizeRequest, 'command' | 'target'>;

export function resize(
  session: Session,
  words: string[],
  choices: Choices,
  options: WriteOptions,
): Promise<number> {
  const target = parseTarget(
    words,
    ['StatefulSet', 'Deployment', 'PersistentVolumeClaim'],
    session.cluster.namespace,
  );
  if (choices.template !== undefined && target.kind !== 'StatefulSet')
    throw new UsageError(`${kindName(target)} has no claim templates.`, [
      'Leave --template out, or name a StatefulSet.',
    ]);
  const request: ResizeRequest = { command: 'resize', target, ...choices, size: parseSize(choices.size) };
  return operate(session, resizePlanner, [request], options);
}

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
    await this.withCluster(flags, (session) => {
      const choices = { size: flags.size, template: flags.template, sourcePaused: flags['source-paused'] };
      return resize(session, argv.map(String), choices, writeOptions(flags));
    });
  }
}
