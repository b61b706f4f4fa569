import { sameRef, type Ref } from '../model/kinds.ts';
import { distinct } from '../model/lists.ts';
import { isBefore, type PlannedStep, type PublicPlan, type Stage } from '../model/plan.ts';
import { definitionOf } from '../steps/index.ts';
import { hasStarted } from '../steps/start.ts';
import type { StepView } from '../steps/step.ts';
import type { Progress } from './record.ts';

export type Direction = 'forward' | 'finish' | 'back';

/** The way an unfinished operation was going. */
export function directionOf({ reached, undoReached }: Progress): Direction {
  if (undoReached) return 'back';
  return reached === 'finish' ? 'finish' : 'forward';
}

/** Every step of one direction, done or not. */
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
 */
export async function resumePoint(
  steps: PlannedStep[],
  entered: Stage | undefined,
  view: StepView,
): Promise<Stage> {
  if (entered === undefined || entered === 'stop') return 'prepare';
  if (entered !== 'start') return entered;
  const started = await Promise.all(
    steps.map(async (step) => step.action === 'start' && hasStarted(step, view)),
  );
  if (started.includes(true)) return 'start';
  return steps.some(({ stage }) => stage === 'swap') ? 'swap' : 'prepare';
}

/** A swap counts on stopped workloads, and someone may have started one since the run that stopped them. */
export function stepsFrom(steps: PlannedStep[], from: Stage): PlannedStep[] {
  return steps.filter(
    ({ stage, action }) => !isBefore(stage, from) || (from === 'swap' && action === 'stop'),
  );
}

export function startsPods(steps: PlannedStep[]): boolean {
  return steps.some((step) => step.action === 'start' && step.replicas > 0);
}

export function objectsWritten(steps: PlannedStep[]): Ref[] {
  const written = steps.flatMap((step) => definitionOf(step).writes(step));
  return distinct(written, sameRef).map(({ kind, namespace, name }) => ({ kind, namespace, name }));
}

/** Whether only one operation at a time may work on the object. */
export function isExclusive({ kind }: { kind: string }): boolean {
  return kind === 'PersistentVolume' || kind === 'Deployment' || kind === 'StatefulSet';
}

/** The objects that may carry the operation's stamp: its volumes and workloads, and what it restores or finds elsewhere. */
export function objectsStamped(plan: PublicPlan): Ref[] {
  const restored = objectsWritten(plan.undo.filter(({ action }) => action === 'create'));
  return objectsWritten([...plan.steps, ...plan.undo]).filter(
    (object) =>
      isExclusive(object) ||
      object.namespace !== plan.namespace ||
      restored.some((other) => sameRef(object, other)),
  );
}

/** The steps that a run from this stage would find work in, judged from live state. */
export async function pendingAmong(
  steps: PlannedStep[],
  from: Stage,
  view: StepView,
): Promise<PlannedStep[]> {
  const ahead = stepsFrom(steps, from);
  const done = await Promise.all(ahead.map(async (step) => definitionOf(step).isDone?.(step, view)));
  const pending: PlannedStep[] = [];
  for (const [index, step] of ahead.entries()) {
    const own = objectsWritten([step]);
    // A step that looks done has work after all if an earlier one changes the same thing, as a stop does for a start.
    const isUndone = pending.some(
      (earlier) =>
        REVERSES[earlier.action] === step.action &&
        objectsWritten([earlier]).some((a) => own.some((b) => sameRef(a, b))),
    );
    if (done[index] !== true || isUndone) pending.push(step);
  }
  const restarts = pending.some(
    ({ action, stage }) => action === 'start' || action === 'stop' || stage === 'finish',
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

/** Neighbours of one action that touch different objects run side by side. */
export function inGroups(steps: PlannedStep[]): PlannedStep[][] {
  const groups: PlannedStep[][] = [];
  for (const step of steps) {
    const group = groups.at(-1) ?? [];
    const isIndependent =
      group[0]?.action === step.action &&
      group[0].stage === step.stage &&
      SIDE_BY_SIDE.includes(step.action) &&
      objectsWritten([...group, step]).length ===
        objectsWritten(group).length + objectsWritten([step]).length;
    if (isIndependent) group.push(step);
    else groups.push([step]);
  }
  return groups;
}

const SIDE_BY_SIDE: PlannedStep['action'][] = ['set-policy', 'stop', 'copy', 'rebind', 'start'];
