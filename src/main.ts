import { isatty } from 'node:tty';
import { Config, Plugin, run, settings, type Command, type Interfaces } from '@oclif/core';
import { RootHelp } from './cli/help.ts';
import { toOclifArgv, withImageVariable } from './cli/oclif-argv.ts';
import { runToExit } from './cli/output.ts';
import { flagsOf, readWords } from './cli/words.ts';
import { Failure } from './lib/errors.ts';

/** What oclif would read from files, of which the single executable has none. */
export interface Program {
  pjson: Interfaces.PJSON;
  manifest: Interfaces.Manifest;
  loadCommands: () => Promise<{ commands: Record<string, Command.Class> }>;
}

export async function main(argv: string[], program: Program): Promise<void> {
  const config = await configOf(program);
  await runToExit(async () => {
    try {
      const words = toOclifArgv(argv, config.commands, isatty(0) && isatty(2));
      // oclif loads a help class only from a file, which the single executable lacks.
      if (words[0] === '--help') await new RootHelp(config).showHelp([]);
      else await run(withImageVariable(words, config.commands), config);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      // The line could not be parsed, but `-o json` still gets its one document.
      const { flags } = readWords(argv, flagsOf(config.commands));
      const output = flags.findLast(({ spec }) => spec?.name === 'output')?.value;
      const { Terminal } = await import('./cli/views/terminal.ts');
      process.exitCode = await new Terminal({ output }).endWith(error);
    }
  });
}

async function configOf({ pjson, manifest, loadCommands }: Program): Promise<Config> {
  // Otherwise NODE_ENV=development sends oclif looking for TypeScript sources.
  settings.enableAutoTranspile = false;
  // Without SHELL, oclif looks the user up, and crashes for a container's uid that /etc/passwd lacks.
  // On Windows it would start PowerShell.
  process.env.SHELL ??= process.env.COMSPEC ?? '';

  // oclif asks for a root, but reads nothing from it when it is given the plugin.
  const root = process.execPath;
  const plugin = new Plugin({
    root,
    isRoot: true,
    ignoreManifest: true,
    pjson: { ...pjson, oclif: { ...pjson.oclif, commands: undefined } },
  });
  await plugin.load();
  plugin.commands = Object.values(manifest.commands).map((spec) => ({
    ...spec,
    load: async () => Object.assign((await loadCommands()).commands[spec.id]!, { id: spec.id }),
  }));
  return Config.load({ root, plugins: new Map([[plugin.name, plugin]]) });
}
