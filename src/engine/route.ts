import { refKey, type Ref } from '../model/kinds.ts';
import { distinctBy } from '../model/lists.ts';
import { isBefore, type PlannedStep, type PublicPlan, type Stage } from '../model/plan.ts';
import { isExclusive } from '../model/stamp.ts';
import { definitionOf } from '../steps/index.ts';
import { hasStarted } from '../steps/start.ts';
import { WRITES_AT_ONCE, type StepView } from '../steps/step.ts';
import pLimit from 'p-limit';
import type { Progress } from './record.ts';

export type Direction = 'forward' | 'finish' | 'back' | 'abandon';

/** The way an unfinished operation was going. */
export function directionOf({ reached, undoReached }: Progress): Direction {
  if (undoReached) return 'back';
  return reached === 'finish' ? 'finish' : 'forward';
}

/** Every step of one direction as it was planned, done or not. */
export function stepsOf(plan: PublicPlan, direction: Direction, reached: Stage = 'prepare'): PlannedStep[] {
  if (direction !== 'back')
    return plan.steps.filter(({ stage }) => (stage === 'finish') === (direction === 'finish'));
  return plan.undo.filter(
    ({ since, before }) => !isBefore(reached, since ?? 'prepare') && (!before || isBefore(reached, before)),
  );
}

/**
 * Where a run picks up. Until something has been started it goes back as far as is safe, since evidence of
 * release goes stale, and objects that someone deleted meanwhile are then made again. A swap is never gone back past.
 * `hasSwapWork` takes it back from a later stage too, for a swap that someone has undone.
 */
export async function resumePoint(
  steps: PlannedStep[],
  entered: Stage | undefined,
  view: StepView,
  hasSwapWork = false,
): Promise<Stage> {
  if (entered === undefined || entered === 'stop') return 'prepare';
  if (isBefore(entered, 'start') || entered === 'finish') return entered;
  const earliest = steps.some(({ stage }) => stage === 'swap') ? 'swap' : 'prepare';
  if (hasSwapWork) return earliest;
  const starts = steps.filter((step) => step.action === 'start');
  if (entered === 'cleanup') {
    const workloads = await Promise.all(starts.map(({ workload }) => view.cluster.get(workload)));
    return workloads.includes(undefined) ? earliest : entered;
  }
  const started = await Promise.all(starts.map((step) => hasStarted(step, view)));
  return started.includes(true) ? 'start' : earliest;
}

/** A swap counts on what the stages before it brought about, and anyone may have undone that since. */
export function stepsFrom(steps: PlannedStep[], from: Stage): PlannedStep[] {
  return steps.filter((step) => !isBefore(step.stage, from) || (from === 'swap' && isPrecondition(step)));
}

export function isPrecondition(step: PlannedStep): boolean {
  return definitionOf(step).isPrecondition?.(step) ?? false;
}

export function startsPods(steps: PlannedStep[]): boolean {
  return steps.some((step) => step.action === 'start' && step.replicas > 0);
}

export function objectsWritten(steps: PlannedStep[]): Ref[] {
  const written = steps.flatMap((step) => definitionOf(step).writes(step));
  return distinctBy(written, refKey).map(({ kind, namespace, name }) => ({ kind, namespace, name }));
}

/**
 * The objects that may carry the operation's stamp: its volumes and workloads, and what it restores or finds elsewhere.
 * `revised` are the steps of a run that was planned anew.
 */
export function objectsStamped(plan: PublicPlan, revised: PlannedStep[] = []): Ref[] {
  const restored = new Set(objectsWritten(plan.undo.filter(({ action }) => action === 'create')).map(refKey));
  return objectsWritten([...plan.steps, ...plan.undo, ...revised]).filter(
    (object) => isExclusive(object) || object.namespace !== plan.namespace || restored.has(refKey(object)),
  );
}

function doneness(steps: PlannedStep[], view: StepView): Promise<(boolean | undefined)[]> {
  return pLimit(WRITES_AT_ONCE).map(steps, async (step) => definitionOf(step).isDone?.(step, view));
}

export async function hasSwapWork(steps: PlannedStep[], view: StepView): Promise<boolean> {
  return (
    await doneness(
      steps.filter(({ stage }) => stage === 'swap'),
      view,
    )
  ).includes(false);
}

/** The steps that a run from this stage would find work in, judged from live state. */
export async function pendingAmong(
  steps: PlannedStep[],
  from: Stage,
  view: StepView,
): Promise<PlannedStep[]> {
  const ahead = stepsFrom(steps, from);
  const done = await doneness(ahead, view);
  const undone = new Set<string>();
  const pending = ahead.filter((step, index) => {
    const own = objectsWritten([step]).map(refKey);
    // A step that looks done has work after all if an earlier one changes the same thing, as a stop does for a start.
    if (done[index] === true && !own.some((key) => undone.has(`${step.action} ${key}`))) return false;
    for (const key of own) undone.add(`${REVERSES[step.action]} ${key}`);
    return true;
  });
  const restarts = pending.some(
    ({ action, stage }) => action === 'start' || action === 'stop' || stage === 'swap' || stage === 'finish',
  );
  return pending.filter((step) => restarts || step.action !== 'await-release');
}

const REVERSES: Partial<Record<PlannedStep['action'], PlannedStep['action']>> = {
  stop: 'start',
  edit: 'edit',
  pause: 'unpause',
  'set-owners': 'set-owners',
  'set-policy': 'set-policy',
  delete: 'create',
  create: 'rebind',
};
