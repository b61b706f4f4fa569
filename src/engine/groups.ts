import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { Fenced } from './journal/lock.ts';
import { refKey } from '../kube/objects/kinds.ts';
import { Interrupted, RollbackRequired } from '../lib/errors.ts';
import { objectsWritten } from './plan/objects.ts';
import type { PlannedStep } from './plan/plan.ts';
import { definitionOf } from '../steps/index.ts';
import { WRITES_AT_ONCE } from '../steps/step.ts';

export const IN_BULK = { atOnce: WRITES_AT_ONCE };

/** Groups consecutive steps that may run concurrently: same action and stage, different objects. */
export function inGroups(steps: PlannedStep[]): PlannedStep[][] {
  const groups: PlannedStep[][] = [];
  const touched = new Set<string>();
  for (const step of steps) {
    const group = groups.at(-1) ?? [];
    const own = objectsWritten([step]).map(refKey);
    const isIndependent =
      group[0]?.action === step.action &&
      group[0].stage === step.stage &&
      group[0].phase === step.phase &&
      definitionOf(step).atOnce !== undefined &&
      !own.some((key) => touched.has(key));
    if (isIndependent) group.push(step);
    else {
      groups.push([step]);
      touched.clear();
    }
    for (const key of own) touched.add(key);
  }
  return groups;
}

/** Of several errors, the one to report: a lost lock, then an interruption, then the need for a rollback. */
const ERROR_PRIORITY = [Fenced, Interrupted, RollbackRequired, Error];

/**
 * Runs a task for each item. Unless `outlastsFailures` is set, the first failure aborts the signal and no further
 * task starts. All tasks have ended before the failure is thrown, so that no write is left in flight.
 */
export async function together<T>(
  items: T[],
  { atOnce = 1, outlastsFailures }: { atOnce?: number; outlastsFailures?: boolean },
  task: (item: T, signal: AbortSignal) => Promise<unknown>,
): Promise<void> {
  const failed = new AbortController();
  setMaxListeners(0, failed.signal);
  const errors: unknown[] = [];
  await pLimit(atOnce).map(items, async (item) => {
    try {
      if (!failed.signal.aborted) await task(item, failed.signal);
    } catch (error) {
      errors.push(error);
      if (!outlastsFailures) failed.abort(error);
    }
  });
  if (errors.length > 0)
    throw [
      ...ERROR_PRIORITY.flatMap((type) => errors.filter((error) => error instanceof type)),
      ...errors,
    ][0];
}
