import { ref, type Ref } from '../model/kinds.ts';
import type { Claim } from '../model/objects.ts';
import { areBound } from '../model/volumes.ts';
import type { StepView } from './step.ts';

/** The claim, if a pod that names it now would get this volume. */
export async function boundClaim(
  target: Ref<'PersistentVolumeClaim'>,
  volumeName: string,
  { cluster }: StepView,
): Promise<Claim | undefined> {
  const [claim, volume] = await Promise.all([
    cluster.get(target),
    cluster.get(ref('PersistentVolume', volumeName)),
  ]);
  if (!claim || !volume || claim.metadata.deletionTimestamp) return undefined;
  return areBound(volume, claim) ? claim : undefined;
}
