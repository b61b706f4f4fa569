import { setMaxListeners } from 'node:events';
import { whoAmI } from '../kube/client/access.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import type { Ref } from '../kube/objects/kinds.ts';
import { Failure, Interrupted } from '../lib/errors.ts';
import { newRun, rollbackAwaitsFinish, type Progress, type Run } from './journal/format.ts';
import { thisProcess } from './journal/holder.ts';
import { Fenced, JournalLock } from './journal/lock.ts';
import type { Journal, Saved } from './journal/read.ts';
import type { Plan, PublicPlan } from './plan/plan.ts';
import { maxDowntimeOf } from './plan/request.ts';
import { Runner, type Observation, type RunInput, type RunOptions } from './runner.ts';

/** How long a failed run keeps trying to record the failure in its journal. */
const LAST_WRITE_MS = 3000;
/** These limits keep a journal small, however often it is resumed. The first run is always kept. */
const MAX_RUNS_KEPT = 50;
const MAX_ERROR_LENGTH = 1000;

export interface RunResult extends Partial<Observation> {
  ref: Ref<'ConfigMap'>;
  plan: PublicPlan;
  progress: Progress;
  /** Why the run failed or was interrupted. */
  error?: Error;
}

async function runLocked(
  cluster: Cluster,
  lock: JournalLock,
  input: RunInput,
  options: RunOptions,
): Promise<RunResult> {
  const { ref, progress } = lock;
  const end = (result: Pick<Run, 'outcome' | 'error'>): Promise<void> => {
    Object.assign(progress.runs.at(-1) ?? {}, result, { endedAt: new Date().toISOString() });
    return lock.release();
  };
  const ended = new AbortController();
  setMaxListeners(0, ended.signal);
  try {
    const watching = cluster.with({ watchesUntil: ended.signal });
    const observation = await new Runner(watching, lock, input, options).run();
    await end({ outcome: 'done' });
    options.onEvent({ type: 'ended', step: 'close' });
    return { ref, plan: lock.plan, progress, ...observation };
  } catch (thrown) {
    const error = thrown instanceof Error ? thrown : new Error(String(thrown));
    progress.state = 'open';
    lock.cluster = cluster.with({ signal: AbortSignal.timeout(LAST_WRITE_MS) });
    // If this write fails too, the journal looks like that of a killed run, which can be resumed just as well.
    if (error instanceof Fenced) lock.stopHeartbeat();
    else
      await end({
        outcome: error instanceof Interrupted ? 'interrupted' : 'failed',
        error: error.message.slice(0, MAX_ERROR_LENGTH),
      }).catch(() => undefined);
    // If the run has lost its lock, any other error is only a symptom of that.
    return { ref, plan: lock.plan, progress, error: lock.lost.signal.aborted ? new Fenced() : error };
  } finally {
    ended.abort();
  }
}

/** Returns a client that retries until the run's timeout, and the journal's records of this process and this run. */
async function startRun(cluster: Cluster, input: RunInput, options: RunOptions) {
  const retrying = cluster.with({ retryForMs: options.timeoutMs, signal: options.signal });
  options.onEvent({ type: 'began', step: 'open' });
  const holder = thisProcess(await whoAmI(retrying));
  return { retrying, holder, run: newRun(holder, input, options) };
}

/** JSON has no Infinity. */
function asStored(limit: number): number | undefined {
  return Number.isFinite(limit) ? limit : undefined;
}

/** Opens a journal for a new plan, and runs it. */
export async function begin(
  cluster: Cluster,
  plan: Plan,
  input: RunInput,
  options: RunOptions,
): Promise<RunResult> {
  const { retrying, holder, run } = await startRun(cluster, input, options);
  const maxDowntimeMs = asStored(options.maxDowntimeMs ?? maxDowntimeOf(plan.request));
  const progress = { labels: options.labels, maxDowntimeMs, runs: [run] };
  const lock = await JournalLock.open(retrying, input.journal.name, plan, holder, progress);
  return runLocked(retrying, lock, input, options);
}

/**
 * Continues an operation whose journal no live run holds. `journal.progress` must be the progress that `input` was
 * planned from.
 */
export async function takeOver(
  cluster: Cluster,
  journal: Journal,
  saved: Saved,
  input: RunInput,
  options: RunOptions,
): Promise<RunResult> {
  const { direction } = input;
  const { retrying, holder, run } = await startRun(cluster, input, options);
  const progress = structuredClone(journal.progress);
  const endsRollback = direction !== 'rollback' && rollbackAwaitsFinish(progress);
  if (progress.state === 'rolled-back' && !endsRollback)
    throw new Failure('The operation has been rolled back.');
  progress.runs.push(run);
  progress.runs.splice(1, progress.runs.length - MAX_RUNS_KEPT);
  progress.epoch++;
  progress.state = 'open';
  if (options.maxDowntimeMs !== undefined) progress.maxDowntimeMs = asStored(options.maxDowntimeMs);
  if (options.labels) progress.labels = { ...progress.labels, ...options.labels };
  if (direction === 'rollback') {
    progress.undoReached ??= 'prepare';
    progress.deferred = input.deferred;
  }
  if (direction === 'finish') progress[progress.undoReached ? 'undoReached' : 'reached'] = 'finish';
  const lock = await JournalLock.take(retrying, journal, saved, holder, progress);
  return runLocked(retrying, lock, input, options);
}
