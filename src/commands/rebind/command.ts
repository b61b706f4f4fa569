import { Args, Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import { stoppingFlags, writeFlags, writeOptions, type WriteOptions } from '../../cli/flags.ts';
import { parseTarget } from '../../cli/targets.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { operate } from '../../workflow/operate.ts';
import { saveAsOperands, withWholeName } from '../../workflow/volume-names.ts';
import { rebindOperation } from './operation.ts';
import type { RebindRequest } from './request.ts';

type Choices = Omit<RebindRequest, 'command' | 'volume' | 'claim'>;

export async function rebind(
  session: Session,
  words: string[],
  choices: Choices,
  options: WriteOptions,
): Promise<number> {
  const { namespace } = session.cluster;
  if (words.length < 2)
    throw new UsageError('Name the volume, and the claim that is to have it.', [
      shell`kubectl storage rebind pv/NAME CLAIM`,
    ]);
  const typed = parseTarget(words.slice(0, -1), ['PersistentVolume'], namespace, 'PersistentVolume');
  const claim = parseTarget(words.slice(-1), ['PersistentVolumeClaim'], namespace, 'PersistentVolumeClaim');
  const volume = await withWholeName(session, typed);
  if (volume.name !== typed.name) saveAsOperands(session, [kindName(volume), claim.name]);
  const request: RebindRequest = { command: 'rebind', volume: volume.name, claim: claim.name, ...choices };
  return operate(session, rebindOperation, [request], options);
}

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
      description: 'Give the volume to a claim that was recreated empty',
      command: '<%= config.bin %> rebind pv/pvc-0a1b2c3d data-wiki-0 --replace',
    },
  ];
  static override strict = false;
  static override args = {
    volume: Args.string({ description: 'The volume: NAME or pv/NAME. A unique start of the name will do.' }),
    claim: Args.string({ description: 'The name of the claim that gets the volume.' }),
  };
  static completion: Completion = { operands: [['PersistentVolume']] };
  static override flags = {
    replace: Flags.boolean({
      summary: 'If the claim already has a volume, replace that volume. The replaced volume is retained.',
    }),
    'discard-writes': Flags.boolean({
      summary:
        'Go back to a volume that the claim had earlier. Data written since then stays on the newer volume.',
    }),
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Rebind);
    await this.withCluster(flags, (session) => {
      const choices = {
        replace: flags.replace,
        discardWrites: flags['discard-writes'],
        sourcePaused: flags['source-paused'],
      };
      return rebind(session, argv.map(String), choices, writeOptions(flags));
    });
  }
}
