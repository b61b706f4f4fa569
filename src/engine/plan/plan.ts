import type { Ref, Target } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import type { Finding } from '../../lib/findings.ts';
import type { Advice } from '../../lib/shell.ts';
import type { Step } from '../../steps/index.ts';
import type { Request } from './request.ts';

/**
 * The journal is written as a run enters each stage, so a stage's steps must be safe to repeat from its first.
 * The application is down from `stop` to the end of `start`. `finish` is left for the command of that name.
 */
export const STAGES = ['prepare', 'stop', 'swap', 'start', 'cleanup', 'finish'] as const;
export type Stage = (typeof STAGES)[number];

export function isBefore(a: Stage, b: Stage): boolean {
  return STAGES.indexOf(a) < STAGES.indexOf(b);
}

/** Whether the stage needs the application to be down. */
export function isStopOrSwap(stage: Stage): boolean {
  return stage === 'stop' || stage === 'swap';
}

export function isDowntime(stage: Stage | undefined): boolean {
  return stage === 'stop' || stage === 'swap' || stage === 'start';
}

export type Direction = 'forward' | 'finish' | 'rollback' | 'abandon';

/** A rolling move has a `phase` for each replica. Each is one outage, and goes through the stages up to `start`. */
export type PlannedStep = Step & { stage: Stage; phase?: number };

export type PlannedStepOf<Action extends Step['action']> = Extract<PlannedStep, { action: Action }>;

export function hasPhases(steps: PlannedStep[]): boolean {
  return steps.some(({ phase }) => phase !== undefined);
}

/**
 * Sorts steps into running order: the shared `prepare` steps, then each phase, then the remaining steps. Within each,
 * by stage.
 */
export function byStage<S extends PlannedStep>(steps: S[]): S[] {
  const turn = ({ phase, stage }: S): number => phase ?? (stage === 'prepare' ? -1 : Number.MAX_SAFE_INTEGER);
  return steps.toSorted((a, b) => turn(a) - turn(b) || STAGES.indexOf(a.stage) - STAGES.indexOf(b.stage));
}

/** A rollback step. It applies only if the operation entered stage `since`, and did not enter stage `before`. */
export type RollbackStep = PlannedStep & { since?: Stage; before?: Stage };

/** What a rollback leaves for `finish`, because the source must change first. */
export interface Deferred {
  steps: PlannedStep[];
  /** Advice on what to change. */
  next: Advice[];
}

export interface Mount {
  /** Names are in kubectl's form, such as `pvc/data`. */
  workload?: string;
  claim?: string;
  volume: string;
  policy: string;
  size: string;
}

/** The part of a plan that holds no secrets, and is kept in the journal's ConfigMap. */
export interface PublicPlan {
  request: Request;
  subject: Ref;
  namespace: string;
  title: string;
  findings: Finding[];
  /** Workloads that are stamped before the first step, so that no other run changes them. */
  locks: Target<'Deployment' | 'StatefulSet'>[];
  steps: PlannedStep[];
  undo: RollbackStep[];
  /** Objects managed by server-side apply. We give up our field ownership at the end, to avoid conflicts. */
  handBack: Ref[];
  /** `undone` is the mount after a rollback, if that differs from `before`. */
  mounts: { before: Mount; after: Mount; undone?: Mount }[];
  /** Shown after success. */
  notes: Advice[];
  /** Shown before rolling back an operation that has already started the application. */
  undoWarnings: Finding[];
}

export interface Plan extends PublicPlan {
  /** The manifests that `create` steps name. */
  objects: Record<string, KubeObject>;
}
