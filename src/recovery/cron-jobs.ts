// A resume or rollback holds the CronJobs that use the claims now, and lets go of each that the operation has suspended.
import { renamesAmong } from '../engine/plan/outcome.ts';
import { isStopOrSwap, type PlannedStep, type PlannedStepOf } from '../engine/plan/plan.ts';
import { all } from '../kube/objects/cluster-state.ts';
import { podSpecOfCronJob } from '../kube/objects/jobs.ts';
import { sameRef, refOf } from '../kube/objects/kinds.ts';
import type { CronJob } from '../kube/objects/types.ts';
import {
  whyOutOfReach,
  claimsToKeepFree,
  cronJobsOn,
  jobsToAwait,
  isSafeFromSyncs,
} from '../planning/checks/cron-jobs.ts';
import { repointsOf, awaitingJobs } from '../planning/cron-jobs.ts';
import type { StepOf, Step } from '../steps/index.ts';
import { isHeldBy, recordToJoin } from '../storage/owners/pause.ts';
import {
  insertAfterPauses,
  insertBeforeUnpauses,
  type RecoveryContext,
  undoesOnlyPreparation,
  wantedBindings,
  type RevisedPlan,
  wantedMoves,
} from './context.ts';

function isAboutCronJobs(step: PlannedStep): boolean {
  return step.action === 'await-jobs' || ('object' in step && step.object.kind === 'CronJob');
}

/** Whether the run can suspend and edit the CronJob. It pauses no source that the operation did not. */
function isWithinReach({ state, intent, stamp }: RecoveryContext, cronJob: CronJob): boolean {
  const { unpauses } = intent.pauses;
  const isPlanned = [...unpauses, ...intent.workloads.repointedCronJobs].some(({ object }) =>
    sameRef(object, refOf(cronJob)),
  );
  if (isHeldBy(cronJob, stamp.journal)) return true;
  return (
    whyOutOfReach(state, cronJob) === undefined && (isPlanned || isSafeFromSyncs(state, cronJob, unpauses))
  );
}

/**
 * The steps that give the CronJob the names that its claims have at the end of a run in this direction. After
 * `--replace` both names stay, so a rollback takes back only what the operation itself changed.
 */
export function repointsToday(context: RecoveryContext, cronJob: CronJob): StepOf<'repoint'>[] {
  const { intent, plan, rollingBack } = context;
  const renames = renamesAmong(wantedMoves(context), plan.namespace);
  const stays = (name: string): boolean => wantedBindings(context).some(({ claim }) => claim.name === name);
  const planned = intent.workloads.repointedCronJobs.filter(({ object }) => sameRef(object, refOf(cronJob)));
  return repointsOf(cronJob, renames).flatMap((step) => {
    if (!rollingBack || !stays(step.from.name)) return step;
    const volumes = step.volumes.filter((name) => planned.some((one) => one.volumes.includes(name)));
    return volumes.length > 0 ? { ...step, volumes } : [];
  });
}

export function unpauseOf(cronJob: CronJob): PlannedStepOf<'unpause'> {
  return { action: 'unpause', stage: 'cleanup', object: refOf(cronJob), was: recordToJoin(cronJob)?.was };
}

/** No CronJob can follow a claim to another namespace. */
function leavesNamespace(context: RecoveryContext): boolean {
  return wantedBindings(context).some(({ claim }) => claim.namespace !== context.plan.namespace);
}

export function followCronJobs(context: RecoveryContext, revised: RevisedPlan): void {
  const { state, intent, stamp } = context;
  if (!intent.storage.movesData || state.unreadable.includes('CronJob')) return;
  const steps = revised.steps.filter((step) => !isAboutCronJobs(step));
  const claims = undoesOnlyPreparation(context) ? [] : claimsToKeepFree(state, intent.storage.disks);
  const users = leavesNamespace(context)
    ? []
    : cronJobsOn(state, claims).filter((one) => isWithinReach(context, one));
  const needsDisks = steps.some(({ stage }) => isStopOrSwap(stage));
  const suspended = needsDisks ? users.filter((one) => recordToJoin(one)) : [];
  const running = needsDisks ? jobsToAwait(state, claims) : [];
  const pods = [...suspended.map(podSpecOfCronJob), ...running.map(({ spec }) => spec.template.spec)];
  const first: Step[] = [
    ...suspended.map((one): Step => ({ action: 'pause', object: refOf(one) })),
    ...(pods.length > 0 ? [awaitingJobs(pods, claims)] : []),
  ];
  const held = all(state, 'CronJob').filter((one) => suspended.includes(one) || isHeldBy(one, stamp.journal));
  const last = [...users.flatMap((one) => repointsToday(context, one)), ...held.map(unpauseOf)];
  insertAfterPauses(steps, first);
  insertBeforeUnpauses(steps, last);
  revised.steps = steps;
}
