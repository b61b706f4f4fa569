import pLimit from 'p-limit';
import { kindName, ref } from '../kube/objects/kinds.ts';
import { policyOf, type Policy } from '../kube/objects/volumes.ts';
import { Failure } from '../lib/errors.ts';
import { abandonAdvice } from './plan/advice.ts';
import {
  bindingsOf,
  oneForEachWorkload,
  movesData,
  outcomeOf,
  replacedClaims,
  startingSteps,
  volumeIn,
  type Outcome,
} from './plan/outcome.ts';
import type { PlannedStep, PublicPlan } from './plan/plan.ts';
import { definitionOf } from '../steps/index.ts';
import { isBound } from '../steps/shared/claims.ts';
import { WRITES_AT_ONCE, type StepContext, type Verification } from '../steps/step.ts';
import { splitJournal } from '../storage/stamp.ts';
import { traitsOf } from '../storage/traits.ts';
import { IN_BULK, together } from './groups.ts';

/** Others change the cluster too, so the outcome is verified from fresh reads after the last step. */
export async function observeOutcome(
  plan: PublicPlan,
  steps: PlannedStep[],
  context: StepContext,
): Promise<Outcome> {
  const { rollingBack } = context;
  const oldClaims = rollingBack ? [] : replacedClaims(plan, rollingBack);
  const workloads: Outcome['workloads'] = [];
  // A copy or a snapshot only reads its claims. If it starts nothing on them, their owner may have deleted them by now.
  const onlyReads = traitsOf(plan.request).isFinal && movesData(plan);
  const mayBeGone = onlyReads && startingSteps(steps).length === 0;
  const gone = new Set<string>();
  await together(bindingsOf(plan, rollingBack), IN_BULK, async ({ claim, volume }) => {
    if (await isBound(claim, volume, context)) return;
    const unbound = `${kindName(claim)} is no longer bound to pv/${volume}`;
    if (!mayBeGone)
      throw new Failure(
        `${unbound}, which has the data.`,
        onlyReads ? abandonAdvice(splitJournal(context.stamp.journal)) : [],
      );
    gone.add(kindName(claim));
    context.notice(`${unbound}.`);
  });
  for (const step of oneForEachWorkload(steps)) {
    const observed = await definitionOf(step).observe?.(step, oldClaims, context);
    if (observed) workloads.push(observed);
  }
  const { claims } = outcomeOf(plan, steps, rollingBack);
  return { workloads, claims: claims.filter(({ claim }) => !gone.has(claim)) };
}

export async function observeVerifications(
  { steps }: PublicPlan,
  context: StepContext,
): Promise<Verification[]> {
  const found = await pLimit(WRITES_AT_ONCE).map(steps, async (step) =>
    definitionOf(step).verification?.(step, context),
  );
  return [
    ...found.filter((verification) => verification !== undefined),
    ...Object.values(context.verified.all),
  ];
}

/** Reads the final reclaim policies, since a volume stays Retain where the planned policy was not safe. */
export async function observePolicies(
  { mounts }: PublicPlan,
  context: StepContext,
): Promise<Record<string, Policy>> {
  const ends = mounts.map(({ before, after, undone }) => (context.rollingBack ? (undone ?? before) : after));
  const policies: Record<string, Policy> = {};
  const notRetained = ends.filter(({ policy }) => policy !== 'Retain');
  await together(notRetained, IN_BULK, async (mount) => {
    const live = await context.cluster.get(ref('PersistentVolume', volumeIn(mount)));
    if (live) policies[mount.volume] = policyOf(live);
  });
  return policies;
}
