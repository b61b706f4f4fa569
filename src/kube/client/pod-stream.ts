import { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { Failure } from '../../lib/errors.ts';
import { listAt, parseJson, textAt } from '../../lib/json.ts';

/** Every API server passes this version on as it is. Version 5, which can close stdin alone, needs Kubernetes 1.30. */
export const EXEC_PROTOCOL = 'v4.channel.k8s.io';
/** The first byte of each message. */
export const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3 } as const;

const BUFFER_BYTES = 256 * 1024;
const STDERR_KEPT = 4096;
/** Silence is counted in ticks of a timer, so that the time for which this process was suspended does not count. */
const TICK_MS = 5000;
const SILENT_TICKS = 12;

/** The connection ended, or fell silent, before the command had ended. */
export class StreamLost extends Failure {}

function exitCodeOf(status: unknown): number | undefined {
  if (textAt(status, ['status']) === 'Success') return 0;
  const cause = listAt(status, ['details', 'causes']).find((one) => textAt(one, ['reason']) === 'ExitCode');
  return Number(textAt(cause, ['message'])) || undefined;
}

/**
 * The stdin and stdout of a command in a container, with backpressure in both directions.
 *
 * - Its output ends once the command's exit status has arrived. If the connection ends sooner, it fails with
 *   `StreamLost`.
 * - `end()` hangs up, since stdin cannot be closed alone. The command gets all that was written, and is heard no more.
 * - The command must print something at least once a minute, or the connection counts as dead. A ping would not do:
 *   the container runtime answers none while the command is not reading its input.
 */
export class PodStream extends Duplex {
  /** Undefined until the command has ended, and after a hang-up. */
  exitCode: number | undefined;
  private stderr = '';
  private silentTicks = 0;
  private readonly timer = setInterval(() => this.countSilence(), TICK_MS).unref();

  /** `peer` names the pod in messages. */
  constructor(
    private readonly socket: WebSocket,
    private readonly peer: string,
  ) {
    super({ highWaterMark: BUFFER_BYTES });
    socket.on('message', (message: Buffer) => this.receive(message));
    socket.on('close', () => this.noteClose());
    socket.resume();
  }

  /** The last lines of the command's stderr. */
  get complaints(): string[] {
    return this.stderr.split('\n').filter((line) => line !== '');
  }

  override _read(): void {
    this.socket.resume();
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    if (this.exitCode !== undefined) return done();
    const message = Buffer.concat([Buffer.of(CHANNEL.stdin), ...chunks.map(({ chunk }) => chunk)]);
    // A failed write closes the socket, and that tells whether the command had ended.
    this.socket.send(message, () => done());
  }

  override _final(done: () => void): void {
    this.socket.resume();
    this.socket.close();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearInterval(this.timer);
    this.socket.terminate();
    done(error);
  }

  private receive(message: Buffer): void {
    this.silentTicks = 0;
    const data = message.subarray(1);
    if (data.length === 0 || this.exitCode !== undefined) return;
    if (message[0] === CHANNEL.stdout && !this.push(data)) this.socket.pause();
    if (message[0] === CHANNEL.stderr)
      this.stderr = (this.stderr + data.toString()).replace(/\n+/g, '\n').slice(-STDERR_KEPT);
    if (message[0] === CHANNEL.status) this.noteStatus(parseJson(data.toString()));
  }

  private noteStatus(status: unknown): void {
    this.exitCode = exitCodeOf(status);
    if (this.exitCode === undefined) return this.lose(`failed: ${textAt(status, ['message']) ?? 'no cause'}`);
    clearInterval(this.timer);
    this.push(null);
  }

  private noteClose(): void {
    clearInterval(this.timer);
    if (this.exitCode !== undefined) return;
    if (this.writableEnded) this.push(null);
    else this.lose('was cut');
  }

  private countSilence(): void {
    if (!this.socket.isPaused && ++this.silentTicks > SILENT_TICKS) this.lose('was silent for a minute');
  }

  private lose(how: string): void {
    this.destroy(new StreamLost(`The connection to ${this.peer} ${how}.`));
  }
}
