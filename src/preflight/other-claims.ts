import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import type { ClusterState } from '../kube/objects/cluster-state.ts';
import type { Pod, Volume } from '../kube/objects/types.ts';
import { otherClaimsFinder, type OtherClaim } from '../kube/objects/writers.ts';

/** Goes through the cluster's volumes a page at a time, and keeps only those on the storage of `volumes`. */
async function findOtherClaims(cluster: Cluster, volumes: Volume[]): Promise<Map<string, OtherClaim[]>> {
  const found = new Map(volumes.map(({ metadata }): [string, OtherClaim[]] => [metadata.name, []]));
  if (volumes.length === 0) return found;
  await cluster.eachPage('PersistentVolume', {}, (page) => {
    const otherClaimsOn = otherClaimsFinder(page);
    for (const volume of volumes) found.get(volume.metadata.name)?.push(...otherClaimsOn(volume));
  });
  return found;
}

/** Reads who reaches the storage of these volumes through other volumes. */
export async function readOtherClaims(
  cluster: Cluster,
  namespace: string,
  volumes: Volume[],
): Promise<Pick<ClusterState, 'otherClaims' | 'podsElsewhere' | 'cannotListVolumes'>> {
  const otherClaims = await ignoreStatus([403], findOtherClaims(cluster, volumes));
  if (!otherClaims) return { cannotListVolumes: true };
  const podsElsewhere = new Map<string, Pod[]>();
  for (const other of new Set([...otherClaims.values()].flat().map((claim) => claim.namespace))) {
    const pods =
      other !== namespace && (await ignoreStatus([403], cluster.list('Pod', { namespace: other })));
    if (pods) podsElsewhere.set(other, pods);
  }
  return { otherClaims, podsElsewhere };
}
