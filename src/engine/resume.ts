import pLimit from 'p-limit';
import { isTarget } from '../bookkeeping/stamp.ts';
import type { Journal } from '../journal/read.ts';
import { refKey, type Target } from '../kube/objects/kinds.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { objectsWritten } from '../plan/objects.ts';
import { isBefore, type PlannedStep, type Stage } from '../plan/plan.ts';
import { definitionOf } from '../steps/index.ts';
import { WRITES_AT_ONCE, type ReadContext } from '../steps/step.ts';
import { runOf, stepsOf, workloadsStarted, type Direction, type RunPlan } from './run-plan.ts';

/**
 * Where a run picks up. Until something has been started it goes back as far as is safe, since evidence of
 * release goes stale, and objects that someone deleted meanwhile are then made again. A swap is never gone back past.
 * `hasSwapWork` takes it back from a later stage too, for a swap that someone has undone.
 */
export async function resumePoint(
  steps: PlannedStep[],
  entered: Stage | undefined,
  view: ReadContext,
  hasSwapWork = false,
): Promise<Stage> {
  if (entered === undefined || entered === 'stop') return 'prepare';
  if (isBefore(entered, 'start') || entered === 'finish') return entered;
  const earliest = steps.some(({ stage }) => stage === 'swap') ? 'swap' : 'prepare';
  if (hasSwapWork) return earliest;
  const workloads = workloadsStarted(steps).map(({ workload }) => workload);
  const live = await Promise.all(workloads.map((workload) => view.cluster.get(workload)));
  if (entered === 'cleanup') return live.includes(undefined) ? earliest : entered;
  const hasStarted = (target: Target<'Deployment' | 'StatefulSet'>, index: number): boolean =>
    live[index] !== undefined && isTarget(live[index], target, view.stamp) && isRunning(live[index]);
  return workloads.some(hasStarted) ? 'start' : earliest;
}

/** A swap counts on what the stages before it brought about, and anyone may have undone that since. */
export function stepsFrom(steps: PlannedStep[], from: Stage): PlannedStep[] {
  return steps.filter((step) => !isBefore(step.stage, from) || (from === 'swap' && isPrecondition(step)));
}

export function isPrecondition(step: PlannedStep): boolean {
  return definitionOf(step).isPrecondition?.(step) ?? false;
}

function doneness(steps: PlannedStep[], view: ReadContext): Promise<(boolean | undefined)[]> {
  return pLimit(WRITES_AT_ONCE).map(steps, async (step) => definitionOf(step).isDone?.(step, view));
}

export async function hasSwapWork(steps: PlannedStep[], view: ReadContext): Promise<boolean> {
  return (
    await doneness(
      steps.filter(({ stage }) => stage === 'swap'),
      view,
    )
  ).includes(false);
}

/** Those of the steps that have work to do, judged from live state. */
export async function pendingAmong(ahead: PlannedStep[], view: ReadContext): Promise<PlannedStep[]> {
  const done = await doneness(ahead, view);
  const undone = new Set<string>();
  const pending = ahead.filter((step, index) => {
    const own = objectsWritten([step]).map(refKey);
    // A step that looks done has work after all if an earlier one changes the same thing, as a stop does for a start.
    if (done[index] === true && !own.some((key) => undone.has(`${step.action} ${key}`))) return false;
    for (const key of own) undone.add(`${definitionOf(step).makesWorkFor} ${key}`);
    return true;
  });
  const restarts = pending.some(
    (step) => definitionOf(step).scales || ['swap', 'finish'].includes(step.stage),
  );
  return pending.filter((step) => restarts || !definitionOf(step).onlyForRestart);
}

/**
 * The rest of an operation; the only place where the resume point is worked out. `revised` is a recovery that has just
 * been planned. Without it the steps are the stored ones, which is enough for `status`.
 */
export async function resumedRun(
  { plan, progress, ref }: Journal,
  direction: Direction,
  view: ReadContext,
  revised?: Pick<RunPlan, 'steps' | 'locks'> & { swaps: boolean },
): Promise<RunPlan> {
  const { steps, locks } = revised ?? {
    steps: stepsOf(plan, direction, progress.reached),
    locks: plan.locks,
  };
  const entered =
    direction === 'back' ? progress.undoReached : direction === 'finish' ? 'finish' : progress.reached;
  // A rollback that is planned anew has only the steps that are still needed, so it takes them from the first.
  const replanned = entered === 'cleanup' && !revised?.swaps ? 'cleanup' : 'prepare';
  const from =
    direction === 'back' && revised ? replanned : await resumePoint(steps, entered, view, revised?.swaps);
  const ahead = stepsFrom(steps, from);
  return {
    ...runOf(plan, ref, direction, steps),
    locks,
    from,
    ahead,
    pending: await pendingAmong(ahead, view),
  };
}
