// Removes the snapshots that a move took only as its tools.
import * as z from 'zod/mini';
import { ref, kindName, refOf } from '../kube/objects/kinds.ts';
import type { Custom } from '../kube/objects/types.ts';
import { policyOf } from '../kube/objects/volumes.ts';
import { shell } from '../lib/shell.ts';
import { claimTarget, name, volumeName } from '../storage/fields.ts';
import { placeholder } from '../storage/placeholders.ts';
import { verifiedCopyOn } from '../storage/retirement.ts';
import { stampOf, isTemporaryName } from '../storage/stamp.ts';
import { mayBeOnlyCopy } from './delete-scratch.ts';
import { type ReadContext, type StepContext, defineStep, writing, WRITES_AT_ONCE } from './step.ts';

const deleteSnapshotsSchema = z.strictObject({
  action: z.literal('delete-snapshots'),
  /** The claim and the volume that they were taken of, and the keys of their manifests. */
  of: claimTarget,
  original: name,
  made: z.array(z.string()),
  /** The name of the first. */
  tried: name,
  /** The new volume, and the number in the placeholder of the snapshot that it was made from, if any. */
  volume: volumeName,
  number: z.optional(z.number()),
  /** That snapshot stays: the user has asked for it, or the driver's volumes go on reading from their snapshots. */
  keepsFinal: z.optional(z.boolean()),
});
type DeleteSnapshots = z.infer<typeof deleteSnapshotsSchema>;

async function snapshotsMade(
  { made, of }: DeleteSnapshots,
  { cluster, stamp }: ReadContext,
): Promise<Custom[]> {
  const snapshots = await cluster.list('VolumeSnapshot', { namespace: of.namespace });
  return snapshots.filter(
    (one) => made.includes(stampOf(one, stamp)?.made ?? '') && !one.metadata.deletionTimestamp,
  );
}

/** The name of the snapshot that the new volume may still need. A driver may be filling a volume until it is mounted. */
async function stillNeeded(step: DeleteSnapshots, context: StepContext): Promise<string | undefined> {
  if (step.number === undefined) return undefined;
  const volume = await context.cluster.get(ref('PersistentVolume', step.volume));
  const isDiscarded =
    !volume || (isTemporaryName(volume.spec.claimRef?.name ?? '') && policyOf(volume) === 'Delete');
  const isNeeded =
    !isDiscarded && (step.keepsFinal ?? verifiedCopyOn(volume)?.operation !== context.stamp.id);
  return isNeeded ? context.names.of(placeholder('SNAPSHOT', step.number)) : undefined;
}

/** It does not wait: a driver refuses to delete a snapshot that is in use, and is asked again until it can. */
export const deleteSnapshots = defineStep(deleteSnapshotsSchema, {
  describe: ({ of, keepsFinal }) =>
    `Delete the snapshots that were taken of ${kindName(of)}${keepsFinal ? ', except the one that its new volume was made from' : ''}`,
  kubectl: ({ tried, number, keepsFinal }, namespace) => [
    shell`kubectl delete ${[tried, ...(keepsFinal || !number ? [] : [placeholder('SNAPSHOT', number)])].map((one) => `volumesnapshot/${one}`)} -n ${namespace}`,
  ],
  writes: ({ number, tried, of }) => [
    writing('delete', ref('VolumeSnapshot', number ? placeholder('SNAPSHOT', number) : tried, of.namespace)),
  ],
  reads: (_, namespace) => [{ verb: 'list', kind: 'VolumeSnapshot', namespace }],
  async isDone(step, view) {
    return (await snapshotsMade(step, view)).length === 0;
  },
  atOnce: WRITES_AT_ONCE,
  clearsUp: true,
  async run(step, context) {
    const [snapshots, needed] = await Promise.all([snapshotsMade(step, context), stillNeeded(step, context)]);
    if (snapshots.length === 0 || (await mayBeOnlyCopy('snapshot', step.original, context))) return;
    for (const snapshot of snapshots.filter(({ metadata }) => metadata.name !== needed))
      await context.remove(refOf(snapshot), ({ metadata }) => metadata.uid === snapshot.metadata.uid);
  },
});
