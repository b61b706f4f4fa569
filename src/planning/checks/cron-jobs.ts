import { claimRenames } from '../../engine/plan/outcome.ts';
import { all, type ClusterState, named, volumeOf } from '../../kube/objects/cluster-state.ts';
import {
  claimsAmong,
  controllerOf,
  podSpecOfCronJob,
  scheduledJobsOn,
  jobOf,
} from '../../kube/objects/jobs.ts';
import { kindName, kubectlArgs, sameRef, refOf, type Ref } from '../../kube/objects/kinds.ts';
import { volumesNaming } from '../../kube/objects/pods.ts';
import type { Disk } from '../../kube/objects/release.ts';
import type { CronJob, Job, Claim, PodVolume } from '../../kube/objects/types.ts';
import { isShared, areBound } from '../../kube/objects/volumes.ts';
import { claimNamed } from '../../kube/objects/workloads.ts';
import { error, type Finding, warning } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { RESUME_TO_REPLAN } from '../../storage/fingerprint.ts';
import { isHeldBy, isPaused } from '../../storage/owners/pause.ts';
import { allSourcesOf, reconcilerOf } from '../../storage/owners/sources.ts';
import { retainFirst, isBeingDeleted } from './being-deleted.ts';
import { claimsStaying, type Remainder } from './remainder.ts';

/** The claims of these disks that no Job may use meanwhile: all but a multi-node claim that others go on using. */
export function claimsToKeepFree(state: ClusterState, disks: Disk[]): string[] {
  const goesOn = (name: string): boolean => {
    const claim = named(state, 'PersistentVolumeClaim', name);
    return claim !== undefined && isShared(claim);
  };
  return [
    ...new Set(
      disks.flatMap(({ claims, onlyPodsOf }) => claims.filter((one) => !onlyPodsOf || !goesOn(one))),
    ),
  ];
}

export function cronJobsOn(state: ClusterState, claims: string[]): CronJob[] {
  return all(state, 'CronJob').filter((cronJob) => claimsAmong(podSpecOfCronJob(cronJob), claims).length > 0);
}

export function jobsToAwait(state: ClusterState, claims: string[]): Job[] {
  return scheduledJobsOn(all(state, 'Job'), all(state, 'Pod'), claims);
}

/** Why we cannot suspend or edit the CronJob, as the end of a sentence. Undefined if we can. */
export function whyOutOfReach(state: ClusterState, cronJob: CronJob): string | undefined {
  const controller = controllerOf(cronJob);
  if (controller) return `${kindName(controller)} would undo a change to it`;
  return state.unwritable?.includes('CronJob') ? 'you may not patch it, or may not watch Jobs' : undefined;
}

/** Whether no sync would undo a change to the CronJob, once the objects of these steps are paused. */
export function isSafeFromSyncs(state: ClusterState, cronJob: CronJob, unpauses: { object: Ref }[]): boolean {
  return allSourcesOf(state, cronJob).every((source) => {
    const reconciler = reconcilerOf(state, source);
    if (!reconciler) return source.kind === 'Helm';
    return isPaused(reconciler) || unpauses.some(({ object }) => sameRef(object, refOf(reconciler)));
  });
}

/** For a CronJob that the plan leaves to the user. `staying` are the claims that exist afterwards. */
export function cronJobLeftAlone(
  state: ClusterState,
  cronJob: CronJob,
  { claims, staying }: { claims: string[]; staying: string[] },
  why?: string,
): Finding[] {
  return claimsAmong(podSpecOfCronJob(cronJob), claims).map((name) => {
    if (cronJob.spec.suspend) {
      const fix = staying.includes(name)
        ? 'Resume it afterwards.'
        : 'Give it the new claim name before you resume it.';
      return warning('cronjob-uses-claim', kindName(cronJob), `It is suspended, and names pvc/${name}.`, fix);
    }
    const claim = named(state, 'PersistentVolumeClaim', name);
    return error('cronjob-uses-claim', `pvc/${name}`, `${kindName(cronJob)} uses it too, and ${why}.`, [
      ...retainFirst(state, claim ? [claim] : []),
      shell`kubectl patch ${kubectlArgs(cronJob)} -p {"spec":{"suspend":true}}`,
    ]);
  });
}

/** A Job that is suspended, or waits for a claim that cannot be mounted, would be awaited in vain. */
export function jobsCanEnd(state: ClusterState, claims: string[]): Finding[] {
  return jobsToAwait(state, claims).flatMap((job) => {
    const own = claimsAmong(job.spec.template.spec, claims);
    const present = own.flatMap((name) => named(state, 'PersistentVolumeClaim', name) ?? []);
    const isUsable = (claim: Claim): boolean => {
      const volume = volumeOf(state, claim);
      // A claim still says Bound for a while after its volume has gone to another.
      return (
        claim.status?.phase === 'Bound' && !isBeingDeleted(claim) && (!volume || areBound(volume, claim))
      );
    };
    const hasClaims = present.filter(isUsable).length === own.length;
    const isRunning = all(state, 'Pod').some((pod) => jobOf(pod, [job]) && pod.status?.phase === 'Running');
    if (isRunning || (hasClaims && !job.spec.suspend)) return [];
    const message = `${kindName(job)} uses it too, and cannot end: it ${job.spec.suspend ? 'is suspended' : 'cannot mount the claim'}.`;
    return error('claim-in-use', `pvc/${own[0]}`, message, [
      ...retainFirst(state, present),
      shell`kubectl delete ${kubectlArgs(job)} --cascade=foreground --ignore-not-found`,
    ]);
  });
}

/** A CronJob that we hold must be pointed at each renamed claim, by whatever volumes it names it now. */
function followsRenames(cronJob: CronJob, { plan, steps }: Remainder): Finding[] {
  const isPlanned = (volume: PodVolume): boolean =>
    steps.some(
      (step) =>
        step.action === 'repoint' &&
        step.object.name === cronJob.metadata.name &&
        step.from.name === volume.persistentVolumeClaim?.claimName &&
        step.volumes.includes(volume.name),
    );
  const missed = [...claimRenames(plan, false).keys()].filter(
    (claim) => !volumesNaming(podSpecOfCronJob(cronJob), claimNamed(claim)).every(isPlanned),
  );
  const message = (claim: string): string => `It has got a volume for pvc/${claim} since the plan was made.`;
  return missed.map((claim) =>
    error('changed-since-plan', kindName(cronJob), message(claim), RESUME_TO_REPLAN),
  );
}

/** Checks that each CronJob on the claims is suspended or about to be, and that none has been edited past the plan. */
export function cronJobsAsPlanned(state: ClusterState, remainder: Remainder, claims: string[]): Finding[] {
  const { plan, steps, stamp, rollingBack } = remainder;
  const staying = claimsStaying(remainder);
  return cronJobsOn(state, claims).flatMap((cronJob) => {
    const isOurs =
      isHeldBy(cronJob, stamp.journal) ||
      steps.some((step) => step.action === 'pause' && sameRef(step.object, refOf(cronJob)));
    if (isOurs) return rollingBack ? [] : followsRenames(cronJob, remainder);
    const why = whyOutOfReach(state, cronJob);
    const unpauses = plan.steps.filter((step) => step.action === 'unpause');
    // A resume takes it along. One that the user had suspended on our advice would stay suspended.
    if (!why && !cronJob.spec.suspend && staying.length > 0 && isSafeFromSyncs(state, cronJob, unpauses))
      return error(
        'changed-since-plan',
        kindName(cronJob),
        'It uses the claim too, and the plan does not suspend it.',
        RESUME_TO_REPLAN,
      );
    const repointed = steps.flatMap((step) =>
      step.action === 'repoint' && sameRef(step.object, refOf(cronJob)) ? step.from.name : [],
    );
    const changes = { claims, staying: [...staying, ...repointed] };
    return cronJobLeftAlone(state, cronJob, changes, why ?? 'the plan does not suspend it');
  });
}

/** Checks that no CronJob has started a Job that the remaining steps would not wait for. */
export function noJobsAhead(state: ClusterState, { steps }: Remainder, claims: string[]): Finding[] {
  if (steps.some(({ action }) => action === 'await-jobs')) return jobsCanEnd(state, claims);
  return jobsToAwait(state, claims).map((job) =>
    error('changed-since-plan', kindName(job), 'It has started since the plan was made.', RESUME_TO_REPLAN),
  );
}
