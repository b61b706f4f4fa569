import { JOURNAL_LABEL, journalCommand, recoveryAdvice, rollbackAdvice, SUBJECT } from '../plan/advice.ts';
import { displacedVolumes } from '../plan/outcome.ts';
import type { PublicPlan } from '../plan/plan.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { ConfigMap } from '../../kube/objects/types.ts';
import { Refusal } from '../../lib/errors.ts';
import type { Advice } from '../../lib/shell.ts';
import { traitsOf } from '../../storage/traits.ts';
import { downtimeMs, rollbackAwaitsFinish } from './format.ts';
import { isPlainlyDead, LOCK_MS, nameHolder } from './holder.ts';
import { parseJournal, type Journal } from './read.ts';

export interface OperationSummary {
  name: string;
  namespace: string;
  subject: string;
  command: string;
  /** `stopped` means unfinished, with no live run. */
  status: 'running' | 'stopped' | 'parked' | 'completed' | 'rolled-back' | 'abandoned' | 'unreadable';
  rollingBack: boolean;
  /** Present on a rollback that keeps something parked or paused until `finish`. */
  awaitsFinish?: true;
  /** Present on a completed operation whose old volume has been deleted. */
  wayBackGone?: true;
  holder?: string;
  startedAt?: string;
  startedBy?: string;
  downtimeMs?: number;
  error?: string;
  next: Advice[];
}

function isRunning({ holder, heartbeat }: Journal): boolean {
  return (
    holder !== undefined &&
    !isPlainlyDead(holder, heartbeat) &&
    Date.now() - Date.parse(heartbeat ?? '') < LOCK_MS
  );
}

function statusOf(journal: Journal): Exclude<OperationSummary['status'], 'unreadable'> {
  const { state } = journal.progress;
  if (state !== 'open') return state;
  return isRunning(journal) ? 'running' : 'stopped';
}

type Operation = Pick<Journal, 'ref' | 'progress'>;

/** For an operation that is not finished. */
export function adviceToGoOn(operation: Operation): Advice[] {
  return recoveryAdvice(
    operation.ref,
    operation.progress.undoReached !== undefined,
    operation.progress.served,
  );
}

export function adviceToGoBack(operation: Operation): Advice[] {
  return rollbackAdvice(operation.ref, operation.progress.served);
}

function summarizeJournal(journal: Journal): Omit<OperationSummary, 'name' | 'namespace'> {
  const { plan, progress, holder } = journal;
  const { state, runs, undoReached } = progress;
  const status = statusOf(journal);
  const rollingBack = state === 'open' && undoReached !== undefined;
  const awaitsFinish = rollbackAwaitsFinish(progress) || undefined;
  const next = {
    running: [],
    stopped: adviceToGoOn(journal),
    parked: ['Once its source has changed:', journalCommand('finish', journal.ref)],
    completed: !traitsOf(plan.request).isFinal ? adviceToGoBack(journal) : [],
    'rolled-back': awaitsFinish ? (progress.deferred?.next ?? []) : [],
    abandoned: [],
  }[status];
  return {
    subject: kindName(plan.subject),
    command: plan.request.command,
    status,
    rollingBack,
    awaitsFinish,
    holder: status === 'running' && holder ? nameHolder(holder) : undefined,
    startedAt: runs[0]?.startedAt,
    startedBy: runs[0]?.user,
    downtimeMs: state === 'open' || progress.downtimes.at(-1)?.to ? downtimeMs(progress) : undefined,
    error: runs.at(-1)?.error,
    next,
  };
}

/** An unreadable journal is summarised with the cause. */
export function summarizeOperation(configMap: ConfigMap): OperationSummary {
  const { name, namespace = '', labels, annotations, creationTimestamp: startedAt } = configMap.metadata;
  try {
    return { name, namespace, ...summarizeJournal(parseJournal(configMap)) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return {
      name,
      namespace,
      subject: annotations?.[SUBJECT] ?? '',
      command: labels?.[JOURNAL_LABEL] ?? '',
      status: 'unreadable',
      rollingBack: false,
      startedAt,
      error: error.message,
      next: error.next,
    };
  }
}

export function withoutLostWayBack(
  summary: OperationSummary,
  plan: PublicPlan,
  isGone: (volume: string) => boolean,
): OperationSummary {
  const gone = summary.status === 'completed' && displacedVolumes(plan).find(({ volume }) => isGone(volume));
  if (!gone) return summary;
  return {
    ...summary,
    wayBackGone: true,
    next: [`It cannot be rolled back: pv/${gone.volume} has been deleted.`],
  };
}

/** An operation that is parked has not ended: `finish` is still to come. */
export function hasEnded({ status, awaitsFinish }: OperationSummary): boolean {
  return ['completed', 'rolled-back', 'abandoned'].includes(status) && !awaitsFinish;
}
