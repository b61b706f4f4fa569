import { Help } from '@oclif/core';
import { EXIT } from '../model/errors.ts';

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

export class StorageHelp extends Help {
  override showRootHelp(): Promise<void> {
    const statuses = EXIT_MEANINGS.map(([status, meaning]): [string, string] => [String(status), meaning]);
    const sections = [
      this.wrap(`${this.config.pjson.description}.`, 0),
      this.section('USAGE', USAGE),
      this.formatCommands(this.sortedCommands),
      this.section('EXIT STATUS', statuses),
    ];
    this.log(sections.join('\n\n'));
    return Promise.resolve();
  }
}
