import { deniedAmong } from '../../kube/client/access.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { type ClusterState, all } from '../../kube/objects/cluster-state.ts';
import { podSpecOfCronJob } from '../../kube/objects/jobs.ts';
import type { Permission } from '../../kube/objects/kinds.ts';
import { claimsOf, claimsOfPod } from '../../kube/objects/pods.ts';
import { watching } from '../../steps/step.ts';
import { pins } from '../../storage/finished-pods.ts';

/**
 * Asks whether we may suspend CronJobs and delete finished pods, if there are any on a claim. A plan leaves to the user
 * what we may not do, so that a role without those rights still works.
 */
export async function readUnwritable(cluster: Cluster, state: ClusterState): Promise<void> {
  const { namespace } = state;
  const hasCronJobs = all(state, 'CronJob').some((one) => claimsOf(podSpecOfCronJob(one)).length > 0);
  const hasFinished = all(state, 'Pod').some((pod) => pins(pod, claimsOfPod(pod)));
  if (!hasCronJobs && !hasFinished) return;
  const needed: Permission[] = [
    { verb: 'get', kind: 'Pod', namespace },
    { verb: 'delete', kind: 'Pod', namespace },
    { verb: 'get', kind: 'CronJob', namespace },
    { verb: 'patch', kind: 'CronJob', namespace },
    ...watching(['Job'], namespace),
  ];
  const denied = await deniedAmong(cluster, needed);
  state.unwritable = denied.map(({ kind }) => (kind === 'Job' ? 'CronJob' : kind));
}
