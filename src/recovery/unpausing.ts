import { journalCommand } from '../engine/plan/advice.ts';
import type { Intent } from '../engine/plan/intent.ts';
import { type PlannedStep, type PlannedStepOf, isBefore } from '../engine/plan/plan.ts';
import { named } from '../kube/objects/cluster-state.ts';
import { sameRef, kindName } from '../kube/objects/kinds.ts';
import type { StatefulSet } from '../kube/objects/types.ts';
import { warning, type Finding } from '../lib/findings.ts';
import { type Advice, shell } from '../lib/shell.ts';
import { howToChangeOwner, shardsLeftBehind } from '../planning/checks/operators.ts';
import { keepClaimsUntilFinish } from '../planning/retention.ts';
import { settingsToChange } from '../storage/owners/operators.ts';
import { isHeldBy, isReconciler } from '../storage/owners/pause.ts';
import { splitJournal } from '../storage/stamp.ts';
import { traitsOf } from '../storage/traits.ts';
import type { RevisedPlan, RecoveryContext } from './context.ts';

/** Takes the unpausing out of the rollback, and returns it as steps of `finish`. */
export function deferUnpausing({ pauses }: Intent, revised: RevisedPlan): PlannedStep[] {
  const unpauses = pauses.leftForFinish;
  const isDeferred = (step: PlannedStep): boolean =>
    'object' in step &&
    unpauses.some((one) => one.action === step.action && 'object' in one && sameRef(one.object, step.object));
  revised.steps = revised.steps.filter((step) => !isDeferred(step));
  return unpauses;
}

interface Hold {
  finding: Finding;
  /** What the user must do before `finish`. */
  change: Advice[];
}

function awaitedOwner({ pauses }: Intent): PlannedStepOf<'await-owner'> | undefined {
  return pauses.leftForFinish.find((step) => step.action === 'await-owner');
}

/** An operator whose resource has the new claim templates would undo the rollback. */
function holdForOperator({ intent, plan, state, stamp, reached }: RecoveryContext): Hold | undefined {
  const awaited = awaitedOwner(intent);
  const resource = awaited && named(state, awaited.object.kind, awaited.object.name);
  const original = plan.objects[intent.workloads.replacement?.originalManifest ?? ''] as
    StatefulSet | undefined;
  if (!resource || !original) return undefined;
  const settings = settingsToChange(resource, original);
  const isPausedByUs = isHeldBy(resource, stamp.journal) || reached !== 'prepare';
  if (settings.length === 0 || !isPausedByUs) return undefined;
  const message =
    'It asks for the new claim templates, so its operator stays paused until that has been changed back.';
  return {
    finding: warning('source-changed', kindName(resource), message),
    change: howToChangeOwner(state, resource, settings, shardsLeftBehind(state, resource, original)),
  };
}

/**
 * The user has been told to push the change, and nothing in the cluster shows a commit that has not been fetched. Its
 * sync would prune the claim that has the data, or replace it. A migration has rules of its own for all but its CronJobs.
 */
function holdForRepository(
  { intent, plan, reached }: RecoveryContext,
  revised: RevisedPlan,
): Hold | undefined {
  const paused = intent.pauses.leftForFinish.flatMap((step) =>
    step.action === 'unpause' && !step.only && isReconciler(step.object) ? kindName(step.object) : [],
  );
  const { replacement, repointedCronJobs } = intent.workloads;
  const isExposed = traitsOf(plan.request).replacesSubject
    ? repointedCronJobs.length > 0 && !revised.deferred
    : intent.storage.movesData || replacement !== undefined;
  if (paused.length === 0 || !isExposed || isBefore(reached, 'cleanup')) return undefined;
  const message =
    'Its repository may have the change by now, and a sync would undo the rollback. So it stays paused until finish.';
  return {
    finding: warning('source-changed', paused[0] ?? '', message),
    change: [`Next: if you have pushed the change for ${paused[0]}, revert it, and push.`],
  };
}

/** `finish` cannot see every commit either, so the disks stay Retain. Returns the advice that restores their policy. */
function leaveRetained({ intent, plan }: RecoveryContext, revised: RevisedPlan): Advice[] {
  const restoring = revised.steps.filter((step) => step.action === 'set-policy' && step.policy !== 'Retain');
  const claims = intent.storage.bindings.rollback
    .filter(({ volume }) => restoring.some((step) => step.action === 'set-policy' && step.volume === volume))
    .map(({ claim }) => kindName(claim));
  if (claims.length === 0) return [];
  revised.steps = revised.steps.filter((step) => !restoring.includes(step));
  return [
    'The disks stay Retain, in case a sync deletes a claim. Once all is in sync, to restore their policy:',
    shell`kubectl storage retain --undo ${claims} -n ${plan.namespace}`,
  ];
}

/** Leaves for `finish` the unpausing of an operator, Argo CD or Flux that might undo the rollback. */
export function holdOwnersBack(context: RecoveryContext, revised: RevisedPlan): void {
  const ofRepository = context.rollingBack ? holdForRepository(context, revised) : undefined;
  const hold = context.rollingBack ? (holdForOperator(context) ?? ofRepository) : undefined;
  const awaited = awaitedOwner(context.intent);
  const steps =
    awaited && (hold ?? !context.rollingBack) ? keepClaimsUntilFinish(revised.steps) : revised.steps;
  // Going forward, the stored steps of `finish` have these already.
  revised.steps = steps.filter(({ stage }) => stage !== 'finish');
  if (!hold) return;
  revised.findings.push(hold.finding);
  const retained = ofRepository ? leaveRetained(context, revised) : [];
  const finish = journalCommand('finish', splitJournal(context.stamp.journal));
  revised.deferred = {
    steps: [...deferUnpausing(context.intent, revised), ...steps.filter(({ stage }) => stage === 'finish')],
    next: [...hold.change, 'Then, to unpause it:', finish, ...retained],
  };
}
