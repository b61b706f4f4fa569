import * as z from 'zod/mini';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes, claimsOfPod } from '../../kube/objects/pods.ts';
import { RollbackRequired } from '../../lib/errors.ts';
import { assertOwnStorage } from '../adopt-volume.ts';
import { COPIES_AT_ONCE } from '../copy.ts';
import { removeCopyPods, runCopyPods } from '../copying/run-pods.ts';
import { creationOf, ensureExists } from '../create.ts';
import { touch } from '../rebind.ts';
import { type StepContext, defineStep, writing } from '../step.ts';
import { name } from '../../storage/fields.ts';
import { stampOf } from '../../storage/stamp.ts';
import { markUnfinished, unfinishedCopyOn } from '../../storage/unfinished-copy.ts';
import {
  destination,
  type Destination,
  nameOfCopy,
  volumeBehind,
  handVolume,
  commandsAt,
  podCommands,
  accessTo,
  podWrites,
  ITS_VOLUME,
  workAt,
} from './destination.ts';
import { isNameTaken } from './name-copy.ts';

const openCopySchema = z.strictObject({
  action: z.literal('open-copy'),
  destination,
  /** The class and size of a new claim, for the description. */
  remark: z.optional(z.string()),
  /** The source's volume, if it is in the same cluster. */
  original: z.optional(name),
});
type OpenCopy = z.infer<typeof openCopySchema>;

/** Has a pod check that the claim's volume is empty and keeps owners, and then marks the volume. */
async function tryVolume(step: OpenCopy, under: 'claim' | 'temporary', there: StepContext): Promise<void> {
  const { pod, manifests, [under]: claim } = step.destination;
  const manifest = (under === 'claim' && manifests.look) || manifests.trial;
  await removeCopyPods({ pod }, there);
  await runCopyPods({ pod, manifest }, { what: `The trial of ${nameOfCopy(step.destination)}` }, there);
  await removeCopyPods({ pod }, there);
  const volume = await volumeBehind(claim, there);
  if (!volume) throw new RollbackRequired(`${kindName(claim)} has been deleted or replaced.`);
  await assertOwnStorage(volume, { oldVolume: step.original }, there);
  await there.change(refOf<'PersistentVolume'>(volume), (draft) =>
    markUnfinished(draft, there.stamp, under === 'temporary'),
  );
}

async function assertUnused({ claim, place }: Destination, { cluster, stamp }: StepContext): Promise<void> {
  const pods = await cluster.list('Pod', { namespace: claim.namespace });
  const user = pods.find(
    (pod) =>
      pod.spec.nodeName &&
      mayHoldVolumes(pod) &&
      claimsOfPod(pod).includes(claim.name) &&
      !stampOf(pod, stamp),
  );
  if (user)
    throw new RollbackRequired(`Someone has started ${kindName(user)} on ${kindName(claim)}${place}.`);
}

/**
 * Takes the volume of an existing claim. That claim becomes Lost, so no pod can start on a part of the copy. A claim
 * that holds data keeps its volume throughout.
 */
async function takeVolume(step: OpenCopy, there: StepContext): Promise<void> {
  const at = step.destination;
  const found = await volumeBehind(at.claim, there);
  if (!found || !unfinishedCopyOn(found, there.stamp)) {
    await assertUnused(at, there);
    await tryVolume(step, 'claim', there);
  }
  const claim = await there.cluster.get(at.claim);
  if (!claim?.spec.volumeName) throw new RollbackRequired(`${nameOfCopy(at)} has been deleted or replaced.`);
  await handVolume(at, 'temporary', claim.spec.volumeName, there);
  await touch(claim, there);
  await assertUnused(at, there);
}

export const openCopy = defineStep(openCopySchema, {
  describe: ({ destination: at, remark }) =>
    at.claim.uid
      ? `Check that ${nameOfCopy(at)} is empty, and hand its volume to ${kindName(at.temporary)} for the copy`
      : `Create ${kindName(at.temporary)}${at.place} (${remark}), and check that it is empty and keeps file owners`,
  kubectl: ({ destination: at }) => commandsAt(at, [creationOf(at.temporary), ...podCommands(at.pod)]),
  writes: () => [],
  reads: () => [],
  atDestination: ({ destination: at }) =>
    accessTo(at, [
      writing('create', at.temporary),
      ...podWrites(at.pod),
      writing('patch', ITS_VOLUME),
      ...(at.claim.uid ? [writing('patch', at.temporary), writing('patch', at.claim)] : []),
    ]),
  atOnce: COPIES_AT_ONCE,
  run: (step, context) =>
    workAt(step.destination, context, async (there) => {
      const { claim, temporary, manifests } = step.destination;
      const volume = await volumeBehind(temporary, there);
      if (volume && unfinishedCopyOn(volume, there.stamp)?.isFilling) return;
      // The plan may have waited for an answer while someone else made this very copy.
      if (!claim.uid && (await isNameTaken(step.destination, there)))
        throw new RollbackRequired(
          `Someone has created ${nameOfCopy(step.destination)} since the plan was made.`,
        );
      if (claim.uid) await takeVolume(step, there);
      else await ensureExists({ action: 'create', object: temporary, manifest: manifests.temporary }, there);
      // An existing claim is looked at again: a pod may have written to it since the first look.
      await tryVolume(step, 'temporary', there);
    }),
});
