import { stripVTControlCharacters } from 'node:util';
import { type Command, type Config, Help } from '@oclif/core';
import { type FlagSpec, hasOptionalValue } from '../src/launch/words.ts';
import { EXIT } from '../src/model/errors.ts';

export const EXIT_MEANINGS: [number, string][] = [
  [EXIT.done, 'Done, or nothing to do.'],
  [EXIT.failed, 'Failed. The message says what state things are in and what to run next.'],
  [EXIT.usage, 'Bad usage or input. Nothing was changed.'],
  [EXIT.refused, 'Refused by a check, in a dry run too. Nothing was changed.'],
  [EXIT.interrupted, 'Interrupted.'],
];

const USAGE: [string, string][] = [
  ['kubectl storage', 'Be guided, on a terminal.'],
  ['kubectl storage COMMAND [FLAGS]', 'Run a command.'],
  ['kubectl storage help COMMAND', 'See its flags and examples.'],
  ['kubectl storage version', 'Print the version.'],
];

/** The help of each command by its id, and the overview under the empty id. */
export function helpPages(config: Config): Record<string, string> {
  const help = new HelpPages(config, { maxWidth: 80, stripAnsi: true });
  const pages = config.commands.map((command) => [command.id, help.page(command)]);
  return Object.fromEntries([['', help.overview()], ...pages]);
}

class HelpPages extends Help {
  overview(): string {
    const statuses = EXIT_MEANINGS.map(([status, meaning]): [string, string] => [String(status), meaning]);
    return plain([
      this.wrap(`${this.config.pjson.description}.`, 0),
      this.section('USAGE', USAGE),
      this.formatCommands(this.sortedCommands),
      this.section('EXIT STATUS', statuses),
    ]);
  }

  page(command: Command.Loadable): string {
    // oclif cannot show an optional value, so `=VALUE]]` holds the width of `[=VALUE]` while it aligns the list.
    const flags = Object.values(command.flags).map((flag) => [
      flag.name,
      flag.type === 'option' && hasOptionalValue(flag)
        ? { ...flag, helpValue: `${valueName(flag)}]]` }
        : flag,
    ]);
    // Left to itself it would repeat every flag in the usage line, and the summary in the description.
    const details = this.formatCommand({
      ...command,
      flags: Object.fromEntries(flags),
      usage: usage(command),
      summary: undefined,
    }).replace(/=(\S+)\]\]/g, '[=$1]');
    return plain([this.wrap(this.summary(command) ?? '', 0), details]);
  }
}

export function usage({ id, usage, args, strict }: Command.Cached): string[] {
  const operands = Object.values(args).map(({ name, required, multiple }) => {
    const word = name.toUpperCase() + (multiple || strict === false ? '...' : '');
    return required ? word : `[${word}]`;
  });
  return [usage || [id, ...operands, '[FLAGS]'].join(' ')].flat();
}

export function valueName({ helpValue, options }: FlagSpec & { type: 'option' }): string {
  return [helpValue ?? options ?? 'VALUE'].flat().join('|');
}

function plain(sections: string[]): string {
  return `${stripVTControlCharacters(sections.filter(Boolean).join('\n\n'))}\n`;
}
