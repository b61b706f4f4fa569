import { Damaged, type Journal } from '../journal/read.ts';
import type { Planner } from '../planning/planner.ts';
import { migratePlanner } from './migrate/plan.ts';
import { movePlanner } from './move/plan.ts';
import { rebindPlanner } from './rebind/plan.ts';
import { renamePlanner } from './rename/plan.ts';
import { resizePlanner } from './resize/plan.ts';
import { retainPlanner } from './retain/plan.ts';

const PLANNERS: Planner[] = [
  migratePlanner,
  movePlanner,
  rebindPlanner,
  renamePlanner,
  resizePlanner,
  retainPlanner,
];

/** The planner of the command that wrote a journal. */
export function plannerOf({ plan, configMap }: Journal): Planner {
  const planner = PLANNERS.find(({ request }) => request.safeParse(plan.request).success);
  if (!planner) throw new Damaged(configMap, 'plan.request is not valid');
  return planner;
}
