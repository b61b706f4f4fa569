import { Args, Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import { type Completion, CLAIMS_AND_OWNERS } from '../../cli/completion/operands.ts';
import {
  batchFlags,
  confirmFlags,
  labelFlag,
  outputFlag,
  stoppingFlags,
  waitFlags,
  writeOptions,
  type WriteOptions,
} from '../../cli/flags.ts';
import { parseTargets } from '../../cli/targets.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { operateOnMany } from '../../workflow/batch.ts';
import { assertOneWay, readCandidates, selectionOf, type Selection } from '../../workflow/selection.ts';
import { requestsOf } from './batch.ts';
import { resizeOperation } from './operation.ts';
import type { Choices, ResizeRequest } from './request.ts';

async function requestsFor(
  { cluster, terminal }: Session,
  selection: Selection,
  choices: Choices,
): Promise<ResizeRequest[]> {
  const targets = parseTargets(
    selection.names,
    ['StatefulSet', 'Deployment', 'PersistentVolumeClaim'],
    cluster.namespace,
  );
  const unfit = choices.template !== undefined && targets.find(({ kind }) => kind !== 'StatefulSet');
  if (unfit)
    throw new UsageError(`${kindName(unfit)} has no claim templates.`, [
      'Leave --template out, or name a StatefulSet.',
    ]);
  if (targets.length > 0) return targets.map((target) => ({ command: 'resize', target, ...choices }));
  const requests = requestsOf(await readCandidates(cluster, selection, 'resize'), {
    ...choices,
    selector: selection.selector,
  });
  if (requests.length === 0) terminal.say(`No claim that is selected has less than ${choices.size}.`);
  return requests;
}

export async function resize(
  session: Session,
  selection: Selection,
  typed: Choices,
  options: WriteOptions,
): Promise<number> {
  assertOneWay(selection, [
    shell`kubectl storage resize pvc/data --size 20Gi`,
    shell`kubectl storage resize -l app=db --size 20Gi`,
  ]);
  const size = parseSize(typed.size);
  const requests = await requestsFor(session, selection, { ...typed, size });
  const members = requests.map((request) => ({ namespace: request.target.namespace ?? '', request }));
  const isOne = requests.length === 1 && selection.names.length > 0;
  return operateOnMany(session, resizeOperation, members, options, {
    heading: isOne ? undefined : `Resize to ${size}`,
  });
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
    {
      description: 'Grow all that match, in any namespace',
      command: '<%= config.bin %> resize -l app=kafka -A --size 500Gi',
    },
  ];
  static override strict = false;
  static override args = {
    target: Args.string({ description: 'One or more of sts/NAME, deploy/NAME and pvc/NAME.' }),
  };
  static completion: Completion = { operands: [CLAIMS_AND_OWNERS], repeats: true };
  static override flags = {
    size: Flags.string({ summary: 'The new size, such as 20Gi.', helpValue: 'SIZE', required: true }),
    template: Flags.string({ summary: 'The claim template, if there are several.', helpValue: 'NAME' }),
    all: Flags.boolean({ summary: 'Every claim in the namespace that is smaller.' }),
    ...batchFlags,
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
      return resize(session, selectionOf(argv, flags), choices, writeOptions(flags));
    });
  }
}
