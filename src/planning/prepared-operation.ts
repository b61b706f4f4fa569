import type { RunResult } from '../engine/engine.ts';
import type { Direction, Plan, PublicPlan } from '../engine/plan/plan.ts';
import type { RunPlan } from '../engine/run-plan.ts';
import type { RunOptions } from '../engine/runner.ts';
import type { Finding } from '../lib/findings.ts';
import type { Overview } from './planner.ts';

/** One operation, planned and checked, that awaits the user's confirmation. */
export interface PreparedOperation {
  title: string;
  runPlan: RunPlan;
  findings: Finding[];
  /** The manifests that the operation would create. */
  objects: Plan['objects'];
  /** The labels that are added to each created object. */
  labels?: Record<string, string>;
  overview?: Overview;
  /** Asked in place of the usual question. */
  question?: string;
  /** For a member of a batch: plans the operation again from the live cluster, just before it runs. */
  again?: () => Promise<PreparedOperation>;
  /** Absent if there is nothing to do. */
  run?: (options: RunOptions) => Promise<RunResult>;
}

export function titleOf({ title }: PublicPlan, direction: Direction): string {
  return `${{ forward: 'Resume', finish: 'Finish', rollback: 'Roll back', abandon: 'Abandon' }[direction]}: ${title}`;
}
