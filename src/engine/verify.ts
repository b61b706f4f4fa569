import { kindName, ref } from '../kube/objects/kinds.ts';
import { policyOf, type Policy } from '../kube/objects/volumes.ts';
import { Failure } from '../messages/errors.ts';
import {
  bindingsOf,
  outcomeOf,
  retiredClaims,
  volumeIn,
  type Binding,
  type Outcome,
} from '../plan/outcome.ts';
import type { PlannedStep, PublicPlan } from '../plan/plan.ts';
import { definitionOf } from '../steps/index.ts';
import { boundClaim } from '../steps/shared/bound-claim.ts';
import { WRITES_AT_ONCE, type StepContext } from '../steps/step.ts';
import { together } from './groups.ts';

const IN_BULK = { atOnce: WRITES_AT_ONCE };

async function assertBound({ claim, volume }: Binding, context: StepContext): Promise<void> {
  if (!(await boundClaim(claim, volume, context)))
    throw new Failure(`${kindName(claim)} is no longer bound to pv/${volume}, which has the data.`);
}

/** The steps having run proves nothing on a cluster that others change, so the end is judged from fresh reads. */
export async function observeOutcome(
  plan: PublicPlan,
  steps: PlannedStep[],
  context: StepContext,
): Promise<Outcome> {
  const { undoing } = context;
  const retired = undoing ? [] : retiredClaims(plan, undoing);
  const workloads: Outcome['workloads'] = [];
  await together(bindingsOf(plan, undoing), IN_BULK, (binding) => assertBound(binding, context));
  for (const step of steps) {
    const observed = await definitionOf(step).observe?.(step, retired, context);
    if (observed) workloads.push(observed);
  }
  return { ...outcomeOf(plan, steps, undoing), workloads };
}

/** A volume stays Retain where another policy was not safe, and the summary must not say otherwise. */
export async function observePolicies(
  { mounts }: PublicPlan,
  context: StepContext,
): Promise<Record<string, Policy>> {
  const ends = mounts.map(({ before, after, undone }) => (context.undoing ? (undone ?? before) : after));
  const policies: Record<string, Policy> = {};
  await together(
    ends.filter(({ policy }) => policy !== 'Retain'),
    IN_BULK,
    async (mount) => {
      const live = await context.cluster.get(ref('PersistentVolume', volumeIn(mount)));
      if (live) policies[mount.volume] = policyOf(live);
    },
  );
  return policies;
}
