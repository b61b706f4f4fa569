import { Failure } from '../model/errors.ts';
import { address, ref, spell } from '../model/kinds.ts';
import {
  bindingsOf,
  outcomeOf,
  retiredClaims,
  volumeIn,
  type Binding,
  type Outcome,
} from '../model/outcome.ts';
import type { PlannedStep, PublicPlan } from '../model/plan.ts';
import { claimsOf } from '../model/pods.ts';
import { shell } from '../model/shell.ts';
import { policyOf, type Policy } from '../model/volumes.ts';
import { isRunning } from '../model/workloads.ts';
import { boundClaim } from '../steps/bound-claim.ts';
import { awaitReady } from '../steps/readiness.ts';
import type { Start } from '../steps/start.ts';
import { WRITES_AT_ONCE, type StepContext } from '../steps/step.ts';
import { together } from './groups.ts';

const IN_BULK = { atOnce: WRITES_AT_ONCE };

async function assertBound({ claim, volume }: Binding, context: StepContext): Promise<void> {
  if (!(await boundClaim(claim, volume, context)))
    throw new Failure(`${spell(claim)} is no longer bound to pv/${volume}, which has the data.`);
}

async function observeWorkload(
  step: Start,
  retired: string[],
  context: StepContext,
): Promise<Outcome['workloads'][number]> {
  const { cluster } = context;
  const [live, old] = await Promise.all([
    cluster.get(step.workload),
    step.replaces && cluster.get(step.replaces),
  ]);
  if (!live || live.metadata.deletionTimestamp)
    throw new Failure(`Someone has deleted ${spell(step.workload)}.`);
  const left = claimsOf(live.spec.template.spec).find((claim) => retired.includes(claim));
  if (left)
    throw new Failure(
      `Someone has pointed ${spell(live)} back at pvc/${left}, which no longer has the data.`,
    );
  if (old && isRunning(old) && !old.metadata.deletionTimestamp) {
    throw new Failure(`Someone has started ${spell(old)} again, beside ${spell(live)}.`, [
      'Stop whatever did that. If it should not run:',
      shell`kubectl scale ${address(old)} --replicas=0`,
    ]);
  }
  const ready = step.awaitReady && isRunning(live);
  if (ready) await awaitReady(live, step, context);
  return { workload: spell(live), replicas: live.spec.replicas ?? 1, ready };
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
  for (const step of steps)
    if (step.action === 'start') workloads.push(await observeWorkload(step, retired, context));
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
