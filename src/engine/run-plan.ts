import { refKey, type Ref, type Write } from '../kube/objects/kinds.ts';
import { distinctBy } from '../lib/lists.ts';
import type { Advice } from '../lib/shell.ts';
import { definitionOf } from '../steps/index.ts';
import { writing, type StartedWorkload } from '../steps/step.ts';
import type { Progress } from './journal/format.ts';
import { objectsStamped } from './plan/objects.ts';
import {
  isBefore,
  type Deferred,
  type Direction,
  type PlannedStep,
  type PublicPlan,
  type Stage,
} from './plan/plan.ts';

/** The direction in which an unfinished operation was running. */
export function directionOf({ reached, undoReached }: Progress): Direction {
  if ((undoReached ?? reached) === 'finish') return 'finish';
  return undoReached ? 'rollback' : 'forward';
}

/** Every step of one direction as it was planned, done or not. */
export function stepsOf(plan: PublicPlan, direction: Direction, reached: Stage = 'prepare'): PlannedStep[] {
  if (direction !== 'rollback')
    return plan.steps.filter(({ stage }) => (stage === 'finish') === (direction === 'finish'));
  return plan.undo.filter(
    ({ since, before }) => !isBefore(reached, since ?? 'prepare') && (!before || isBefore(reached, before)),
  );
}

/** As `stepsOf`, but after a rollback `finish` has the steps that the rollback left for it. */
export function storedSteps(
  { plan, progress }: { plan: PublicPlan; progress: Progress },
  direction: Direction,
  reached = progress.reached,
): PlannedStep[] {
  const endsRollback = direction === 'finish' && progress.undoReached !== undefined;
  return endsRollback ? (progress.deferred?.steps ?? []) : stepsOf(plan, direction, reached);
}

/**
 * What one run of an operation does. An operation has a first run, and one more for each resume, rollback, finish or
 * abandon.
 */
export interface RunPlan {
  plan: PublicPlan;
  journal: Ref<'ConfigMap'>;
  direction: Direction;
  /** Whether the journal is yet to be created. */
  fresh: boolean;
  /** The stage at which the run starts. */
  from: Stage;
  /** All steps of the direction; the steps from the resume point on; and those of them that have work to do. */
  steps: PlannedStep[];
  ahead: PlannedStep[];
  pending: PlannedStep[];
  /** The workloads that the run stamps first, so that no other operation changes them. */
  locks: PublicPlan['locks'];
  deferred?: Deferred;
  /** What earlier runs of a `copy` have verified. */
  verified?: Progress['verified'];
}

/** A run that takes exactly these steps, under a journal that exists. */
export function runOf(
  plan: PublicPlan,
  journal: Ref<'ConfigMap'>,
  direction: Direction,
  steps: PlannedStep[],
): RunPlan {
  return {
    plan,
    journal,
    direction,
    fresh: false,
    from: 'prepare',
    steps,
    ahead: steps,
    pending: steps,
    locks: [],
  };
}

export function firstRun(plan: PublicPlan, journal: Ref<'ConfigMap'>): RunPlan {
  return { ...runOf(plan, journal, 'forward', stepsOf(plan, 'forward')), fresh: true, locks: plan.locks };
}

export function workloadsStarted(steps: PlannedStep[]): StartedWorkload[] {
  return steps.flatMap((step) => definitionOf(step).starts?.(step) ?? []);
}

export function startsPods(steps: PlannedStep[]): boolean {
  return workloadsStarted(steps).some(({ replicas }) => replicas > 0);
}

/** What the engine itself writes, before the first step and after the last. */
export function engineWrites(runPlan: RunPlan): Record<'open' | 'close', Write[]> {
  const { plan, journal, direction, fresh, locks, steps } = runPlan;
  const created = fresh ? [journal, { ...journal, kind: 'Secret' as const }] : [];
  const stamped = fresh ? locks : distinctBy([...objectsStamped(plan, steps), ...locks], refKey);
  const handedBack = direction === 'abandon' ? [] : plan.handBack;
  const patch = (object: Ref): Write => writing('patch', object);
  return {
    open: [...created.map((object) => writing('create', object)), ...[journal, ...stamped].map(patch)],
    close: [...handedBack, journal].map(patch),
  };
}

/** A step's index in `RunPlan.steps`, or the opening or closing of the journal. */
export type StepKey = number | 'open' | 'close';

export type RunEvent =
  | { type: 'began' | 'ended'; step: StepKey }
  | { type: 'doing'; step: StepKey; text: string; transient?: boolean }
  | { type: 'retrying'; step: StepKey; cause: string }
  | { type: 'said'; text: string }
  | { type: 'notice'; text: string; fix?: Advice[] };
