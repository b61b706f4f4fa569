// The entry of the bundle that holds every command. It shares no module, and so no class, with the launcher's.
import { stripVTControlCharacters } from 'node:util';
import { Config, Errors, settings } from '@oclif/core';
import { commands } from './commands/index.ts';
import { Failure, UsageError } from './model/errors.ts';

export { commands };

/** Resolves to the failure, if there is one, that came before the command had a terminal to report it on. */
export async function runCommand(root: string, id: string, argv: string[]): Promise<Failure | undefined> {
  // Otherwise NODE_ENV=development sends oclif looking for TypeScript sources.
  settings.enableAutoTranspile = false;
  const command = commands[id as keyof typeof commands];
  // oclif would take a missing operand from stdin, so `echo y | kubectl storage migrate` would migrate "y".
  for (const operand of Object.values<{ ignoreStdin?: boolean }>(command.args ?? {}))
    operand.ignoreStdin = true;
  try {
    await new command(argv, await Config.load({ root, userPlugins: false, devPlugins: false })).run();
    return undefined;
  } catch (error) {
    if (error instanceof Failure) return error;
    if (!(error instanceof Errors.CLIError)) throw error;
    const message = stripVTControlCharacters(error.message).replace('See more help with --help', '');
    return new UsageError(message.replace(/\s+/g, ' ').trim(), [`kubectl storage ${id} --help`]);
  }
}
