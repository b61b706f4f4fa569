import { Config, Errors, settings } from '@oclif/core';
import { StorageHelp } from './launch/help.ts';
import { interpret } from './launch/invocation.ts';
import { runToExit } from './launch/output.ts';
import { Failure } from './model/errors.ts';

export async function main(argv: string[], root: string): Promise<void> {
  await runToExit(() => dispatch(argv, root).catch(report));
}

async function dispatch(argv: string[], root: string): Promise<void> {
  // Otherwise NODE_ENV=development sends oclif looking for TypeScript sources.
  settings.enableAutoTranspile = false;
  const config = await Config.load({ root, userPlugins: false, devPlugins: false });
  const invocation = interpret(argv, config.commands, process.stdin.isTTY && process.stderr.isTTY);
  switch (invocation.action) {
    case 'version':
      process.stdout.write(`${config.userAgent}\n`);
      return;
    case 'help':
      return new StorageHelp(config).showHelp(invocation.id ? [invocation.id] : []);
    case 'run':
      return run(config, invocation.id, invocation.argv);
  }
}

async function run(config: Config, id: string, argv: string[]): Promise<void> {
  const command = await config.findCommand(id, { must: true }).load();
  // oclif would take a missing operand from stdin, so `echo y | kubectl storage migrate` would migrate "y".
  for (const operand of Object.values(command.args ?? {})) operand.ignoreStdin = true;
  await config.runCommand(id, argv);
}

async function report(error: unknown): Promise<void> {
  if (!(error instanceof Failure)) return Errors.handle(error as Error);
  const lines = [`error: ${error.message}`, ...error.next.map((line) => `  ${line}`)];
  process.stderr.write(lines.map((line) => `${line.replace(/\p{Cc}/gu, '?')}\n`).join(''));
  process.exitCode = error.exitCode;
}
