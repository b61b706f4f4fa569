import type { Plan, PlannedStep } from '../../engine/plan/plan.ts';
import type { Stamp } from '../../storage/stamp.ts';

/** What is left of an operation that is under way. */
export interface Remainder {
  plan: Plan;
  steps: PlannedStep[];
  stamp: Stamp;
  rollingBack: boolean;
}
