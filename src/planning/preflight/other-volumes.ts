import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { isSpare } from '../../kube/objects/spare-volumes.ts';
import type { Pod, Volume } from '../../kube/objects/types.ts';
import { otherClaimsFinder, type OtherClaim } from '../../kube/objects/writers.ts';

type Found = Required<Pick<ClusterState, 'otherClaims' | 'spareVolumes'>>;

/** Goes through the cluster's volumes a page at a time, and keeps only those that matter. */
async function searchVolumes(cluster: Cluster, volumes: Volume[]): Promise<Found> {
  const otherClaims = new Map(volumes.map(({ metadata }): [string, OtherClaim[]] => [metadata.name, []]));
  const spareVolumes: Volume[] = [];
  await cluster.eachPage('PersistentVolume', {}, (page) => {
    const otherClaimsOn = otherClaimsFinder(page);
    for (const volume of volumes) otherClaims.get(volume.metadata.name)?.push(...otherClaimsOn(volume));
    spareVolumes.push(...page.filter(isSpare));
  });
  return { otherClaims, spareVolumes };
}

/**
 * Finds the claims that share storage with these volumes, and the Available volumes that a new claim could be bound to.
 */
export async function readOtherVolumes(
  cluster: Cluster,
  namespace: string,
  volumes: Volume[],
): Promise<Pick<ClusterState, keyof Found | 'podsElsewhere' | 'cannotListVolumes'>> {
  const found = await ignoreStatus([403], searchVolumes(cluster, volumes));
  if (!found) return { cannotListVolumes: true };
  const podsElsewhere = new Map<string, Pod[]>();
  for (const other of new Set([...found.otherClaims.values()].flat().map((claim) => claim.namespace))) {
    const pods =
      other !== namespace && (await ignoreStatus([403], cluster.list('Pod', { namespace: other })));
    if (pods) podsElsewhere.set(other, pods);
  }
  return { ...found, podsElsewhere };
}
