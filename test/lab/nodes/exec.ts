import { once } from 'node:events';
import { Writable, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { WebSocket } from 'ws';
import { CHANNEL } from '../../../src/kube/client/pod-stream.ts';
import { spawnTetheredReader } from '../children.ts';

function statusOf(exitCode: number): object {
  if (exitCode === 0) return { status: 'Success' };
  const causes = [{ reason: 'ExitCode', message: String(exitCode) }];
  return { status: 'Failure', reason: 'NonZeroExitCode', details: { causes } };
}

/** If the client has gone, the output is closed, so that the command's next write fails. */
function send(output: Readable, channel: number, socket: WebSocket): Promise<void> {
  const messages = new Writable({
    write: (chunk: Buffer, _, done) => socket.send(Buffer.concat([Buffer.of(channel), chunk]), done),
  });
  return pipeline(output, messages).catch(() => undefined);
}

/** As in a container runtime, nothing is read from the connection while the command does not read its input. */
function receive(socket: WebSocket, input: Writable): void {
  const resume = (): void => socket.resume();
  input.on('drain', resume).on('close', resume).on('error', resume);
  socket.on('message', (message: Buffer) => {
    if (message[0] === CHANNEL.stdin && input.writable && !input.write(message.subarray(1))) socket.pause();
  });
  // A lost connection only closes the input. The command runs on.
  socket.on('close', () => input.end()).on('error', () => input.end());
}

/** The commands that `exec` runs in one container. */
export class Execs {
  private readonly killers = new Set<() => void>();

  /** `asUser` are the words that run a command as the container's user. */
  constructor(
    private readonly asUser: string[],
    private readonly options: { env: NodeJS.ProcessEnv; cwd: string },
  ) {}

  /** Speaks `v4.channel.k8s.io`. */
  async serve(command: string[], socket: WebSocket): Promise<void> {
    const child = spawnTetheredReader([...this.asUser, ...command], this.options);
    const kill = (): void => void child.stdio[3]?.destroy();
    this.killers.add(kill);
    socket.send(Buffer.of(CHANNEL.stdout));
    receive(socket, child.stdin);
    const [[exitCode]] = await Promise.all([
      (once(child, 'exit') as Promise<[number | null]>).catch(() => [null]),
      send(child.stdout, CHANNEL.stdout, socket),
      send(child.stderr, CHANNEL.stderr, socket),
    ]);
    kill();
    this.killers.delete(kill);
    const status = Buffer.from(JSON.stringify(statusOf(exitCode ?? 137)));
    socket.send(Buffer.concat([Buffer.of(CHANNEL.status), status]));
    socket.close();
  }

  /** The end of a container's first process ends all its others. */
  killAll(): void {
    for (const kill of this.killers) kill();
  }
}
