import { stampOf } from '../../storage/stamp.ts';
import { kindName, type Ref } from '../../kube/objects/kinds.ts';
import { wasProvisionedFor } from '../../kube/objects/spare-volumes.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { RollbackRequired } from '../../lib/errors.ts';
import type { ReadContext } from '../step.ts';
import { readVolumeOf } from './claims.ts';

interface Pair {
  claim: Claim;
  volume: Volume;
}

async function madeAndBound(
  target: Ref<'PersistentVolumeClaim'>,
  { cluster, stamp }: ReadContext,
): Promise<Pair | undefined> {
  const claim = await cluster.get(target);
  const volume = claim && stampOf(claim, stamp)?.made ? await readVolumeOf(claim, cluster) : undefined;
  return claim && volume && { claim, volume };
}

/**
 * A claim that this operation created and its volume, if Kubernetes bound an existing volume instead of provisioning
 * one.
 */
export async function spareOf(
  target: Ref<'PersistentVolumeClaim'>,
  view: ReadContext,
): Promise<Pair | undefined> {
  const pair = await madeAndBound(target, view);
  return pair && !wasProvisionedFor(pair.volume, pair.claim) ? pair : undefined;
}

/**
 * Fails if the claim's volume cannot have been filled from its `dataSource`. Kubernetes reports such a claim as Bound
 * all the same.
 */
export async function assertFilledFromSource(
  target: Ref<'PersistentVolumeClaim'>,
  view: ReadContext,
): Promise<void> {
  const { claim, volume } = (await madeAndBound(target, view)) ?? {};
  if (!claim?.spec.dataSource || !volume) return;
  const lacks = `so it does not hold the data of ${kindName(claim.spec.dataSource)}`;
  if (!wasProvisionedFor(volume, claim))
    throw new RollbackRequired(
      `Kubernetes bound ${kindName(claim)} to ${kindName(volume)}, which was not made for it, ${lacks}.`,
    );
  // Any other provisioner ignores the source, and makes a blank volume.
  if (!volume.spec.csi)
    throw new RollbackRequired(`${kindName(volume)} was not made by a CSI driver, ${lacks}.`, [
      'Use a class of the driver that has the data.',
    ]);
}
