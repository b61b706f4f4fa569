import { ref, type Ref } from '../../kube/objects/kinds.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { areBound } from '../../kube/objects/volumes.ts';
import type { ReadContext } from '../step.ts';

/** The claim, if a pod that names it now would get this volume. */
export async function boundClaim(
  target: Ref<'PersistentVolumeClaim'>,
  volumeName: string,
  { cluster }: ReadContext,
): Promise<Claim | undefined> {
  const [claim, volume] = await Promise.all([
    cluster.get(target),
    cluster.get(ref('PersistentVolume', volumeName)),
  ]);
  if (!claim || !volume || claim.metadata.deletionTimestamp) return undefined;
  return areBound(volume, claim) ? claim : undefined;
}
