import { Readable } from 'node:stream';
import type { StreamLost } from '../../kube/client/pod-stream.ts';
import { withGutter } from '../../lib/gutter.ts';
import { sum } from '../../lib/lists.ts';
import { SessionFailed, type RemoteVolume } from './archives/remote-volume.ts';
import { Drops } from './drops.ts';
import { LinkedPod, type PlacedPod } from './linked-pod.ts';
import { removeOurs, type RunOptions } from './pod-life.ts';
import { progressReporter } from './pod-log.ts';

/** A server takes in a whole message before it passes any of it on. */
const MESSAGE_BYTES = 256 * 1024;

function* inMessages(input: Buffer[]): Generator<Buffer> {
  for (const buffer of input)
    for (let at = 0; at < buffer.length; at += MESSAGE_BYTES) yield buffer.subarray(at, at + MESSAGE_BYTES);
}

/** The volume of a copy pod that only waits for sessions. After a lost connection, the pod is replaced. */
export class PodVolume implements RemoteVolume {
  private pod?: LinkedPod;
  private readonly stopped = new AbortController();
  private readonly drops = new Drops();
  private readonly show: (text: string) => void;

  private constructor(
    private readonly place: PlacedPod,
    private readonly options: RunOptions,
  ) {
    this.show = progressReporter(place.context);
  }

  /** Runs `work` on the volume of a new pod, which it leaves for the caller to remove. */
  static async use<T>(
    place: PlacedPod,
    options: RunOptions,
    work: (volume: RemoteVolume) => Promise<T>,
  ): Promise<T> {
    const volume = new PodVolume(place, options);
    const { signal } = volume;
    try {
      await volume.start();
      signal.throwIfAborted();
      // The work may be waiting for a pipe, which nothing can interrupt.
      const stopped = new Promise<never>((_, reject) =>
        signal.addEventListener('abort', () => reject(signal.reason as Error)),
      );
      return await Promise.race([work(volume), stopped]);
    } finally {
      volume.stopped.abort();
      volume.pod?.close();
    }
  }

  get signal(): AbortSignal {
    return this.stopped.signal;
  }

  async *run(words: string[], input: Buffer[] = []): AsyncGenerator<Buffer> {
    const length = sum(input.map((buffer) => buffer.length));
    const stream = await this.pod!.open('in_volume', `${length}`, ...words);
    Readable.from(inMessages(input)).pipe(stream, { end: false });
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      this.drops.carried += chunk.length;
      yield chunk;
    }
    const complaints = stream.complaints.slice(-8).map(withGutter);
    if (stream.exitCode !== 0)
      throw new SessionFailed(
        `${this.options.what} failed in its pod, with exit status ${stream.exitCode}.`,
        complaints,
      );
    this.drops.carried += length;
  }

  async reconnect({ message }: StreamLost): Promise<void> {
    const { what } = this.options;
    this.signal.throwIfAborted();
    if (this.pod?.watch.ending && !this.pod.wasDropped) throw await this.pod.failure(what);
    if (!this.drops.allowAnother()) throw this.drops.failure(what, message);
    this.place.context.say(`${what} lost its connection, and goes on with what is missing.`);
    await this.start();
  }

  report(text: string): void {
    if (!this.signal.aborted) this.show(text);
  }

  private async start(): Promise<void> {
    this.pod?.close();
    this.pod = undefined;
    await removeOurs([this.place.pod], this.place.context);
    this.signal.throwIfAborted();
    const pod = await LinkedPod.start(this.place, this.options);
    this.pod = pod;
    if (this.signal.aborted) pod.close();
    pod.ended.catch((error: unknown) => this.pod === pod && this.stopped.abort(error));
  }
}
