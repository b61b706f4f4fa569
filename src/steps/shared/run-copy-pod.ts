import { setTimeout as pause } from 'node:timers/promises';
import { stampOf } from '../../bookkeeping/stamp.ts';
import { diagnose, whyNotReady } from '../../kube/client/diagnosis.ts';
import { TimedOut } from '../../kube/client/until.ts';
import { kindName, type Ref } from '../../kube/objects/kinds.ts';
import { isFinished } from '../../kube/objects/pods.ts';
import type { KubeObject, Pod } from '../../kube/objects/types.ts';
import { Failure, RollbackRequired } from '../../messages/errors.ts';
import { withGutter } from '../../messages/gutter.ts';
import { ensureExists } from '../create.ts';
import { awaitGone } from '../delete.ts';
import type { StepContext } from '../step.ts';
import { COPY_CONTAINER, meaningOfExit, PROGRESS_PREFIX, progressOf } from './copy-protocol.ts';

const PLAIN_LINE_EVERY_MS = 30_000;
const RECONNECT_MS = 1000;
const LOG_LINES_SHOWN = 10;
const WILL_NOT_START = ['ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];

/** The state of the copy container only, since an injected sidecar may never exit. */
function stateOf(pod: Pod | undefined) {
  return pod?.status?.containerStatuses?.find(({ name }) => name === COPY_CONTAINER)?.state;
}

/** Best effort: the copy goes on if its log cannot be read. */
async function showProgress(pod: Ref<'Pod'>, context: StepContext, signal: AbortSignal): Promise<void> {
  let plainAt = Date.now();
  while (!signal.aborted) {
    try {
      for await (const line of context.cluster.followLog(pod, COPY_CONTAINER, signal)) {
        const text = progressOf(line);
        if (text === undefined || signal.aborted) continue;
        const isDue = Date.now() - plainAt >= PLAIN_LINE_EVERY_MS;
        if (isDue) plainAt = Date.now();
        context.report(text, !isDue);
      }
    } catch {
      if (!signal.aborted) context.report('copying; its log cannot be read just now', true);
    }
    await pause(RECONNECT_MS, undefined, { signal }).catch(() => undefined);
  }
}

async function lastLogLines(pod: Ref<'Pod'>, { cluster }: StepContext): Promise<string[]> {
  const log = await cluster
    .logTail(pod, { container: COPY_CONTAINER, tailLines: LOG_LINES_SHOWN })
    .catch(() => '');
  const lines = log.split('\n').filter((line) => line !== '' && !line.startsWith(PROGRESS_PREFIX));
  return lines.length > 0 ? ['Its last log lines:', ...lines.map(withGutter)] : [];
}

/** One run of a copy pod, as the watch reports it. */
class PodWatch {
  private last: Pod | undefined;

  constructor(
    private readonly created: KubeObject,
    private readonly context: StepContext,
    private readonly guard?: () => void,
  ) {}

  async started(): Promise<void> {
    try {
      await this.until(this.context.timeoutMs, (pod) => {
        const { running, terminated, waiting } = stateOf(pod) ?? {};
        if (running ?? terminated) return undefined;
        const trouble = `${kindName(this.created)} has not started${pod ? `: ${whyNotReady(pod)}` : ''}`;
        if (WILL_NOT_START.includes(waiting?.reason ?? ''))
          throw new TimedOut(`${trouble}.`, ['Pass --image with one that the node can pull.']);
        return trouble;
      });
    } catch (error) {
      if (!(error instanceof TimedOut)) throw error;
      const diagnosis = await diagnose(this.context.cluster, this.created);
      throw new RollbackRequired(error.message, [...diagnosis, ...error.next]);
    }
  }

  /** A copy takes as long as its data needs. A pod whose node has died is evicted, which ends the wait. */
  async exitStatus(): Promise<number | undefined> {
    await this.until(Infinity, (pod) => (stateOf(pod)?.terminated ? undefined : 'the copy is running'));
    return stateOf(this.last)?.terminated?.exitCode;
  }

  private until(timeoutMs: number, outstanding: (pod: Pod | undefined) => string | undefined): Promise<void> {
    const { name, namespace, uid } = this.created.metadata;
    const pods = this.context.cluster.informer('Pod', namespace);
    return this.context.until({
      informers: [pods],
      timeoutMs,
      outstanding: () => {
        this.guard?.();
        const found = pods.find(name);
        const pod = found?.metadata.uid === uid ? found : undefined;
        // The watch may not have reported a new pod yet, so absence counts only after presence.
        const isLost = pod ? (pod.metadata.deletionTimestamp ?? isFinished(pod)) : this.last;
        if (isLost && !stateOf(pod)?.terminated)
          throw new RollbackRequired(
            `${kindName(this.created)} was deleted or evicted before it had finished. ${pod?.status?.message ?? ''}`.trim(),
          );
        this.last = pod;
        return outstanding(pod);
      },
    });
  }
}

/** Every pass of one claim has the same pod name, so no two of them can write to the new volume at once. */
export async function removeCopyPod(pod: Ref<'Pod'>, context: StepContext): Promise<void> {
  const removed = await context.remove(pod, (live) => stampOf(live, context.stamp)?.made !== undefined);
  if (removed) await awaitGone(removed, context);
}

interface CopyRun {
  pod: Ref<'Pod'>;
  manifest: string;
  /** The subject of the error message if the pod fails. */
  what: string;
  /** Called whenever a pod changes. It throws to abort the copy. */
  guard?: () => void;
}

/** Runs the pod to its end, and removes it if it has succeeded. */
export async function runCopyPod(
  { pod, manifest, what, guard }: CopyRun,
  context: StepContext,
): Promise<void> {
  // The pod needs the quota that the previous pass's pod frees.
  await ensureExists({ action: 'create', object: pod, manifest, replaces: true }, context);
  const created = await context.cluster.get(pod);
  if (!created) throw new Failure(`${kindName(pod)} was deleted as soon as it was created.`);
  const watch = new PodWatch(created, context, guard);
  await watch.started();
  const ended = new AbortController();
  void showProgress(pod, context, ended.signal);
  const status = await watch.exitStatus().finally(() => ended.abort());
  if (status === 0) return removeCopyPod(pod, context);
  const message = `${what} failed: ${meaningOfExit(status ?? NaN)}.`;
  throw new RollbackRequired(message, await lastLogLines(pod, context));
}
