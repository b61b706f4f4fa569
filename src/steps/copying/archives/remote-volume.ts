import { StreamLost } from '../../../kube/client/pod-stream.ts';
import { formatBytes } from '../../../kube/objects/quantity.ts';
import { Failure } from '../../../lib/errors.ts';
import { PROGRESS_PREFIX, progressOf } from '../protocol.ts';

/** A volume in a pod, which is reached by the functions of archive.sh. */
export interface RemoteVolume {
  /** Yields a function's output. Throws `StreamLost`, or `SessionFailed` unless it exits with 0. */
  run(words: string[], input?: Buffer[]): AsyncIterable<Buffer>;
  /** Resolves when functions can be run again, and none that was begun earlier still runs. Throws to give up. */
  reconnect(lost: StreamLost): Promise<void>;
  /** Says what the copy is doing now. */
  report(text: string): void;
  /** Aborted when the copy must stop. */
  signal: AbortSignal;
}

export class SessionFailed extends Failure {}

export interface Copied {
  /** The regular files, and their bytes. */
  files: number;
  bytes: number;
  /** How many of them changed while they were read. The others are verified by checksum. */
  changed: number;
  /** What was not kept. */
  notes: string[];
}

/** Rethrows the error unless it is a lost connection. */
export async function recover(volume: RemoteVolume, error: unknown): Promise<void> {
  if (!(error instanceof StreamLost)) throw error;
  await volume.reconnect(error);
}

/** Starts `work` again whenever its connection is lost. */
export async function persist<T>(volume: RemoteVolume, work: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      await recover(volume, error);
    }
  }
}

/** Runs a function that is safe to repeat, and returns its output. */
export function ask(volume: RemoteVolume, words: string[], input?: Buffer[]): Promise<string> {
  return persist(volume, async () => {
    let output = '';
    for await (const chunk of volume.run(words, input)) output += chunk.toString('latin1');
    return output;
  });
}

/** Returns a function that counts copied bytes, and reports them once a second. It throws once the copy must stop. */
export function meter(volume: RemoteVolume, total?: number): (chunk: Buffer) => void {
  const began = Date.now();
  let bytes = 0;
  let reported = -1;
  return ({ length }) => {
    volume.signal.throwIfAborted();
    bytes += length;
    const seconds = Math.floor((Date.now() - began) / 1000);
    if (seconds === reported) return;
    reported = seconds;
    const bar = progressOf(`${PROGRESS_PREFIX} ${bytes} of ${total} in ${seconds}`);
    volume.report(bar ?? `copying: ${formatBytes(bytes)} so far`);
  };
}
