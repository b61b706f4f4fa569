import { isatty } from 'node:tty';
import { fileURLToPath } from 'node:url';
import { Config, run, settings } from '@oclif/core';
import { toOclifArgv } from './cli/oclif-argv.ts';
import { runToExit } from './cli/output.ts';
import { flagsOf, readWords } from './cli/words.ts';
import { Failure } from './messages/errors.ts';

export async function main(argv: string[], root: URL): Promise<void> {
  // Otherwise NODE_ENV=development sends oclif looking for TypeScript sources.
  settings.enableAutoTranspile = false;
  // Without SHELL, oclif looks the user up, and crashes for a container's uid that /etc/passwd lacks.
  process.env.SHELL ??= '';
  const config = await Config.load({ root: fileURLToPath(root), userPlugins: false, devPlugins: false });
  await runToExit(async () => {
    try {
      await run(toOclifArgv(argv, config.commands, isatty(0) && isatty(2)), config);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      // The line could not be parsed, but `-o json` still gets its one document.
      const { flags } = readWords(argv, flagsOf(config.commands));
      const output = flags.findLast(({ spec }) => spec?.name === 'output')?.value;
      const { Terminal } = await import('./ui/terminal.ts');
      process.exitCode = await new Terminal({ output }).endWith(error);
    }
  });
}
