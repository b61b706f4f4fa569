import { Args, Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import { snapshotFlag, stoppingFlags, writeFlags, writeOptions, type WriteOptions } from '../../cli/flags.ts';
import { parseTarget, validName } from '../../cli/targets.ts';
import { UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { operate } from '../../workflow/operate.ts';
import { renameOperation } from './operation.ts';
import type { RenameRequest } from './request.ts';

type Choices = Omit<RenameRequest, 'command' | 'claim' | 'to'>;

export function rename(
  session: Session,
  words: string[],
  choices: Choices,
  options: WriteOptions,
): Promise<number> {
  const { namespace } = session.cluster;
  if (words.length < 2)
    throw new UsageError('Name the claim, and its new name.', [shell`kubectl storage rename pvc/OLD NEW`]);
  const claimNamed = (some: string[]): string =>
    parseTarget(some, ['PersistentVolumeClaim'], namespace, 'PersistentVolumeClaim').name;
  const claim = claimNamed(words.slice(0, -1));
  const to = claimNamed(words.slice(-1));
  const destination = validName(choices.toNamespace ?? namespace, 'namespace');
  const toNamespace = destination === namespace ? undefined : destination;
  if (claim === to && !toNamespace)
    throw new UsageError(`pvc/${claim} has that name already.`, ['Give another, or pass --to-namespace.']);
  const request: RenameRequest = { command: 'rename', claim, to, ...choices, toNamespace };
  return operate(session, renameOperation, [request], options);
}

export class Rename extends ClusterCommand {
  static override summary = 'Give a claim another name or namespace, on the same disk.';
  static override description =
    'Stops the Deployments and StatefulSets that use the claim, checks that the volume is unmounted, binds it to the new claim, and starts the workloads again on that claim. Nothing is copied.';
  static override examples = [
    { description: 'Rename a claim', command: '<%= config.bin %> rename pvc/data wiki-data' },
    {
      description: 'Take it to another namespace',
      command: '<%= config.bin %> rename pvc/data data --to-namespace wiki',
    },
    {
      description: 'Put old data in the place of a new, empty claim',
      command: '<%= config.bin %> rename pvc/wiki data-wiki-0 --replace',
    },
  ];
  static override strict = false;
  static override args = {
    old: Args.string({ description: 'The claim: NAME or pvc/NAME.' }),
    new: Args.string({ description: 'Its new name.' }),
  };
  static completion: Completion = { operands: [['PersistentVolumeClaim']] };
  static override flags = {
    'to-namespace': Flags.string({
      summary: 'The namespace of the new claim. First stop the workloads that use the old claim.',
      helpValue: 'NAME',
    }),
    replace: Flags.boolean({
      summary: "If a claim already has the new name, replace it. The replaced claim's volume is retained.",
      exclusive: ['to-namespace'],
    }),
    ...snapshotFlag,
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Rename);
    await this.withCluster(flags, (session) => {
      const choices = {
        toNamespace: flags['to-namespace'],
        replace: flags.replace,
        snapshot: flags.snapshot,
        sourcePaused: flags['source-paused'],
      };
      return rename(session, argv.map(String), choices, writeOptions(flags));
    });
  }
}
