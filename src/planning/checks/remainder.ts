import { journalCommand } from '../../engine/plan/advice.ts';
import { bindingsOf } from '../../engine/plan/outcome.ts';
import type { Plan, PlannedStep } from '../../engine/plan/plan.ts';
import type { Disk } from '../../kube/objects/release.ts';
import type { Advice } from '../../lib/shell.ts';
import { PLAN_AGAIN } from '../../storage/fingerprint.ts';
import { splitJournal, type Stamp } from '../../storage/stamp.ts';

/** What is left of an operation that is under way. */
export interface Remainder {
  plan: Plan;
  steps: PlannedStep[];
  stamp: Stamp;
  rollingBack: boolean;
}

/** The advice for a change that only a new plan can take in. */
export function planAgainAdvice({ journal }: Stamp): Advice[] {
  return [PLAN_AGAIN, journalCommand('rollback', splitJournal(journal))];
}

/** The names of the claims that the plan's namespace has at the end of this run. */
export function claimsStaying({ plan, rollingBack }: Remainder): string[] {
  return bindingsOf(plan, rollingBack).flatMap(({ claim }) =>
    claim.namespace === plan.namespace ? claim.name : [],
  );
}

/** The disks that the steps wait to see unmounted on their nodes. */
export function disksToRelease(steps: PlannedStep[]): Disk[] {
  return steps.flatMap((step) => (step.action === 'await-release' && !step.podsOnly ? step.disks : []));
}
