import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { spawnTethered } from '../children.ts';

export interface Launch {
  /** For its log; by default the program's. */
  name?: string;
  program: string;
  args?: string[];
  flags: Record<string, string | number | boolean>;
  env?: Record<string, string>;
}

/** One process of the control plane, or of Argo CD. */
export class Component {
  private child?: ChildProcess;

  constructor(
    private readonly launch: Launch,
    private readonly logs: string,
    private readonly onCrash: (error: Error) => void,
  ) {}

  start(): void {
    const { program, name = basename(program), args = [], flags, env } = this.launch;
    const logFile = join(this.logs, `${name}.log`);
    const log = openSync(logFile, 'a');
    const words = [...args, ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`)];
    // Rare garbage collection and one thread each leave more of a small machine's CPU to the tests.
    const child = spawnTethered([program, ...words], log, { env: { GOGC: '800', GOMAXPROCS: '1', ...env } });
    closeSync(log);
    this.child = child.on('exit', (code, signal) => {
      if (this.child !== child) return;
      this.child = undefined;
      const tail = readFileSync(logFile, 'utf8').slice(-2000);
      this.onCrash(new Error(`${name} ended (${code ?? signal}). Its log ends:\n${tail}`));
    });
  }

  async stop(): Promise<void> {
    const { child } = this;
    this.child = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }
}
