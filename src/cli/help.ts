import { Help, type Command } from '@oclif/core';

/** The commands by what they are for, the most used first. */
const PURPOSES: Record<string, string[]> = {
  'Look before you change anything': ['audit', 'df', 'diff', 'rehearse'],
  'Change a workload, on the same disks': ['migrate', 'upgrade', 'convert', 'finish'],
  'Change a disk or its claim': ['resize', 'modify', 'move', 'rename'],
  'Protect data, and get it back': ['retain', 'snapshot', 'restore', 'copy', 'rebind'],
  'Finish or undo an operation': ['status', 'resume', 'rollback', 'abandon', 'cleanup'],
};
const OTHER = 'Other commands';

/** Each heading with its commands. A command that is listed under no purpose comes last. */
export function byPurpose<T extends { id: string }>(commands: T[]): [string, T[]][] {
  const listed = Object.values(PURPOSES).flat();
  return [
    ...Object.entries(PURPOSES).map(([purpose, ids]): [string, T[]] => [
      purpose,
      ids.flatMap((id) => commands.filter((command) => command.id === id)),
    ]),
    [OTHER, commands.filter(({ id }) => !listed.includes(id))],
  ];
}

/** The help of the plugin as a whole. */
export class RootHelp extends Help {
  protected override formatCommands(commands: Command.Loadable[]): string {
    const width = Math.max(...commands.map(({ id }) => id.length));
    return byPurpose(commands)
      .map(([purpose, some]) => {
        const rows = some.map((command) => [command.id.padEnd(width), this.summary(command)]);
        return this.section(purpose.toUpperCase(), this.renderList(rows, { indentation: 2, spacer: '\n' }));
      })
      .join('\n\n');
  }
}
