import type { Ref } from '../kube/objects/kinds.ts';
import { formatDuration } from '../lib/duration.ts';
import { DowntimeTooLong } from '../lib/errors.ts';
import type { Advice } from '../lib/shell.ts';
import { definitionOf } from '../steps/index.ts';
import type { StepContext } from '../steps/step.ts';
import { inGroups } from './groups.ts';
import { journalCommand, rollbackAdvice } from './plan/advice.ts';
import type { PlannedStep, PublicPlan } from './plan/plan.ts';
import { NO_LIMIT } from './plan/request.ts';
import { sum } from '../lib/lists.ts';

/** How long these durations take together, if `atOnce` of them run at a time and they start in this order. */
export function timeTogether(durations: number[], atOnce = 1): number {
  const lanes = Array.from({ length: Math.min(atOnce, durations.length) }, () => 0);
  for (const duration of durations) lanes[lanes.indexOf(Math.min(...lanes))]! += duration;
  return Math.max(0, ...lanes);
}

/** The reason not to begin the outage of these steps, if `--max-downtime` gives one. */
export function excessOf(outage: PlannedStep[], context: StepContext): DowntimeTooLong | undefined {
  const limit = context.window.maxDowntimeMs;
  if (limit === undefined) return undefined;
  const timeOf = (group: PlannedStep[]): number =>
    timeTogether(
      group.flatMap((step) => definitionOf(step).estimateMs?.(step, context) ?? []),
      definitionOf(group[0]!).atOnce,
    );
  const ms = sum(inGroups(outage).map(timeOf));
  if (ms <= limit) return undefined;
  const cause = Number.isFinite(ms)
    ? `The final pass should take about ${formatDuration(ms)}`
    : 'Without a first pass there is no telling how long the final pass will take';
  const harm =
    outage[0]?.phase === undefined ? 'Nothing has been stopped' : 'The replica has not been stopped';
  return new DowntimeTooLong(
    `${cause}, and --max-downtime is ${formatDuration(limit)}. ${harm}, and what was copied is kept.`,
    ms,
  );
}

/** Twice the estimate, rounded up, because the next run estimates again. */
function limitFor(estimateMs: number): string {
  if (!Number.isFinite(estimateMs)) return NO_LIMIT;
  const seconds = 10 * Math.ceil((2 * estimateMs) / 10_000);
  return seconds < 120 ? `${seconds}s` : `${Math.ceil(seconds / 60)}m`;
}

export function adviceAfterExcess(
  { estimateMs }: DowntimeTooLong,
  journal: Ref<'ConfigMap'>,
  { findings, steps }: PublicPlan,
  hasServed = false,
): Advice[] {
  // The quicker ways begin with a rollback, which would cost the replicas that have moved their newest data.
  const quicker = hasServed
    ? []
    : findings.flatMap(({ id, fix }) => (['could-modify', 'quicker-way'].includes(id) ? fix : []));
  const retry = ['To try again when less is being written:', journalCommand('resume', journal)];
  // By snapshot, the limit also ends the wait for the final snapshot, so one that is too tight buys an outage and no move.
  const isBySnapshot = steps.some(({ action }) => action === 'copy-by-snapshot');
  return [
    isBySnapshot
      ? 'That time is for the restore alone, and nothing tells how long the final snapshot will take. To wait for both up to --timeout:'
      : 'To accept a longer downtime:',
    journalCommand('resume', journal, '--max-downtime', isBySnapshot ? NO_LIMIT : limitFor(estimateMs)),
    ...(Number.isFinite(estimateMs) && !isBySnapshot ? retry : []),
    ...rollbackAdvice(journal, hasServed),
    ...(quicker.length > 0 ? ['After the rollback, you can take a quicker way.', ...quicker] : []),
  ];
}
