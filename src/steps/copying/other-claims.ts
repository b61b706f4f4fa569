import { describeOtherClaim, leftOnOldStorage, otherClaimsFinder } from '../../kube/objects/writers.ts';
import type { Disk } from '../../kube/objects/release.ts';
import { RollbackRequired } from '../../lib/errors.ts';
import type { StepContext } from '../step.ts';

/**
 * Throws if another claim reaches the old volume's storage. The checks refuse a move that has such a claim, so the
 * claim must have appeared after them. Nothing has watched its pods, which may have written during the copy.
 */
export async function assertNoOtherClaim(
  step: { disk: Disk; volume: string },
  context: StepContext,
): Promise<void> {
  const volumes = context.cluster.informer('PersistentVolume');
  await context.until({ informers: [volumes], outstanding: () => undefined });
  const old = volumes.find(step.disk.volume);
  const others = old ? otherClaimsFinder([...context.release.volumesClaimed().values()])(old) : [];
  const [other] = leftOnOldStorage(others, step.volume);
  if (other)
    throw new RollbackRequired(
      `The copy of pv/${step.disk.volume} may lack what others wrote: ${describeOtherClaim(other)}.`,
    );
}
