import type { Progress, Run } from '../journal/format.ts';
import { thisProcess, type Holder } from '../journal/holder.ts';
import { Fenced, JournalLock } from '../journal/lock.ts';
import type { Journal, Saved } from '../journal/read.ts';
import { whoAmI } from '../kube/client/access.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import type { Ref } from '../kube/objects/kinds.ts';
import { Failure, Interrupted } from '../messages/errors.ts';
import type { Plan, PublicPlan } from '../plan/plan.ts';
import { Runner, type Observation, type RunInput, type RunOptions } from './runner.ts';

/** How long a run that has failed still tries to say so in its journal. */
const LAST_WRITE_MS = 3000;
/** These keep a journal within its size, however often it is resumed. The first run always stays. */
const MAX_RUNS_KEPT = 50;
const MAX_ERROR_LENGTH = 1000;

export interface RunResult extends Partial<Observation> {
  ref: Ref<'ConfigMap'>;
  plan: PublicPlan;
  progress: Progress;
  /** Why the run did not get to its end. */
  error?: Error;
}

function runBy({ user, host }: Holder, action: Run['action'], { confirmedStopped }: RunOptions): Run {
  return { action, user, host, startedAt: new Date().toISOString(), confirmedStopped };
}

async function drive(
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
  try {
    const observation = await new Runner(cluster, lock, input, options).run();
    await end({ outcome: 'done' });
    options.onEvent({ type: 'ended', step: 'close' });
    return { ref, plan: lock.plan, progress, ...observation };
  } catch (thrown) {
    const error = thrown instanceof Error ? thrown : new Error(String(thrown));
    progress.state = 'open';
    lock.cluster = cluster.with({ signal: AbortSignal.timeout(LAST_WRITE_MS) });
    // If this write fails too, the journal is as a killed run leaves it, which is as good to resume from.
    if (error instanceof Fenced) lock.stopBeating();
    else
      await end({
        outcome: error instanceof Interrupted ? 'interrupted' : 'failed',
        error: error.message.slice(0, MAX_ERROR_LENGTH),
      }).catch(() => undefined);
    // What went wrong for a run that has lost its journal is only a symptom of that.
    return { ref, plan: lock.plan, progress, error: lock.lost.signal.aborted ? new Fenced() : error };
  }
}

function persistent(cluster: Cluster, { timeoutMs, signal }: RunOptions): Cluster {
  return cluster.with({ patienceMs: timeoutMs, signal });
}

/** Opens a journal for a new plan, and runs it. */
export async function begin(
  cluster: Cluster,
  plan: Plan,
  journalName: string,
  input: RunInput,
  options: RunOptions,
): Promise<RunResult> {
  const patient = persistent(cluster, options);
  options.onEvent({ type: 'began', step: 'open' });
  const holder = thisProcess(await whoAmI(patient));
  const progress = { labels: options.labels, runs: [runBy(holder, 'run', options)] };
  return drive(patient, await JournalLock.open(patient, journalName, plan, holder, progress), input, options);
}

/** Takes over a journal that nobody holds. Its `progress` is the one from which the course was planned. */
export async function takeOver(
  cluster: Cluster,
  journal: Journal,
  saved: Saved,
  input: RunInput,
  options: RunOptions,
): Promise<RunResult> {
  const { direction } = input;
  const patient = persistent(cluster, options);
  options.onEvent({ type: 'began', step: 'open' });
  const holder = thisProcess(await whoAmI(patient));
  const progress = structuredClone(journal.progress);
  if (progress.state === 'rolled-back') throw new Failure('The operation has been rolled back.');
  const actions = { forward: 'resume', back: 'rollback', finish: 'finish', abandon: 'abandon' } as const;
  progress.runs.push(runBy(holder, actions[direction], options));
  progress.runs.splice(1, progress.runs.length - MAX_RUNS_KEPT);
  progress.epoch++;
  progress.state = 'open';
  if (options.labels) progress.labels = { ...progress.labels, ...options.labels };
  if (direction === 'back') progress.undoReached ??= 'prepare';
  if (direction === 'finish') progress.reached = 'finish';
  return drive(patient, await JournalLock.take(patient, journal, saved, holder, progress), input, options);
}
