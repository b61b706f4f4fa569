import pLimit from 'p-limit';
import { isTarget } from '../storage/stamp.ts';
import type { Journal } from './journal/read.ts';
import { refKey, type Target } from '../kube/objects/kinds.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { objectsWritten } from './plan/objects.ts';
import { hasPhases, isBefore, type Direction, type PlannedStep, type Stage } from './plan/plan.ts';
import { definitionOf } from '../steps/index.ts';
import { WRITES_AT_ONCE, type ReadContext } from '../steps/step.ts';
import { runOf, storedSteps, workloadsStarted, type RunPlan } from './run-plan.ts';

/**
 * The stage at which a run resumes:
 * - If the run had not reached the swap: `prepare`, because evidence that a volume was unmounted goes stale.
 * - If the swap has begun and no workload is running yet: `swap` (or `prepare`, in a plan with no swap), so that
 *   deleted objects are created again.
 * - If a workload has been started: the stage that was reached, unless someone has reversed the swap (`hasSwapWork`) or
 *   deleted a workload.
 */
export async function resumePoint(
  steps: PlannedStep[],
  entered: Stage | undefined,
  view: ReadContext,
  hasSwapWork = false,
): Promise<Stage> {
  // In a rolling move each phase repeats the stages, so `entered` shows only that the shared preparation is over.
  if (hasPhases(steps) && entered !== undefined && isBefore('prepare', entered))
    return entered === 'cleanup' && !hasSwapWork ? entered : 'swap';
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

/** A resumed swap repeats the earlier steps that it relies on, since anyone may have reversed them. */
export function stepsFrom(steps: PlannedStep[], from: Stage): PlannedStep[] {
  const repeats = (step: PlannedStep): boolean => step.phase !== undefined || isPrecondition(step);
  return steps.filter((step) => !isBefore(step.stage, from) || (from === 'swap' && repeats(step)));
}

/**
 * The earlier steps that `next` relies on. In a rolling move, this leaves out the steps of other phases and those that
 * change other phases' volumes.
 */
export function preconditionsOf(steps: PlannedStep[], next: PlannedStep): PlannedStep[] {
  const earlier = steps.slice(0, steps.indexOf(next)).filter(isPrecondition);
  if (next.phase === undefined) return earlier.filter(({ phase }) => phase === undefined);
  const volumesOf = (step: PlannedStep): string[] =>
    objectsWritten([step]).flatMap(({ kind, name }) => (kind === 'PersistentVolume' ? name : []));
  const own = steps
    .filter(({ phase }) => phase === next.phase)
    .flatMap((step) => [
      ...volumesOf(step),
      ...(definitionOf(step).disks?.(step) ?? []).map(({ volume }) => volume),
    ]);
  return earlier.filter(
    (step) => (step.phase ?? next.phase) === next.phase && volumesOf(step).every((one) => own.includes(one)),
  );
}

/** A phase is over once its last step is done. */
async function withoutEndedPhases(steps: PlannedStep[], view: ReadContext): Promise<PlannedStep[]> {
  const lasts = steps.filter(({ phase }, index) => phase !== undefined && steps[index + 1]?.phase !== phase);
  const done = await checkDone(lasts, view);
  const ended = lasts.filter((_, index) => done[index]).map(({ phase }) => phase);
  return steps.filter(({ phase }) => !ended.includes(phase));
}

function isPrecondition(step: PlannedStep): boolean {
  return definitionOf(step).isPrecondition?.(step) ?? false;
}

function checkDone(steps: PlannedStep[], view: ReadContext): Promise<(boolean | undefined)[]> {
  return pLimit(WRITES_AT_ONCE).map(steps, async (step) => definitionOf(step).isDone?.(step, view));
}

export async function hasSwapWork(steps: PlannedStep[], view: ReadContext): Promise<boolean> {
  const swapSteps = steps.filter(({ stage }) => stage === 'swap');
  return (await checkDone(swapSteps, view)).includes(false);
}

/** The steps that still have work to do, judged from live state. */
export async function pendingAmong(ahead: PlannedStep[], view: ReadContext): Promise<PlannedStep[]> {
  const done = await checkDone(ahead, view);
  const reversed = new Set<string>();
  const pending = ahead.filter((step, index) => {
    const own = objectsWritten([step]).map(refKey);
    // A step that looks done must still run if an earlier pending step will undo it. For example, a pending `stop`
    // undoes a `start`.
    if (done[index] === true && !own.some((key) => reversed.has(`${step.action} ${key}`))) return false;
    for (const action of definitionOf(step).makesWorkFor ?? [])
      for (const key of own) reversed.add(`${action} ${key}`);
    return true;
  });
  const restarts = pending.some(
    (step) => definitionOf(step).scales || ['swap', 'finish'].includes(step.stage),
  );
  return pending.filter((step) => restarts || !definitionOf(step).onlyForRestart);
}

/**
 * The remaining steps of an operation, from its resume point. `revised` is a recovery that has just been planned.
 * Without it the stored steps are used, which is enough to display them.
 */
export async function resumedRun(
  { plan, progress, ref }: Journal,
  direction: Direction,
  view: ReadContext,
  revised?: Pick<RunPlan, 'steps' | 'locks' | 'deferred'> & { swaps: boolean },
): Promise<RunPlan> {
  const steps = revised?.steps ?? storedSteps({ plan, progress }, direction);
  const locks = revised?.locks ?? plan.locks;
  const furthest = direction === 'rollback' ? progress.undoReached : progress.reached;
  const entered = direction === 'finish' ? 'finish' : furthest;
  // A replanned rollback has only the steps that are still needed, so it runs them from the first.
  const replanned = entered === 'cleanup' && !revised?.swaps ? 'cleanup' : 'prepare';
  const from =
    direction === 'rollback' && revised ? replanned : await resumePoint(steps, entered, view, revised?.swaps);
  const ahead = stepsFrom(revised ? steps : await withoutEndedPhases(steps, view), from);
  const pending = await pendingAmong(ahead, view);
  return {
    ...runOf(plan, ref, direction, steps),
    locks,
    from,
    ahead,
    pending,
    deferred: revised?.deferred,
    verified: progress.verified,
  };
}
