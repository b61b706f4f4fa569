import * as z from 'zod/mini';
import { claimTarget } from '../storage/fields.ts';
import { placeholder } from '../storage/placeholders.ts';
import { ORIGINAL_POLICY } from '../storage/protection.ts';
import { removeStamp, stampOf } from '../storage/stamp.ts';
import { kindName, kubectlArgs, ref, type Ref } from '../kube/objects/kinds.ts';
import { suffixed } from '../kube/objects/names.ts';
import { BOUND_BY_CONTROLLER } from '../kube/objects/spare-volumes.ts';
import type { Volume } from '../kube/objects/types.ts';
import { shell } from '../lib/shell.ts';
import { reserveAdvice } from '../lib/volume-advice.ts';
import { setAt } from '../lib/json.ts';
import { awaitGone } from './delete.ts';
import { spareOf } from './shared/origin.ts';
import { defineStep, watching, writing, type StepContext } from './step.ts';

const returnSpareSchema = z.strictObject({
  action: z.literal('return-spare'),
  /** A claim that the plan creates, and for which a volume was to be provisioned. */
  claim: claimTarget,
});

/** Restores the spare volume's reclaim policy, if it was set to Retain when the claim's StatefulSet was protected. */
function restorePolicy(volume: Volume, { protection }: StepContext): void {
  const { policy, original } =
    Object.values(protection.all)
      .flatMap(({ claims }) => Object.values(claims))
      .find((entry) => entry.volume === volume.metadata.name) ?? {};
  if (!policy) return;
  volume.spec.persistentVolumeReclaimPolicy = policy;
  setAt(volume, ['metadata', 'annotations', ORIGINAL_POLICY], original);
}

/**
 * If the claim was bound to a spare volume, deletes the claim and makes the volume Available again. Resolves to whether
 * there was such a volume.
 * This is the only place that clears a `claimRef`. While the claim is deleted, the volume is reserved for another name.
 * So the volume never becomes Released, and its reclaim policy cannot destroy the disk.
 */
export async function giveSpareBack(
  claim: Ref<'PersistentVolumeClaim'>,
  context: StepContext,
): Promise<boolean> {
  const key = `SPARE-OF-${claim.name}`;
  const reservedFor = suffixed(claim.name, 'spare');
  const found = await spareOf(claim, context);
  // Save the volume's name first. Once the claim is deleted, a resumed run has no other way to find the volume.
  if (found) await context.names.set(key, found.volume.metadata.name);
  const name = context.names.of(key);
  if (!name) return false;
  const volume = ref('PersistentVolume', name);
  if (found) {
    const { uid, namespace } = found.claim.metadata;
    await context.change(volume, ({ spec }) => {
      if (spec.claimRef?.uid === uid) spec.claimRef = { namespace, name: reservedFor };
    });
    await context.remove(claim, ({ metadata }) => metadata.uid === uid);
    await awaitGone(found.claim, context);
  }
  await context.change(volume, (draft) => {
    const { claimRef } = draft.spec;
    if (claimRef?.name === reservedFor && claimRef.namespace === claim.namespace && !claimRef.uid) {
      delete draft.spec.claimRef;
      setAt(draft, ['metadata', 'annotations', BOUND_BY_CONTROLLER], undefined);
      restorePolicy(draft, context);
    }
    if (stampOf(draft, context.stamp)) removeStamp(draft, context.stamp);
  });
  context.notice(
    `Kubernetes had bound ${kindName(volume)} to ${kindName(claim)}. The volume is Available again, so Kubernetes would bind it to the next claim that fits.`,
    reserveAdvice(name, context.namespace),
  );
  return true;
}

export const returnSpare = defineStep(returnSpareSchema, {
  describe: ({ claim }) =>
    `If ${kindName(claim)} got a volume that was not made for it, make that Available again`,
  kubectl: ({ claim }) => [shell`kubectl get ${kubectlArgs(claim)} -o jsonpath={.spec.volumeName}`],
  writes: ({ claim }) => [
    writing('patch', ref('PersistentVolume', placeholder('NEW-VOLUME', 0))),
    writing('delete', claim),
  ],
  reads: ({ claim }) => watching(['PersistentVolumeClaim'], claim.namespace),
  isDone: async ({ claim }, view) => !(await spareOf(claim, view)),
  async run({ claim }, context) {
    await giveSpareBack(claim, context);
  },
});
