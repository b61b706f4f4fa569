import { ref } from '../model/kinds.ts';
import type { Claim } from '../model/objects.ts';
import type { Target } from '../model/plan.ts';
import { isTarget } from '../model/stamp.ts';
import { areBound } from '../model/volumes.ts';
import type { StepView } from './step.ts';

/** The very claim that the plan means, if a pod that names it now would get this volume. */
export async function boundClaim(
  target: Target<'PersistentVolumeClaim'>,
  volumeName: string,
  { cluster, stamp }: StepView,
): Promise<Claim | undefined> {
  const [claim, volume] = await Promise.all([
    cluster.get(target),
    cluster.get(ref('PersistentVolume', volumeName)),
  ]);
  if (!claim || !volume || claim.metadata.deletionTimestamp) return undefined;
  return isTarget(claim, target, stamp) && areBound(volume, claim) ? claim : undefined;
}
