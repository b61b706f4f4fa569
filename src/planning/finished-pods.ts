// The finished pods that would keep a claim Terminating are deleted, by a step that the plan shows.
import { type PlannedStepOf, type PlannedStep, type Stage, isBefore, byStage } from '../engine/plan/plan.ts';
import { type ClusterState, named, all } from '../kube/objects/cluster-state.ts';
import { cronJobOf, jobOf, controllerOf } from '../kube/objects/jobs.ts';
import { sameRef, refOf, targetOf, kindName } from '../kube/objects/kinds.ts';
import type { Claim, Pod } from '../kube/objects/types.ts';
import { warning, type Finding } from '../lib/findings.ts';
import { distinctBy } from '../lib/lists.ts';
import { staysDeleted } from '../storage/finished-pods.ts';
import { recordToJoin } from '../storage/owners/pause.ts';
import { allSourcesOf } from '../storage/owners/sources.ts';
import { PlanBuilder } from './builder.ts';
import { podsPinning, pinnedByPods } from './checks/claim-deletion.ts';
import { cronJobsOn, jobsToAwait } from './checks/cron-jobs.ts';

type Removal = PlannedStepOf<'delete-finished'>;

/** The live claim that the step deletes, or whose deletion it has to wait for. */
function claimThatMustGo(state: ClusterState, step: PlannedStep): Claim | undefined {
  if (step.action !== 'delete' && step.action !== 'create') return undefined;
  const { kind, namespace, name, uid } = step.object;
  const claim =
    kind === 'PersistentVolumeClaim' && namespace === state.namespace ? named(state, kind, name) : undefined;
  const goes = step.action === 'delete' ? claim?.metadata.uid === uid : claim?.metadata.deletionTimestamp;
  return goes ? claim : undefined;
}

/** The CronJobs that may leave a pod on the claim between now and the end of the wait for their Jobs. */
function activeCronJobs(state: ClusterState, steps: PlannedStep[], claim: string): string[] {
  if (!steps.some(({ action }) => action === 'await-jobs')) return [];
  const suspended = cronJobsOn(state, [claim]).filter(
    (cronJob) =>
      recordToJoin(cronJob) &&
      steps.some((step) => step.action === 'pause' && sameRef(step.object, refOf(cronJob))),
  );
  const running = jobsToAwait(state, [claim]).flatMap((job) => cronJobOf(job) ?? []);
  return [...new Set([...suspended.map(({ metadata }) => metadata.name), ...running])];
}

function removalsFor(state: ClusterState, steps: PlannedStep[], claim: Claim, stage: Stage): Removal[] {
  if (state.unwritable?.includes('Pod')) return [];
  const jobs = all(state, 'Job');
  const pinning = podsPinning(state, claim);
  const cronJobs = activeCronJobs(state, steps, claim.metadata.name);
  const isOf = (pod: Pod, cronJob: string): boolean => cronJobOf(jobOf(pod, jobs)) === cronJob;
  // A chart or repository would create a pod of its own again, which runs it again.
  const others = pinning.filter(
    (pod) =>
      !cronJobs.some((cronJob) => isOf(pod, cronJob)) &&
      staysDeleted(pod, jobs) &&
      (controllerOf(pod) ?? allSourcesOf(state, pod).length === 0),
  );
  const removal = (pods: Pod[], cronJob?: string): Removal => ({
    action: 'delete-finished',
    stage,
    claim: refOf(claim),
    pods: pods.map(targetOf<'Pod'>),
    cronJob,
  });
  return [
    ...(others.length > 0 ? [removal(others)] : []),
    ...cronJobs.map((cronJob) =>
      removal(
        pinning.filter((pod) => isOf(pod, cronJob)),
        cronJob,
      ),
    ),
  ];
}

function describeRemovals(claim: Claim, removals: Removal[]): Finding[] {
  const names = removals.flatMap(({ pods, cronJob }) => [
    ...pods.map(({ name }) => name),
    ...(cronJob ? [`any that cronjob/${cronJob} leaves`] : []),
  ]);
  const message = `Finished pods would block its deletion, so they are deleted, and their logs with them: ${names.join(', ')}.`;
  return names.length > 0
    ? [warning('pods-deleted', kindName(claim), message, 'Save any log that you need first.')]
    : [];
}

/**
 * The steps that clear the way for the claims that `steps` delete, and findings for the pods that they do and do not
 * delete. Those for a claim that goes in the downtime come before it, in `prepare`.
 */
export function planPodRemovals(
  state: ClusterState,
  steps: PlannedStep[],
): { removals: Removal[]; findings: Finding[] } {
  const deletions = steps.flatMap((step) => {
    const claim = claimThatMustGo(state, step);
    return claim ? { claim, step } : [];
  });
  const planned = distinctBy(deletions, ({ claim }) => claim.metadata.name).map(({ claim, step }) => {
    const isLate = !isBefore(step.stage, 'cleanup');
    const removals = removalsFor(state, steps, claim, isLate ? step.stage : 'prepare');
    const isAwaited = !isLate || (step.action === 'delete' && step.wait === true);
    const findings = [
      ...describeRemovals(claim, removals),
      ...pinnedByPods(state, claim, isAwaited, removals),
    ];
    return { removals, findings };
  });
  return {
    removals: planned.flatMap(({ removals }) => removals),
    findings: planned.flatMap(({ findings }) => findings),
  };
}

export function removeFinishedPods(builder: PlanBuilder, state: ClusterState): void {
  builder.atEnd((steps) => {
    const { removals, findings } = planPodRemovals(state, byStage(steps));
    builder.findings.push(...findings);
    for (const step of removals)
      if (step.stage === 'prepare') builder.add(step.stage, step, { last: true });
      else builder.addFirst(step.stage, step);
  });
}
