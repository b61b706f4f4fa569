import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { constants } from 'node:os';
import type { Sandbox } from './sandbox.ts';

export interface RunOptions {
  /** Closed after this text. With `null` it stays open. */
  stdin?: string | Buffer | null;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** An identity or a proxy. */
  via?: { kubeconfig: string };
}

export interface Result {
  /** As a shell gives it: 128 plus the number of a fatal signal. */
  code: number;
  stdout: string;
  stderr: string;
  /** `stdout`, parsed. */
  readonly json: unknown;
}

/** A program that a test has started. It is killed after the test. */
export class Running {
  readonly child: ChildProcessWithoutNullStreams;
  readonly result: Promise<Result>;
  stdout = '';
  stderr = '';
  ended = false;
  private readonly progress = new EventEmitter();

  constructor(sandbox: Sandbox, program: string, args: string[], { stdin, env, cwd, via }: RunOptions) {
    this.child = spawn(program, args, {
      cwd: cwd ?? sandbox.folder,
      env: { ...sandbox.cluster.env, KUBECONFIG: via?.kubeconfig, ...env },
    });
    sandbox.defer(() => this.kill('SIGKILL'));
    for (const stream of ['stdout', 'stderr'] as const) {
      this.child[stream].setEncoding('utf8').on('data', (text: string) => {
        this[stream] += text;
        this.progress.emit('change');
      });
    }
    // A program may exit without reading its input.
    this.child.stdin.on('error', () => undefined);
    if (stdin !== null) this.child.stdin.end(stdin);
    this.result = this.finish();
  }

  kill(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  /** Waits until stdout or stderr shows `pattern`, and fails if the program ends first. */
  async printed(pattern: string | RegExp): Promise<void> {
    const shows = (text: string) =>
      typeof pattern === 'string' ? text.includes(pattern) : pattern.test(text);
    while (!shows(this.stdout) && !shows(this.stderr)) {
      if (this.ended) throw new Error(`It ended without printing ${pattern}:\n${this.stdout}${this.stderr}`);
      await once(this.progress, 'change');
    }
  }

  private async finish(): Promise<Result> {
    const [code, signal] = (await once(this.child, 'close')) as [number | null, NodeJS.Signals];
    this.ended = true;
    this.progress.emit('change');
    const { stdout, stderr } = this;
    const result = { code: code ?? 128 + constants.signals[signal], stdout, stderr };
    // Not enumerable, so that printing or comparing a result does not parse it.
    return Object.defineProperty(result, 'json', { get: () => JSON.parse(stdout) as unknown }) as Result;
  }
}

export async function mustSucceed({ child, result }: Running): Promise<Result> {
  const { code, stdout, stderr } = await result;
  if (code !== 0) throw new Error(`${child.spawnargs.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
  return result;
}
