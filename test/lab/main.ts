import { spawn, type ChildProcess } from 'node:child_process';
import { constants } from 'node:os';
import { Lab } from './lab.ts';
import { environmentOf } from './layout.ts';

const [program = process.env.SHELL ?? 'sh', ...args] = process.argv.slice(2);
const lab = new Lab(fail);
let command: ChildProcess | undefined;
let ending = false;

function end(status: number): void {
  if (ending) return;
  ending = true;
  command?.kill();
  void lab.stop().finally(() => process.exit(status));
}

function fail(error: Error, status = 1): void {
  if (!ending) process.stderr.write(`lab: ${(command && error.stack) ?? error.message}\n`);
  end(status);
}

const statusAfter = (signal: NodeJS.Signals) => 128 + constants.signals[signal];

process.on('uncaughtException', (error) => fail(error));
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => {
    if (!command) end(statusAfter(signal));
    // A terminal sends Ctrl-C to the command itself, and a second one may mean "abort" to it.
    else if (signal !== 'SIGINT' || !process.stdin.isTTY) command.kill(signal);
  });
}

await lab.start();
if (process.argv.length === 2)
  process.stderr.write(`The lab is up in ${lab.layout.root}. Exit to stop it.\n`);
command = spawn(program, args, { stdio: 'inherit', env: environmentOf(lab.layout) })
  .on('exit', (code, signal) => end(signal ? statusAfter(signal) : (code ?? 1)))
  .on('error', (error) => {
    command = undefined;
    fail(new Error(`cannot run ${program}: ${error.message}`), 127);
  });
