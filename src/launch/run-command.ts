import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { Config, Errors, settings } from '@oclif/core';
import { UsageError } from '../model/errors.ts';
import { tolerateFailedWrites } from './output.ts';

export async function runCommand(root: URL, id: string, argv: string[]): Promise<void> {
  // Loading oclif added a listener that throws for everything but EPIPE.
  tolerateFailedWrites();
  // Otherwise NODE_ENV=development sends oclif looking for TypeScript sources.
  settings.enableAutoTranspile = false;
  try {
    const config = await Config.load({ root: fileURLToPath(root), userPlugins: false, devPlugins: false });
    const command = await config.findCommand(id, { must: true }).load();
    // oclif would take a missing operand from stdin, so `echo y | kubectl storage migrate` would migrate "y".
    for (const operand of Object.values(command.args ?? {})) operand.ignoreStdin = true;
    await config.runCommand(id, argv);
  } catch (error) {
    if (!(error instanceof Errors.CLIError)) throw error;
    const message = stripVTControlCharacters(error.message).replace('See more help with --help', '');
    throw new UsageError(message.replace(/\s+/g, ' ').trim(), [`kubectl storage ${id} --help`]);
  }
}
