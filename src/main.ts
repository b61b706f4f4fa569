import { isatty } from 'node:tty';
import { type Manifest, readHelp, readManifest } from './launch/generated.ts';
import { interpret } from './launch/invocation.ts';
import { runToExit } from './launch/output.ts';
import { type CommandSpec, flagsOf, readWords } from './launch/words.ts';
import { Failure } from './model/errors.ts';

export async function main(argv: string[], root: URL): Promise<void> {
  const manifest = readManifest(root);
  await runToExit(() =>
    dispatch(argv, root, manifest).catch((error) => report(error, argv, manifest.commands)),
  );
}

async function dispatch(argv: string[], root: URL, { version, commands }: Manifest): Promise<void> {
  const invocation = interpret(argv, commands, isatty(0) && isatty(2));
  if (invocation.action === 'version') {
    process.stdout.write(
      `kubectl-storage/${version} ${process.platform}-${process.arch} node-${process.version}\n`,
    );
  } else if (invocation.action === 'help') {
    process.stdout.write(readHelp(root, invocation.id));
  } else {
    const { runCommand } = await import('./launch/run-command.ts');
    await runCommand(root, invocation.id, invocation.argv);
  }
}

/** A failure from before a command could run, in the form that the command would have given it. */
async function report(error: unknown, argv: string[], commands: CommandSpec[]): Promise<void> {
  if (!(error instanceof Failure)) throw error;
  const output = readWords(argv, flagsOf(commands)).flags.findLast(({ spec }) => spec?.name === 'output');
  const { Terminal } = await import('./ui/terminal.ts');
  process.exitCode = await new Terminal({ output: output?.value }).endWith(error);
}
