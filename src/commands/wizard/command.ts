import { ClusterCommand, type Session } from '../../cli/base.ts';
import { confirmFlags, waitFlags, writeOptions, type WriteOptions } from '../../cli/flags.ts';
import { Migrate, type MigratePreset } from '../migrate/command.ts';

export class Wizard extends ClusterCommand {
  static override summary = 'Be guided through a migration or another task.';
  static override description =
    'Asks what to do, shows the plan, and prints the equivalent command for next time. Escape goes back a question. On a terminal, kubectl storage by itself does the same.';
  static override examples = [
    { description: 'Start in a namespace', command: '<%= config.bin %> wizard -n ci' },
    { description: 'Only see the plan', command: '<%= config.bin %> wizard --dry-run' },
  ];
  static override flags = { 'dry-run': confirmFlags['dry-run'], timeout: waitFlags.timeout };

  async run(): Promise<void> {
    const { flags } = await this.parse(Wizard);
    await this.withCluster(flags, async (session) => {
      const { wizard } = await import('./wizard.ts');
      return wizard(session, { options: {}, write: writeOptions(flags), flags: this.argv });
    });
  }
}

export class MigrateOrAsk extends Migrate {
  protected override async ask(
    session: Session,
    preset: MigratePreset,
    write: WriteOptions,
  ): Promise<number> {
    const { wizard } = await import('./wizard.ts');
    return wizard(session, { ...preset, write, flags: this.argv });
  }
}
