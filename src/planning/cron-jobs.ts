// A CronJob that shares a claim is suspended and awaited first, and pointed at a renamed claim and resumed at the end.
import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { podSpecOfCronJob, claimsAmong } from '../kube/objects/jobs.ts';
import { ref, refOf, kindName } from '../kube/objects/kinds.ts';
import { volumesNaming } from '../kube/objects/pods.ts';
import type { CronJob, PodSpec } from '../kube/objects/types.ts';
import { claimNamed } from '../kube/objects/workloads.ts';
import { info, warning, type Finding } from '../lib/findings.ts';
import type { StepOf, Step } from '../steps/index.ts';
import { recordToJoin } from '../storage/owners/pause.ts';
import { PlanBuilder } from './builder.ts';
import {
  whyOutOfReach,
  cronJobLeftAlone,
  cronJobsOn,
  jobsToAwait,
  jobsCanEnd,
  isSafeFromSyncs,
} from './checks/cron-jobs.ts';
import { pauseSources, pauseUntil } from './pause.ts';
import { noteSourceChange, outermostSources, adviseFinishAtEnd } from './source-change.ts';

type Repoint = StepOf<'repoint'>;

/** The steps that give the CronJob the new names of its claims. `renames` has them by their old names. */
export function repointsOf(cronJob: CronJob, renames: Map<string, string>): Repoint[] {
  const claim = (name: string) => ref('PersistentVolumeClaim', name, cronJob.metadata.namespace);
  return [...renames].flatMap(([from, to]): Repoint[] => {
    const volumes = volumesNaming(podSpecOfCronJob(cronJob), claimNamed(from)).map(({ name }) => name);
    const object = refOf<'CronJob'>(cronJob);
    return volumes.length > 0
      ? [{ action: 'repoint', object, volumes, from: claim(from), to: claim(to) }]
      : [];
  });
}

export interface ClaimChanges {
  /** The claims that no Job may use meanwhile, and those of them that exist afterwards. */
  claims: string[];
  staying: string[];
  renames: Map<string, string>;
}

function addRepoints(builder: PlanBuilder, state: ClusterState, cronJob: CronJob, repoints: Repoint[]): void {
  for (const step of repoints) {
    builder.touches(cronJob);
    builder.add('cleanup', step);
    builder.addRollback('cleanup', { ...step, from: step.to, to: step.from }, { since: 'stop' });
    noteSourceChange(builder, outermostSources(state, [cronJob]), {
      instruction: `point ${kindName(cronJob)} at ${kindName(step.to)}`,
      change: `${kindName(step.to)} in ${kindName(cronJob)}`,
      otherwise: `may point it at ${kindName(step.from)} again, on which no Job can start`,
    });
    adviseFinishAtEnd(builder);
  }
}

function describeHold(cronJob: CronJob, { claims }: ClaimChanges): Finding {
  const own = claimsAmong(podSpecOfCronJob(cronJob), claims).map((name) => `pvc/${name}`);
  if (!recordToJoin(cronJob)) {
    const message = `It is suspended, and stays so. It is given the new name of ${own.join(', ')}.`;
    return warning('cronjob-uses-claim', kindName(cronJob), message, 'Resume it afterwards.');
  }
  const message = `It uses ${own.join(', ')} too, so it is suspended meanwhile. A run that it misses may start as soon as it is resumed.`;
  return info('cronjob-uses-claim', kindName(cronJob), message);
}

/** Returns whether the plan suspends the CronJob. */
function holdCronJob(
  builder: PlanBuilder,
  state: ClusterState,
  cronJob: CronJob,
  changes: ClaimChanges,
  sourcePaused: boolean | undefined,
): boolean {
  const { claims, staying, renames } = changes;
  const repoints = repointsOf(cronJob, renames);
  const isLost = (claim: string): boolean => !staying.includes(claim) && !renames.has(claim);
  const why = claimsAmong(podSpecOfCronJob(cronJob), claims).some(isLost)
    ? 'cannot follow it to another namespace'
    : whyOutOfReach(state, cronJob);
  const isUsers = !recordToJoin(cronJob);
  // Whoever has suspended the CronJob is not asked for a further right or pause.
  const staysAsItIs =
    isUsers && (repoints.length === 0 || !isSafeFromSyncs(state, cronJob, builder.unpauses));
  if (why !== undefined || staysAsItIs) {
    builder.findings.push(...cronJobLeftAlone(state, cronJob, changes, why));
    return false;
  }
  pauseSources(builder, state, [cronJob], {
    resumeAt: repoints.length > 0 ? 'finish' : 'cleanup',
    sourcePaused,
  });
  pauseUntil(builder, cronJob, 'cleanup');
  addRepoints(builder, state, cronJob, repoints);
  builder.findings.push(describeHold(cronJob, changes));
  return !isUsers;
}

export function holdCronJobs(
  builder: PlanBuilder,
  state: ClusterState,
  changes: ClaimChanges,
  sourcePaused: boolean | undefined,
): void {
  const { claims } = changes;
  const suspended = cronJobsOn(state, claims).filter((one) =>
    holdCronJob(builder, state, one, changes, sourcePaused),
  );
  const running = jobsToAwait(state, claims);
  if (suspended.length + running.length === 0) return;
  builder.findings.push(
    ...jobsCanEnd(state, claims),
    ...running.map((job) =>
      info(
        'job-awaited',
        kindName(job),
        'It has not ended. It is let finish first, for as long as --timeout allows.',
      ),
    ),
  );
  const step = awaitingJobs(
    [...suspended.map(podSpecOfCronJob), ...running.map(({ spec }) => spec.template.spec)],
    claims,
  );
  builder.add('prepare', step);
  builder.addRollback('prepare', step, { since: 'stop' });
}

/** The step that waits for the Jobs on those of the claims that these pods name. */
export function awaitingJobs(pods: PodSpec[], claims: string[]): Step {
  return { action: 'await-jobs', claims: [...new Set(pods.flatMap((pod) => claimsAmong(pod, claims)))] };
}
