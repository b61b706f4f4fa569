import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { error, type Finding } from '../messages/findings.ts';
import { textAt } from '../plumbing/json.ts';

/** Scheduling gates and the claim retention policy are on by default from 1.27. An older server drops both fields. */
const OLDEST_MINOR = 27;

/** One request serves all the plans of a batch. */
const answers = new WeakMap<Cluster, Promise<unknown>>();

/** A version that cannot be read refuses nothing. Vendors add a suffix, as in `v1.26.15-eks-1`. */
export function versionTooOld(gitVersion: string | undefined): Finding[] {
  const minor = /^v?1\.(\d+)/.exec(gitVersion ?? '')?.[1];
  if (minor === undefined || Number(minor) >= OLDEST_MINOR) return [];
  const message = `The cluster runs Kubernetes 1.${minor}. Scheduling gates and claim retention policies, which keep the data safe, need 1.${OLDEST_MINOR}.`;
  return [error('kubernetes-too-old', '', message, `Upgrade the cluster to 1.${OLDEST_MINOR} or later.`)];
}

export async function serverTooOld(cluster: Cluster): Promise<Finding[]> {
  const answer =
    answers.get(cluster) ?? ignoreStatus([403, 404], cluster.send({ method: 'GET', path: '/version' }));
  answers.set(cluster, answer);
  return versionTooOld(textAt(await answer, ['gitVersion']));
}
