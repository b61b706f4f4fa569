import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { spawnTethered } from '../children.ts';

export interface Launch {
  program: string;
  flags: Record<string, string | number | boolean>;
  env?: Record<string, string>;
}

/** One process of the control plane. */
export class Component {
  private child?: ChildProcess;

  constructor(
    private readonly launch: Launch,
    private readonly logs: string,
    private readonly onCrash: (error: Error) => void,
  ) {}

  start(): void {
    const { program, flags, env } = this.launch;
    const logFile = join(this.logs, `${basename(program)}.log`);
    const log = openSync(logFile, 'a');
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    // Rare garbage collection and one thread each leave more of a small machine's CPU to the tests.
    const child = spawnTethered([program, ...args], log, { env: { GOGC: '800', GOMAXPROCS: '1', ...env } });
    closeSync(log);
    this.child = child.on('exit', (code, signal) => {
      if (this.child !== child) return;
      this.child = undefined;
      const tail = readFileSync(logFile, 'utf8').slice(-2000);
      this.onCrash(new Error(`${basename(program)} ended (${code ?? signal}). Its log ends:\n${tail}`));
    });
  }

  async stop(): Promise<void> {
    const { child } = this;
    this.child = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }
}
