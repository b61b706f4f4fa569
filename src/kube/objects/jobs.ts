import { claimsOf, hasCondition, mayHoldVolumes } from './pods.ts';
import type { CronJob, Job, KubeObject, OwnerReference, Pod, PodSpec } from './types.ts';

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

/** Until then a Job may start another pod, even if it has none just now. */
export function jobHasEnded(job: Job): boolean {
  return hasCondition(job, 'Complete', 'Failed');
}

/** The name of the CronJob that started the Job, or from which `kubectl create job --from` made it. */
export function cronJobOf(job: Job | undefined): string | undefined {
  return job?.metadata.ownerReferences?.find(({ kind }) => kind === 'CronJob')?.name;
}

export function jobOf(pod: Pod, jobs: Job[]): Job | undefined {
  const owner = controllerOf(pod);
  return owner?.kind === 'Job' ? jobs.find(({ metadata }) => metadata.uid === owner.uid) : undefined;
}

export function podSpecOfCronJob({ spec }: CronJob): PodSpec {
  return spec.jobTemplate.spec.template.spec;
}

/** Those of the claims that the pod spec names. */
export function claimsAmong(spec: PodSpec, claims: string[]): string[] {
  return claimsOf(spec).filter((claim) => claims.includes(claim));
}

/** The Jobs of CronJobs that use one of the claims, or may yet. A Job can end before its last pod has stopped. */
export function scheduledJobsOn(jobs: Job[], pods: Pod[], claims: string[]): Job[] {
  return jobs.filter(
    (job) =>
      cronJobOf(job) !== undefined &&
      claimsAmong(job.spec.template.spec, claims).length > 0 &&
      (!jobHasEnded(job) || pods.some((pod) => jobOf(pod, [job]) && mayHoldVolumes(pod))),
  );
}
