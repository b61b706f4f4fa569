import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { ClusterReader } from '../../kube/client/cluster.ts';
import type { KubeObject, OwnerReference } from '../../kube/objects/types.ts';

export function removeOwners({ metadata }: KubeObject, matches: (owner: OwnerReference) => boolean): void {
  const others = metadata.ownerReferences?.filter((owner) => !matches(owner));
  metadata.ownerReferences = others?.length ? others : undefined;
}

/** The uids of the owners that are gone, being deleted, or unreadable. */
export async function missingOwners(
  cluster: ClusterReader,
  owners: OwnerReference[],
  namespace?: string,
): Promise<string[]> {
  const missing = owners.map(async (owner) => {
    const live = await ignoreStatus([403], cluster.getOwner(owner, namespace));
    return live?.metadata.uid !== owner.uid || live.metadata.deletionTimestamp ? [owner.uid] : [];
  });
  return (await Promise.all(missing)).flat();
}
