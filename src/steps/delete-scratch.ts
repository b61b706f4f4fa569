// Removes a volume that a move restored from a snapshot, and that the application never got.
import * as z from 'zod/mini';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { kindName, refOf, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { claimsOf } from '../kube/objects/pods.ts';
import { sharedStorageFinder } from '../kube/objects/shared-storage.ts';
import { wasProvisionedFor } from '../kube/objects/spare-volumes.ts';
import type { Volume, Claim } from '../kube/objects/types.ts';
import { areBound, policyOf } from '../kube/objects/volumes.ts';
import { claimNamed } from '../kube/objects/workloads.ts';
import { script, shell } from '../lib/shell.ts';
import { claimTarget, podTarget, name } from '../storage/fields.ts';
import { placeholder } from '../storage/placeholders.ts';
import { isTemporaryName, stampOf } from '../storage/stamp.ts';
import { removeOurPodsOn } from './copying/pod-life.ts';
import { deleteObject } from './delete.ts';
import { giveSpareBack } from './return-spare.ts';
import { isBound, readVolumeOf } from './shared/claims.ts';
import { retainVolume } from './shared/statefulset-protection.ts';
import { type StepContext, defineStep, writing, watching } from './step.ts';

const deleteScratchSchema = z.strictObject({
  action: z.literal('delete-scratch'),
  /** A temporary claim that was made from a snapshot, the key of its manifest, and the pod that tries to mount it. */
  claim: claimTarget,
  made: z.string(),
  pod: podTarget,
  /** The volume that the snapshot was taken of. */
  original: name,
});
type DeleteScratch = z.infer<typeof deleteScratchSchema>;

/**
 * Whether a CSI driver made the volume for the temporary claim, and no other claim has had it. No application has
 * written to such a volume. It is found by the claim's name, since the driver may finish it after the claim has gone.
 */
function isScratch(volume: Volume, { claim }: DeleteScratch): boolean {
  const { name = '', namespace, uid } = volume.spec.claimRef ?? {};
  const isOfClaim = name === claim.name && namespace === claim.namespace && isTemporaryName(name);
  return (
    isOfClaim &&
    !!volume.spec.csi &&
    !!uid &&
    wasProvisionedFor(volume, { ...claimNamed(name), metadata: { name, uid } })
  );
}

/** With the policy Delete, a disk goes with its claim. A pod of ours may be all that still holds that claim. */
async function isGoing(volume: Volume, context: StepContext): Promise<boolean> {
  const { namespace } = context;
  const { claimRef } = volume.spec;
  if (volume.metadata.deletionTimestamp) return true;
  if (policyOf(volume) !== 'Delete' || !claimRef?.name || claimRef.namespace !== namespace) return false;
  return !(await isBound(
    ref('PersistentVolumeClaim', claimRef.name, namespace),
    volume.metadata.name,
    context,
  ));
}

/** Whether the volume that a tool was made from is gone or going, which leaves the tool as the last of its data. */
export async function mayBeOnlyCopy(tool: string, original: string, context: StepContext): Promise<boolean> {
  const volume = await context.cluster.get(ref('PersistentVolume', original));
  if (volume && !(await isGoing(volume, context))) return false;
  context.notice(`pv/${original} is gone or going, so any ${tool} of this ${context.stamp.command} is kept.`);
  return true;
}

/** Whether someone else has a pod on the claim, or another claim is about to get its volume. */
async function isWanted(claim: Claim, step: DeleteScratch, context: StepContext): Promise<boolean> {
  const { cluster, namespace } = context;
  const [pods, claims] = await Promise.all([
    cluster.list('Pod', { namespace }),
    cluster.list('PersistentVolumeClaim', { namespace }),
  ]);
  const user = pods.find(({ spec }) => claimsOf(spec).includes(step.claim.name));
  if (user) context.notice(`${kindName(claim)} is kept, since ${kindName(user)} uses it.`);
  const { volumeName } = claim.spec;
  const isHandedOn = claims.some(
    (one) => one.metadata.name !== step.claim.name && one.spec.volumeName === volumeName,
  );
  return user !== undefined || (volumeName !== undefined && claim.status?.phase === 'Bound' && isHandedOn);
}

/** Resolves to false if the claim has to stay. */
async function deleteClaim(step: DeleteScratch, context: StepContext): Promise<boolean> {
  await giveSpareBack(step.claim, context);
  const claim = await context.cluster.get(step.claim);
  if (!claim) return true;
  if (stampOf(claim, context.stamp)?.made !== step.made || (await isWanted(claim, step, context)))
    return false;
  const volume = await readVolumeOf(claim, context.cluster);
  if (volume && areBound(volume, claim) && policyOf(volume) !== 'Retain') await retainVolume(volume, context);
  await deleteObject.run({ action: 'delete', object: step.claim, made: step.made, wait: true }, context);
  return true;
}

async function deleteDisks(step: DeleteScratch, context: StepContext): Promise<void> {
  const volumes = await context.cluster.list('PersistentVolume');
  const sharersOf = sharedStorageFinder(volumes);
  for (const volume of volumes.filter((one) => isScratch(one, step))) {
    const [sharer] = sharersOf(volume);
    if (sharer)
      context.notice(
        `${kindName(volume)} is kept: ${kindName(sharer.volume)} may have the same disk or folder.`,
      );
    else
      await context.change(refOf<'PersistentVolume'>(volume), (draft) => {
        if (isScratch(draft, step)) draft.spec.persistentVolumeReclaimPolicy = 'Delete';
      });
  }
}

export const deleteScratch = defineStep(deleteScratchSchema, {
  describe: ({ claim }) => `Delete ${kindName(claim)} and any disk that it has`,
  kubectl: ({ claim }) => [
    script`volume=$(${shell`kubectl get ${kubectlArgs(claim)} -o jsonpath={.spec.volumeName}`})`,
    shell`kubectl delete ${kubectlArgs(claim)}`,
    shell`kubectl patch pv ${script`"$volume"`} -p {"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`,
  ],
  writes: ({ claim, pod }) => [
    writing('delete', pod),
    writing('delete', claim),
    writing('patch', ref('PersistentVolume', placeholder('NEW-VOLUME', 0))),
  ],
  reads: (_, namespace) => [
    ...watching(['PersistentVolumeClaim', 'Pod'], namespace),
    { verb: 'list', kind: 'PersistentVolume' },
  ],
  async isDone(step, { cluster }) {
    if (await cluster.get(step.claim)) return false;
    const volumes = (await ignoreStatus([403], cluster.list('PersistentVolume'))) ?? [];
    return !volumes.some((one) => isScratch(one, step) && policyOf(one) !== 'Delete');
  },
  clearsUp: true,
  async run(step, context) {
    await removeOurPodsOn(step.claim, context);
    if (await mayBeOnlyCopy('temporary claim', step.original, context)) return;
    if (await deleteClaim(step, context)) await deleteDisks(step, context);
  },
});
