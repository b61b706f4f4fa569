import { controllerOf, jobHasEnded, jobOf } from '../kube/objects/jobs.ts';
import { claimsOfPod, mayHoldVolumes } from '../kube/objects/pods.ts';
import type { Job, Pod } from '../kube/objects/types.ts';

/** The Job controller removes this as soon as it has counted the pod. */
const JOB_TRACKING = 'batch.kubernetes.io/job-tracking';

/** A finished pod has nothing mounted, but once it has had a node it blocks the deletion of the claims that it names. */
export function pins(pod: Pod, claims: string[]): boolean {
  return (
    !!pod.spec.nodeName && !mayHoldVolumes(pod) && claimsOfPod(pod).some((claim) => claims.includes(claim))
  );
}

/**
 * Whether deleting a finished pod makes it go, and starts nothing in its place. A ReplicaSet ignores finished pods, and
 * so does a Job that has ended. Any other owner may run the pod again.
 */
export function staysDeleted(pod: Pod, jobs: Job[]): boolean {
  const { finalizers = [], ownerReferences = [] } = pod.metadata;
  if (finalizers.some((finalizer) => finalizer !== JOB_TRACKING)) return false;
  if (ownerReferences.length === 0 || controllerOf(pod)?.kind === 'ReplicaSet') return true;
  const job = jobOf(pod, jobs);
  return job !== undefined && jobHasEnded(job);
}
