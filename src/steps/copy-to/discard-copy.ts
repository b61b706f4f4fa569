import * as z from 'zod/mini';
import { kindName, kubectlArgs, refOf } from '../../kube/objects/kinds.ts';
import { sharedStorageFinder } from '../../kube/objects/shared-storage.ts';
import { wasProvisionedFor } from '../../kube/objects/spare-volumes.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { wasProvisioned } from '../../kube/objects/volumes.ts';
import { claimNamed } from '../../kube/objects/workloads.ts';
import { RollbackRequired } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { COPIES_AT_ONCE } from '../copy.ts';
import { runCopyPods, removeCopyPods } from '../copying/run-pods.ts';
import { mayBeOnlyCopy } from '../delete-scratch.ts';
import { giveSpareBack } from '../return-spare.ts';
import { retainVolume } from '../shared/statefulset-protection.ts';
import { type StepContext, defineStep } from '../step.ts';
import { name } from '../../storage/fields.ts';
import { unfinishedCopyOn, markUnfinished, UNFINISHED_COPY } from '../../storage/unfinished-copy.ts';
import {
  destination,
  type Destination,
  nameOfCopy,
  commandsAt,
  accessTo,
  podWrites,
  verificationOf,
  workAt,
} from './destination.ts';
import { giveName, deleteMade, namingWrites, volumeOfCopy, isNameTaken } from './name-copy.ts';

const discardCopySchema = z.strictObject({
  action: z.literal('discard-copy'),
  destination,
  /** The source's volume. If that is gone, the unfinished copy is the last of its data, and its disk stays. */
  original: z.optional(name),
});

function noteLost(why: string, at: Destination, volume: Volume, there: StepContext): void {
  there.notice(`${why} So ${nameOfCopy(at)} stays Lost.`, [
    `To give the volume back, with whatever files ${kindName(at.temporary)} has by then:`,
    shell`kubectl delete ${kubectlArgs(at.temporary)}`,
    shell`kubectl annotate ${kindName(volume)} ${`${UNFINISHED_COPY}-`}`,
    shell`kubectl storage rebind ${kindName(volume)} ${at.claim.name} -n ${there.namespace}`,
  ]);
}

function noteKept(at: Destination, volume: Volume | undefined, there: StepContext): void {
  if (!volume) return;
  const kept = `${kindName(at.temporary)}${at.place} keeps what has been copied.`;
  if (at.claim.uid) noteLost(kept, at, volume, there);
  else there.notice(kept);
}

/** The volume has the claim that the user named, so an application may have written to it. */
async function keepNamed(at: Destination, volume: Volume, there: StepContext): Promise<void> {
  const mark = unfinishedCopyOn(volume, there.stamp);
  const isWhole = verificationOf(at, there.verified.all) !== undefined;
  if (mark?.isFilling && !isWhole) {
    there.notice(
      `Someone has bound ${nameOfCopy(at)} to ${kindName(volume)}, which holds only a part of the copy. Its files are kept.`,
      ['Run nothing on it. Copy again, to another claim.'],
    );
    return deleteMade(at, 'temporary', there);
  }
  if (mark) await giveName(at, volume, there);
  if (isWhole) there.notice(`${nameOfCopy(at)} is a whole copy, and is kept.`);
}

/** Gives an existing claim its volume back, empty. If that cannot be done, the claim stays Lost. */
async function emptyAgain(at: Destination, volume: Volume, there: StepContext): Promise<void> {
  const { pod, manifests } = at;
  const verification = verificationOf(at, there.verified.all);
  if (verification) await there.verified.set(verification.claim, undefined);
  if (unfinishedCopyOn(volume, there.stamp)?.isFilling) {
    const what = `Emptying ${kindName(volume)}`;
    const failure = await runCopyPods({ pod, manifest: manifests.empty ?? '' }, { what }, there).catch(
      (error: unknown) => (error instanceof RollbackRequired ? error : Promise.reject(error as Error)),
    );
    await removeCopyPods({ pod }, there);
    if (failure instanceof RollbackRequired) return noteLost(failure.message, at, volume, there);
    await there.change(refOf<'PersistentVolume'>(volume), (draft) =>
      markUnfinished(draft, there.stamp, false),
    );
  }
  if (!(await isNameTaken(at, there))) return giveName(at, volume, there);
  there.notice(
    `Someone has replaced ${nameOfCopy(at)}. Its old volume, ${kindName(volume)}, is empty and retained.`,
  );
  await deleteMade(at, 'temporary', there);
}

/** Deletes the claims that the operation made. Their volume is Retain by then. */
async function deleteClaims(at: Destination, volume: Volume | undefined, there: StepContext): Promise<void> {
  const isUntried = volume !== undefined && !unfinishedCopyOn(volume, there.stamp);
  const isSpare = (isUntried || !volume) && (await giveSpareBack(at.temporary, there));
  if (isUntried && !isSpare) {
    await retainVolume(volume, there);
    there.notice(
      `${kindName(volume)} is retained, since the copy had not found it empty. It got none of the data.`,
    );
  }
  await deleteMade(at, 'claim', there);
  await deleteMade(at, 'temporary', there);
}

/** The volume is found by its mark, since an earlier run may have deleted its claim. */
async function deleteDisk(at: Destination, there: StepContext): Promise<void> {
  const volumes = await there.cluster.list('PersistentVolume');
  const isOurs = (volume: Volume): boolean =>
    volume.spec.claimRef?.name === at.temporary.name &&
    unfinishedCopyOn(volume, there.stamp)?.isFilling === true;
  for (const volume of volumes.filter(isOurs)) {
    const claim = {
      ...claimNamed(at.temporary.name),
      metadata: { name: at.temporary.name, uid: volume.spec.claimRef?.uid },
    };
    const isOwnDisk =
      wasProvisioned(volume) &&
      wasProvisionedFor(volume, claim) &&
      sharedStorageFinder(volumes)(volume).length === 0;
    if (!isOwnDisk)
      there.notice(
        `${kindName(volume)} is retained with a part of the copy, since its disk was not made for that alone.`,
      );
    await there.change(refOf<'PersistentVolume'>(volume), (draft) => {
      if (isOwnDisk && isOurs(draft)) draft.spec.persistentVolumeReclaimPolicy = 'Delete';
    });
  }
}

/** A copy that has got its name is whole, and an application may run on it, so that one is kept. */
export const discardCopy = defineStep(discardCopySchema, {
  describe: ({ destination: at }) =>
    at.claim.uid
      ? `Empty the volume of ${nameOfCopy(at)} again and give it back, unless the copy is whole and has its name`
      : `Delete ${kindName(at.temporary)}${at.place} and its disk, unless the copy is whole and has its name`,
  kubectl: ({ destination: at }) => commandsAt(at, [shell`kubectl delete ${kubectlArgs(at.temporary)}`]),
  writes: () => [],
  reads: () => [],
  atDestination: ({ destination: at }) =>
    accessTo(at, [...podWrites(at.pod), ...namingWrites(at)], [{ verb: 'list', kind: 'PersistentVolume' }]),
  atOnce: COPIES_AT_ONCE,
  clearsUp: true,
  async run({ destination: at, original }, context) {
    const isLastOfData =
      original !== undefined && (await mayBeOnlyCopy('unfinished copy', original, context));
    await workAt(at, context, async (there) => {
      await removeCopyPods({ pod: at.pod }, there);
      const volume = await volumeOfCopy(at, there);
      const mark = volume && unfinishedCopyOn(volume, there.stamp);
      if (volume?.spec.claimRef?.name === at.claim.name) await keepNamed(at, volume, there);
      else if (isLastOfData && (!at.claim.uid || mark?.isFilling)) noteKept(at, volume, there);
      else if (at.claim.uid)
        await (volume && mark ? emptyAgain(at, volume, there) : deleteMade(at, 'temporary', there));
      else await deleteClaims(at, volume, there).then(() => deleteDisk(at, there));
    });
  },
});
