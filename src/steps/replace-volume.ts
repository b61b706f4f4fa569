import * as z from 'zod/mini';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { ref, kindName, refOf } from '../kube/objects/kinds.ts';
import type { Volume } from '../kube/objects/types.ts';
import { policyOf } from '../kube/objects/volumes.ts';
import { Failure, CannotResume } from '../lib/errors.ts';
import { sameJson } from '../lib/json.ts';
import { shell } from '../lib/shell.ts';
import {
  twinRecordOf,
  setTwinRecord,
  type Twin,
  formerDescription,
  descriptionOf,
  describedAs,
  setFormerDescription,
  isDescribed,
} from '../storage/description.ts';
import { name } from '../storage/fields.ts';
import { RESUME_TO_REPLAN } from '../storage/fingerprint.ts';
import { inheritSuccession } from '../storage/retirement.ts';
import { type Stamp, stampOf } from '../storage/stamp.ts';
import { awaitGone } from './delete.ts';
import { policyCommand } from './set-policy.ts';
import { watching, writing, type StepContext, type ReadContext, defineStep, WRITES_AT_ONCE } from './step.ts';
import { readTwin } from './twin.ts';

const replaceVolumeSchema = z.strictObject({
  action: z.literal('replace-volume'),
  volume: name,
  /** The twin that has the description to give it. In a rollback, the operation's own twin follows. */
  twins: z.array(name),
  /** The key of the volume's manifest as planned, which is shown and checked. The run uses the live volume's fields. */
  planned: z.string(),
  /** What changes, for the step's description. */
  remark: z.string(),
  back: z.optional(z.boolean()),
  /** Only the user's word says that the disk is the same. */
  isVouched: z.optional(z.boolean()),
});
type ReplaceVolume = z.infer<typeof replaceVolumeSchema>;

/** A volume that is deleted while it has a claim stays Terminating, and cannot be taken back. */
async function awaitClaimGone(volume: Volume, context: StepContext): Promise<void> {
  const { name = '', namespace, uid } = volume.spec.claimRef ?? {};
  const claim = await context.cluster.get(ref('PersistentVolumeClaim', name, namespace));
  if (!claim || claim.metadata.uid !== uid) return;
  if (!claim.metadata.deletionTimestamp)
    throw new Failure(`${kindName(volume)} belongs to ${kindName(claim)} again, so it is not replaced.`, [
      RESUME_TO_REPLAN,
    ]);
  await awaitGone(claim, context);
}

/** Deletes the very version of the volume that the twin has saved. */
async function saveAndDelete(volume: Volume, twin: Volume, context: StepContext): Promise<void> {
  const removed = await context.remove(refOf<'PersistentVolume'>(volume), async (live) => {
    if (live.metadata.uid !== volume.metadata.uid || !sameJson(live.spec.claimRef, volume.spec.claimRef))
      throw new Failure(`Someone has given ${kindName(live)} another claim, or created it again.`, [
        RESUME_TO_REPLAN,
      ]);
    if (policyOf(live) !== 'Retain')
      throw new Failure(
        `${kindName(live)} has been set back to ${policyOf(live)}, so deleting it would destroy the disk.`,
        ['Set it to Retain at once, and resume:', policyCommand(live.metadata.name, 'Retain')],
      );
    const record = { ...twinRecordOf(twin)!, saved: { ...live, status: undefined } };
    if (
      !(await context.change(refOf<'PersistentVolume'>(twin), (draft) => setTwinRecord(draft, record), {
        known: twin,
      }))
    )
      throw new Failure(`${kindName(twin)} has been deleted, so ${kindName(live)} is not replaced.`);
    return true;
  });
  if (removed) await awaitGone(removed, context);
}

/** The volume to create in place of the one that the twin has saved. */
function replacementOf(saved: Volume, twin: Twin, { back, isVouched }: ReplaceVolume, stamp: Stamp): Volume {
  const description = back ? (formerDescription(saved, stamp) ?? descriptionOf(saved)) : twin.description;
  const volume = describedAs(saved, description);
  setFormerDescription(volume, stamp, back ? undefined : descriptionOf(saved));
  inheritSuccession(volume, saved, !isVouched);
  return volume;
}

async function readTwins({ twins }: ReplaceVolume, view: ReadContext): Promise<Volume[]> {
  return (await Promise.all(twins.map((twin) => readTwin(twin, view)))).filter((twin) => twin !== undefined);
}

async function createAgain(step: ReplaceVolume, context: StepContext): Promise<void> {
  const twin = (await readTwins(step, context)).map(twinRecordOf).find((record) => record?.saved);
  if (!twin?.saved) throw new Failure(`pv/${step.volume} has been deleted by someone else.`);
  const { saved } = twin;
  const target = refOf<'PersistentVolume'>(saved);
  const created =
    (await ignoreStatus([409], context.createVolume(replacementOf(saved, twin, step, context.stamp)))) ??
    (await context.cluster.get(target));
  if (!created || !stampOf(created, context.stamp)) throw takenByAnother(step);
  // Otherwise we would own every field, and the next server-side apply would meet conflicts.
  const { managedFields } = saved.metadata;
  if (managedFields?.some(({ operation }) => operation === 'Apply'))
    await context.change(target, ({ metadata }) => void (metadata.managedFields = managedFields), {
      known: created,
    });
}

function takenByAnother({ volume }: ReplaceVolume): Failure {
  return new Failure(`Someone else has created pv/${volume} again.`, [
    'Stop whatever did that. If no claim has it, delete it without its disk, and resume:',
    policyCommand(volume, 'Retain'),
    shell`kubectl delete pv ${volume}`,
  ]);
}

async function isReplaced(
  { volume, back }: ReplaceVolume,
  { cluster, stamp }: ReadContext,
): Promise<boolean> {
  return isDescribed(await cluster.get(ref('PersistentVolume', volume)), stamp, back);
}

/** Gives a volume that has lost its claim another description, by deleting it and creating it again. */
export const redescribe = defineStep(replaceVolumeSchema, {
  describe: ({ volume, remark }) => `Delete pv/${volume} but not its disk, and create it again ${remark}`,
  kubectl: ({ volume }) => [
    shell`kubectl delete pv ${volume}`,
    {
      ...shell`kubectl create -f -`,
      comment: `pv/${volume}, from the objects of --dry-run -o yaml --show-secrets`,
    },
  ],
  writes: ({ volume, twins }) => [
    ...twins.slice(0, 1).map((twin) => writing('patch', ref('PersistentVolume', twin))),
    ...(['delete', 'create', 'patch'] as const).map((verb) => writing(verb, ref('PersistentVolume', volume))),
  ],
  reads: (_, namespace) => [
    ...watching(['PersistentVolume']),
    ...watching(['PersistentVolumeClaim'], namespace),
  ],
  isDone: isReplaced,
  atOnce: WRITES_AT_ONCE,
  makesWorkFor: ['rebind', 'set-policy'],
  async run(step, context) {
    const [volume, [twin]] = await Promise.all([
      context.cluster.get(ref('PersistentVolume', step.volume)),
      readTwins(step, context),
    ]);
    if (isDescribed(volume, context.stamp, step.back)) return;
    if (volume && !stampOf(volume, context.stamp)) throw takenByAnother(step);
    if (!twin)
      throw new CannotResume(`pv/${step.twins[0]}, which had the new description, has been deleted.`);
    if (volume) {
      await awaitClaimGone(volume, context);
      await saveAndDelete(volume, twin, context);
    }
    await createAgain(step, context);
  },
});
