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

/** Protecting a StatefulSet sets all the volumes of its claims to Retain, and a spare one among them. */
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
 * If the claim was bound to a spare volume, deletes the claim and makes that volume Available again, as it was found.
 * This is the only place that clears a `claimRef`. The volume is reserved for another name while the claim goes, so it
 * is never Released, and its policy needs no change. Resolves to whether there was such a volume.
 */
export async function giveSpareBack(
  claim: Ref<'PersistentVolumeClaim'>,
  context: StepContext,
): Promise<boolean> {
  const [key, reservedFor] = [`SPARE-OF-${claim.name}`, suffixed(claim.name, 'spare')];
  const found = await spareOf(claim, context);
  // Once the claim is gone, only the journal leads to the volume.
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
    `Kubernetes had bound ${kindName(volume)} to ${kindName(claim)}. It is Available again, and would be bound again.`,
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
