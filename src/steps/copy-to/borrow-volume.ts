import * as z from 'zod/mini';
import { kindName, ref, type Ref, kubectlArgs } from '../../kube/objects/kinds.ts';
import { BOUND_BY_CONTROLLER } from '../../kube/objects/spare-volumes.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { RollbackRequired } from '../../lib/errors.ts';
import { setAt } from '../../lib/json.ts';
import { shell } from '../../lib/shell.ts';
import { removeOurPodsOn } from '../copying/pod-life.ts';
import { ensureExists } from '../create.ts';
import { deleteObject } from '../delete.ts';
import { rebind } from '../rebind.ts';
import { isBound } from '../shared/claims.ts';
import { defineStep, writing, watching } from '../step.ts';
import { claimTarget, name } from '../../storage/fields.ts';
import { LENT, type Loan, loanOn, openLoanOn } from '../../storage/loan.ts';
import { RETIRED, retirementOf } from '../../storage/retirement.ts';
import { STAMPS, type Stamp } from '../../storage/stamp.ts';

const KEPT_MARKS = [RETIRED, STAMPS, BOUND_BY_CONTROLLER];

function ourLoanOn(volume: Volume, { id }: Stamp): Loan | undefined {
  const loan = loanOn(volume);
  return loan?.operation === id ? loan : undefined;
}

/** A pod can mount a volume only through a claim. `manifest` is the key of that claim's. */
const fields = { volume: name, claim: claimTarget, manifest: z.string() };

const borrowVolumeSchema = z.strictObject({
  action: z.literal('borrow-volume'),
  ...fields,
  /** The uid in the volume's `claimRef` at planning. */
  claimUid: z.string(),
});

function lend(volume: Volume, { name, namespace }: Ref, claimUid: string, stamp: Stamp): void {
  if (ourLoanOn(volume, stamp)) return;
  const { metadata, spec } = volume;
  const isGoing = metadata.deletionTimestamp ?? retirementOf(volume)?.deleting;
  if (
    spec.claimRef?.uid !== claimUid ||
    volume.status?.phase !== 'Released' ||
    policyOf(volume) !== 'Retain' ||
    isGoing
  )
    throw new RollbackRequired(`${kindName(volume)} is no longer Released and retained.`);
  const marks = Object.entries(metadata.annotations ?? {}).filter(([key]) => KEPT_MARKS.includes(key));
  // An earlier copy may have gone with its namespace. This one then gives the volume back in its place.
  const { claimRef, annotations } = openLoanOn(volume) ?? {
    claimRef: spec.claimRef,
    annotations: Object.fromEntries(marks),
  };
  const loan = { operation: stamp.id, borrower: { name, namespace }, claimRef, annotations };
  spec.claimRef = claimRef;
  setAt(volume, ['metadata', 'annotations', LENT], JSON.stringify(loan));
}

export const borrowVolume = defineStep(borrowVolumeSchema, {
  describe: ({ volume, claim }) => `Bind pv/${volume} to ${kindName(claim)}, for as long as it is read`,
  kubectl: ({ volume, claim }, namespace) => [
    shell`kubectl storage rebind pv/${volume} ${claim.name} -n ${namespace}`,
  ],
  writes: ({ volume, claim }) => [
    writing('patch', ref('PersistentVolume', volume)),
    writing('create', claim),
    writing('patch', claim),
  ],
  reads: (_, namespace) => watching(['PersistentVolumeClaim'], namespace),
  isDone: ({ volume, claim }, view) => isBound(claim, volume, view),
  async run({ volume, claim, manifest, claimUid }, context) {
    const lent = await context.change(ref('PersistentVolume', volume), (draft) =>
      lend(draft, claim, claimUid, context.stamp),
    );
    const before = lent && ourLoanOn(lent, context.stamp)?.claimRef;
    if (!before) throw new RollbackRequired(`pv/${volume} no longer exists.`);
    await ensureExists({ action: 'create', object: claim, manifest }, context);
    const from = ref('PersistentVolumeClaim', before.name, before.namespace);
    await rebind.run({ action: 'rebind', volume, from, to: claim }, context);
  },
});

const returnVolumeSchema = z.strictObject({
  action: z.literal('return-volume'),
  volume: name,
  claim: claimTarget,
  made: z.string(),
});

function giveBack(volume: Volume, stamp: Stamp): void {
  if (!ourLoanOn(volume, stamp)) return;
  const loan = openLoanOn(volume);
  setAt(volume, ['metadata', 'annotations', LENT], undefined);
  if (!loan) return;
  // With any other policy, Kubernetes would destroy the disk as soon as the volume is Released again.
  volume.spec.persistentVolumeReclaimPolicy = 'Retain';
  volume.spec.claimRef = loan.claimRef;
  for (const key of KEPT_MARKS) setAt(volume, ['metadata', 'annotations', key], loan.annotations[key]);
}

export const returnVolume = defineStep(returnVolumeSchema, {
  describe: ({ volume, claim }) => `Leave pv/${volume} Released as it was, and delete ${kindName(claim)}`,
  kubectl: ({ volume, claim }) => [
    shell`kubectl edit pv ${volume}`,
    shell`kubectl delete ${kubectlArgs(claim)}`,
  ],
  writes: ({ volume, claim }) => [
    writing('patch', ref('PersistentVolume', volume)),
    writing('delete', claim),
  ],
  reads: (_, namespace) => watching(['PersistentVolumeClaim', 'Pod'], namespace),
  clearsUp: true,
  async run({ volume, claim, made }, context) {
    await removeOurPodsOn(claim, context);
    await context.change(ref('PersistentVolume', volume), (draft) => giveBack(draft, context.stamp));
    await deleteObject.run({ action: 'delete', object: claim, made, wait: true }, context);
  },
});
