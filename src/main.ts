import { isatty } from 'node:tty';
import { readHelp, readManifest } from './launch/generated.ts';
import { interpret } from './launch/invocation.ts';
import { runToExit } from './launch/output.ts';
import { Failure } from './model/errors.ts';

export async function main(argv: string[], root: URL): Promise<void> {
  await runToExit(() => dispatch(argv, root).catch(report));
}

async function dispatch(argv: string[], root: URL): Promise<void> {
  const { version, commands } = readManifest(root);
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

function report(error: unknown): void {
  if (!(error instanceof Failure)) throw error;
  const lines = [`error: ${error.message}`, ...error.next.map((line) => `  ${line}`)];
  process.stderr.write(lines.map((line) => `${line.replace(/\p{Cc}/gu, '?')}\n`).join(''));
  process.exitCode = error.exitCode;
}
