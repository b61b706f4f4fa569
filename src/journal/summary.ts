import { kindName } from '../kube/objects/kinds.ts';
import type { ConfigMap } from '../kube/objects/types.ts';
import { Refusal } from '../messages/errors.ts';
import { JOURNAL_LABEL, journalCommand, operationCommand, recoveryAdvice, SUBJECT } from '../plan/advice.ts';
import { displacedVolumes } from '../plan/outcome.ts';
import type { PublicPlan } from '../plan/plan.ts';
import { hasWayBack } from '../plan/request.ts';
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
  next: string[];
}

function isRunning({ holder, heartbeat }: Journal): boolean {
  return (
    holder !== undefined &&
    !isPlainlyDead(holder, heartbeat) &&
    Date.now() - Date.parse(heartbeat ?? '') < LOCK_MS
  );
}

function summarizeJournal(journal: Journal, isLatest: boolean): Omit<OperationSummary, 'name' | 'namespace'> {
  const { plan, progress, holder } = journal;
  const { state, runs, undoReached } = progress;
  const status = state !== 'open' ? state : isRunning(journal) ? 'running' : 'stopped';
  const rollingBack = state === 'open' && undoReached !== undefined;
  const awaitsFinish = rollbackAwaitsFinish(progress) || undefined;
  const next = {
    running: [],
    stopped: recoveryAdvice(plan, rollingBack),
    parked: ['Once its source has changed:', operationCommand('finish', plan)],
    completed: hasWayBack(plan.request)
      ? [
          'To roll back:',
          isLatest ? operationCommand('rollback', plan) : journalCommand('rollback', journal.ref),
        ]
      : [],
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

/** An unreadable journal is summarised with the cause. Advice names the subject only if the journal `isLatest`. */
export function summarizeOperation(configMap: ConfigMap, isLatest = true): OperationSummary {
  const { name, namespace = '', labels, annotations, creationTimestamp: startedAt } = configMap.metadata;
  try {
    return { name, namespace, ...summarizeJournal(parseJournal(configMap), isLatest) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const [subject = '', command = ''] = [annotations?.[SUBJECT], labels?.[JOURNAL_LABEL]];
    return {
      name,
      namespace,
      subject,
      command,
      status: 'unreadable',
      rollingBack: false,
      startedAt,
      error: error.message,
      next: error.next,
    };
  }
}

/** `configMaps` are oldest first. */
export function summarizeAll(configMaps: ConfigMap[]): OperationSummary[] {
  const subjectOf = ({ metadata }: ConfigMap): string =>
    `${metadata.namespace} ${metadata.annotations?.[SUBJECT]}`;
  const latest = new Map(configMaps.map((configMap) => [subjectOf(configMap), configMap]));
  return configMaps.map((configMap) =>
    summarizeOperation(configMap, latest.get(subjectOf(configMap)) === configMap),
  );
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
