import { Damaged, type Journal } from '../engine/journal/read.ts';
import type { Planner } from '../planning/planner.ts';
import { cleanupPlanner } from './cleanup/plan.ts';
import { migratePlanner } from './migrate/plan.ts';
import { movePlanner } from './move/plan.ts';
import { rebindPlanner } from './rebind/plan.ts';
import { renamePlanner } from './rename/plan.ts';
import { resizePlanner } from './resize/plan.ts';
import { restorePlanner } from './restore/plan.ts';
import { retainPlanner } from './retain/plan.ts';
import { snapshotPlanner } from './snapshot/plan.ts';

const PLANNERS: Planner[] = [
  cleanupPlanner,
  migratePlanner,
  movePlanner,
  rebindPlanner,
  renamePlanner,
  resizePlanner,
  restorePlanner,
  retainPlanner,
  snapshotPlanner,
];

/** The planner of the command that wrote a journal. */
export function plannerOf({ plan, configMap }: Journal): Planner {
  const planner = PLANNERS.find(({ request }) => request.safeParse(plan.request).success);
  if (!planner) throw new Damaged(configMap, 'plan.request is not valid');
  return planner;
}
