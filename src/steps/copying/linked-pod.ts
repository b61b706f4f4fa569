import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { text } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';
import { hasStatus } from '../../kube/client/api-error.ts';
import { StreamLost, type PodStream } from '../../kube/client/pod-stream.ts';
import { kindName, type Permission } from '../../kube/objects/kinds.ts';
import type { Failure } from '../../lib/errors.ts';
import type { StepContext } from '../step.ts';
import { podFailure, startPod, type PlannedPod, type RunOptions } from './pod-life.ts';
import type { PodWatch } from './pod-watch.ts';
import { COPY_CONTAINER, COPY_EXIT } from './protocol.ts';
import { sessionCommand } from './script.ts';

const LEASE_SECONDS = 150;
const RENEW_EVERY_MS = 30_000;
/** How long a kubelet may take to report that a container has ended. */
const STATUS_LAG_MS = 10_000;

/** A pod, with the context of its own namespace and cluster. */
export interface PlacedPod extends PlannedPod {
  context: StepContext;
}

/** A WebSocket is opened with GET, so it is authorised as `get`. From Kubernetes 1.35 it needs `create` too. */
export function execRights(namespace: string): Permission[] {
  return (['get', 'create'] as const).map((verb) => ({ verb, kind: 'Pod', subresource: 'exec', namespace }));
}

/** A running copy pod in which this process runs commands. It renews the pod's lease until it is closed. */
export class LinkedPod {
  /** Resolves when the pod's script ends. Rejects if the pod is lost, its guard throws, or the run is stopped. */
  readonly ended: Promise<void>;
  private readonly over = new AbortController();
  private readonly renewal = setInterval(() => void this.tell('true').catch(() => undefined), RENEW_EVERY_MS);

  private constructor(
    private readonly place: PlacedPod,
    readonly watch: PodWatch,
    private readonly link: string,
  ) {
    setMaxListeners(0, this.over.signal);
    this.ended = watch.ended();
    this.ended.then(
      () => this.close(),
      (error: unknown) => this.close(error),
    );
  }

  /** `peer` is any text, for a pod whose pass reads the old volume through this process. */
  static async start(place: PlacedPod, options: Omit<RunOptions, 'what'>, peer = ''): Promise<LinkedPod> {
    const LINK = randomBytes(12).toString('hex');
    const variables = { PEER: peer, LINK, LEASE_SECONDS: String(LEASE_SECONDS) };
    return new LinkedPod(place, await startPod(place.manifest, options, variables, place.context), LINK);
  }

  /** Whether the pod has ended because it no longer heard from this process. */
  get wasDropped(): boolean {
    return this.watch.ending?.exitCode === COPY_EXIT.dropped;
  }

  /** Runs a function of session.sh. */
  async open(...words: string[]): Promise<PodStream> {
    const { signal } = this.over;
    const options = { container: COPY_CONTAINER, command: sessionCommand(this.link, words) };
    try {
      return await this.place.context.cluster.exec(this.place.pod, options, signal);
    } catch (error) {
      // These are the answers for a container that has just ended, and its exit status says more.
      if (hasStatus(error, 400, 404))
        await pause(STATUS_LAG_MS, undefined, { signal }).catch(() => undefined);
      signal.throwIfAborted();
      throw error;
    }
  }

  /** Asks the pod to end, until it has. A request may be lost as the one before it was. */
  async giveUp(): Promise<void> {
    const { signal } = this.over;
    while (!signal.aborted) {
      await this.tell('give_up');
      await pause(STATUS_LAG_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  failure(what: string): Promise<Failure> {
    return podFailure(what, this.place.pod, this.watch, this.place.context);
  }

  /** Ends all its streams with `reason`. The pod stays. */
  close(reason: unknown = new StreamLost(`${kindName(this.place.pod)} has ended.`)): void {
    clearInterval(this.renewal);
    this.over.abort(reason);
  }

  /** Runs a function that reads and prints nothing. If its connection is lost, it may or may not have run. */
  private async tell(word: string): Promise<void> {
    try {
      await text(await this.open(word));
    } catch (error) {
      if (!(error instanceof StreamLost)) throw error;
    }
  }
}
