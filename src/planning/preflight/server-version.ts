import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { textAt } from '../../lib/json.ts';

/**
 * The oldest version that the tests have run on. Before 1.27, the server drops scheduling gates and claim retention
 * policies.
 */
const OLDEST_MINOR = 29;

/** One request serves all the plans of a batch. */
const answers = new WeakMap<Cluster, Promise<unknown>>();

/** A version that cannot be parsed is accepted. Vendors add a suffix, as in `v1.26.15-eks-1`. */
export function versionTooOld(gitVersion: string | undefined): Finding[] {
  const minor = /^v?1\.(\d+)/.exec(gitVersion ?? '')?.[1];
  if (minor === undefined || Number(minor) >= OLDEST_MINOR) return [];
  const message = `The cluster runs Kubernetes 1.${minor}. The features that keep the data safe, such as scheduling gates, are known to work only from 1.${OLDEST_MINOR}.`;
  return [error('kubernetes-too-old', '', message, `Upgrade the cluster to 1.${OLDEST_MINOR} or later.`)];
}

export async function serverTooOld(cluster: Cluster): Promise<Finding[]> {
  const answer =
    answers.get(cluster) ?? ignoreStatus([403, 404], cluster.send({ method: 'GET', path: '/version' }));
  answers.set(cluster, answer);
  return versionTooOld(textAt(await answer, ['gitVersion']));
}
