import { dirname, resolve } from 'node:path';
import { Args, Flags, type Config } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import { confirmFlags, outputFlag, untilFlag, waitFlags, writeOptions } from '../../cli/flags.ts';
import { toOclifArgv } from '../../cli/oclif-argv.ts';
import type { SavedPlan } from '../../engine/plan/saved.ts';
import { Refusal, UsageError } from '../../lib/errors.ts';
import { withGutter } from '../../lib/gutter.ts';
import { shell } from '../../lib/shell.ts';
import { identityOf, isFlagOfRun, withPath } from '../../workflow/saved-plan/save.ts';

async function assertSameCluster({ cluster }: Session, { cluster: saved }: SavedPlan): Promise<void> {
  const live = await identityOf(cluster);
  const areKnown = saved.id !== undefined && live.id !== undefined;
  if (areKnown ? saved.id === live.id : saved.server === live.server) return;
  const describe = ({ context, server, id = 'unknown' }: SavedPlan['cluster']): string =>
    `context ${context}, server ${server}, id ${id}`;
  throw new Refusal('The plan is for another cluster. Nothing was changed.', [
    withGutter(`- ${describe(saved)}`),
    withGutter(`+ ${describe(live)}`),
    areKnown
      ? 'Pick that cluster with --context, or save a plan for this one.'
      : 'If this is the same cluster at another address: a cluster is recognised by its namespace kube-system, so the users who save and apply the plan both need the right to get that namespace.',
  ]);
}

export class Apply extends ClusterCommand {
  static override summary = 'Run a plan that --out has saved.';
  static override description =
    'Plans again from the saved command, and refuses if this is a different cluster or the plan has changed, showing the difference. After an interruption, run it again to do the rest.';
  static override examples = [
    {
      description: 'See whether the plan still holds',
      command: '<%= config.bin %> apply plan.yaml --dry-run=server',
    },
    {
      description: 'Run it in a maintenance window',
      command: '<%= config.bin %> apply plan.yaml --until 05:00 --yes',
    },
  ];
  static override args = { file: Args.string({ description: 'The saved plan.' }) };
  static completion: Completion = { takesFile: true };
  static override flags = {
    'skip-changed': Flags.boolean({
      summary: 'Leave out the operations whose plan differs, and run the others.',
    }),
    ...untilFlag,
    ...outputFlag,
    yes: confirmFlags.yes,
    'dry-run': confirmFlags['dry-run'],
    'confirm-stopped': waitFlags['confirm-stopped'],
  };

  async run(): Promise<void> {
    const { flags, args } = await this.parse(Apply);
    await this.withCluster(flags, async (session) => {
      const { file } = args;
      if (!file) throw new UsageError('Name the file of the plan.', [shell`kubectl storage apply plan.yaml`]);
      const { yes, dryRun, until, confirmedStopped } = writeOptions(flags);
      const plan = await (await import('./read.ts')).readPlan(file);
      if ((flags.namespace ?? plan.namespace) !== plan.namespace)
        throw new Refusal(`The plan was saved in namespace ${plan.namespace}, not ${flags.namespace}.`, [
          'Leave out -n.',
        ]);
      const command = await this.commandOf(plan, file, [
        ...(yes ? ['--yes'] : []),
        ...(dryRun ? [`--dry-run=${dryRun}`] : []),
      ]);
      await assertSameCluster(session, plan);
      const applying = { plan, until, confirmedStopped, skipChanged: flags['skip-changed'] };
      command.session = { ...session, cluster: session.cluster.in(plan.namespace), applying };
      await command.run();
      return Number(process.exitCode);
    });
  }

  /**
   * Parses the saved command line as if it had been typed. It may not choose a cluster or a user, or skip
   * confirmation.
   */
  private async commandOf(plan: SavedPlan, file: string, own: string[]): Promise<ClusterCommand> {
    const damaged = (cause: string): UsageError =>
      new UsageError(`${file} is damaged: ${cause}.`, ['Save the plan again.']);
    const spec = this.config.commands.find(({ id, flags }) => id === plan.command && 'out' in flags);
    if (!spec) throw damaged(`${JSON.stringify(plan.command)} is no command that saves a plan`);
    const [id, ...words] = toOclifArgv([spec.id, ...plan.arguments], this.config.commands, false);
    const unfit = id === spec.id ? words.find((word) => isFlagOfRun(word) || word === '--help') : id;
    if (unfit) throw damaged(`its arguments have ${unfit.replace(/=.*/s, '')}, which is never saved`);
    const Saved = (await spec.load()) as unknown as new (argv: string[], config: Config) => ClusterCommand;
    const command = new Saved(
      [...own, ...words.map((word) => withPath(word, (path) => resolve(dirname(file), path)))],
      this.config,
    );
    await command.init();
    return command;
  }
}
