import * as z from 'zod/mini';
import { TimedOut } from '../kube/client/until.ts';
import { type Ref, ref, kindName } from '../kube/objects/kinds.ts';
import { POLICIES } from '../kube/objects/volumes.ts';
import { formatDuration } from '../lib/duration.ts';
import { RollbackRequired, Failure } from '../lib/errors.ts';
import { valueAt } from '../lib/json.ts';
import { disk, volumeName, podTarget } from '../storage/fields.ts';
import { RESUME_TO_REPLAN } from '../storage/fingerprint.ts';
import { placeholder, isPlaceholder } from '../storage/placeholders.ts';
import { stampOf } from '../storage/stamp.ts';
import { adoptVolume } from './adopt-volume.ts';
import { releaseReads } from './await-release.ts';
import { isConfirmed, watchOldVolume, recordVerified } from './confirm-copy.ts';
import { releasePod } from './evict.ts';
import { setPolicy, policyCommand } from './set-policy.ts';
import { isBound } from './shared/claims.ts';
import {
  restoringFields,
  restoreInto,
  mountRestored,
  restoringCommands,
  restoringReads,
  awaitUsable,
} from './shared/restoring.ts';
import { createSnapshot } from './snapshot.ts';
import { type StepContext, defineStep, writing, WRITES_AT_ONCE } from './step.ts';

const copyBySnapshotSchema = z.strictObject({
  action: z.literal('copy-by-snapshot'),
  ...restoringFields,
  /** The old volume, and the new one. */
  disk,
  volume: volumeName,
  /** The number in the placeholders of the new volume and of the snapshot. */
  number: z.number(),
  /** The reclaim policy of the new volume's class, if that is not Retain. */
  classPolicy: z.optional(z.enum(POLICIES)),
  /** In a rolling move: the evicted pod, which keeps its replica down until it is let go. */
  replica: z.optional(podTarget),
});
type CopyBySnapshot = z.infer<typeof copyBySnapshotSchema>;

function plannedSnapshot({ number, from }: CopyBySnapshot): Ref<'VolumeSnapshot'> {
  return ref('VolumeSnapshot', placeholder('SNAPSHOT', number), from.namespace);
}

/** A context in which all waits share one deadline, and end as soon as `guard` throws. */
function limitedTo(limitMs: number, guard: () => void, context: StepContext): StepContext {
  const deadline = Date.now() + limitMs;
  const pods = context.cluster.informer('Pod', context.namespace);
  return {
    ...context,
    timeoutMs: limitMs,
    until: (wait) =>
      context.until({
        informers: [...new Set([...wait.informers, pods])],
        timeoutMs: Math.min(wait.timeoutMs ?? Infinity, Math.max(0, deadline - Date.now())),
        outstanding() {
          guard();
          return wait.outstanding();
        },
      }),
  };
}

/** A claim cannot be deleted while a snapshot of it is not ready, and an earlier run's may never be. */
async function dropUnfinishedSnapshot({ number, from }: CopyBySnapshot, context: StepContext): Promise<void> {
  const earlier = context.names.of(placeholder('SNAPSHOT', number));
  if (!earlier) return;
  await context.remove(
    ref('VolumeSnapshot', earlier, from.namespace),
    (live) =>
      stampOf(live, context.stamp)?.made !== undefined && valueAt(live.status, ['readyToUse']) !== true,
  );
}

/** A snapshot is taken of a claim's name, and the name may since have been bound to another volume. */
async function assertSameSource({ from, disk }: CopyBySnapshot, context: StepContext): Promise<void> {
  if (!(await isBound(from, disk.volume, context)))
    throw new RollbackRequired(
      `${kindName(from)} is no longer bound to pv/${disk.volume}, so nothing was copied.`,
    );
}

/** Takes a snapshot, and resolves to the name of a volume that was made from it and has been mounted. */
async function makeVolume(step: CopyBySnapshot, context: StepContext): Promise<string> {
  const { from, to, number, disk, classPolicy } = step;
  await dropUnfinishedSnapshot(step, context);
  const snapshot = await createSnapshot(
    { claim: from, number, manifest: step.snapshotManifest },
    undefined,
    context,
  );
  await awaitUsable(snapshot, context);
  await assertSameSource(step, context);
  await restoreInto(step, snapshot, context);
  await adoptVolume.run({ action: 'adopt-volume', claim: to, number, oldVolume: disk.volume }, context);
  const volume = context.names.of(step.volume) ?? step.volume;
  await setPolicy.run({ action: 'set-policy', volume, policy: 'Retain', original: classPolicy }, context);
  await mountRestored(step, context);
  return volume;
}

/**
 * Ends the outage. A rolling move is not rolled back once another replica has served on its new volume, so this replica
 * is let go here, and starts on the volume that it had.
 */
async function giveUp(
  { from, replica }: CopyBySnapshot,
  limitMs: number,
  cause: TimedOut,
  context: StepContext,
): Promise<never> {
  if (replica) await releasePod.run({ action: 'release-pod', pod: replica }, context);
  const flag = context.window.maxDowntimeMs === undefined ? '--timeout' : '--max-downtime';
  throw new RollbackRequired(
    `The new volume of ${kindName(from)} was not ready within the ${formatDuration(limitMs)} of ${flag}: ${cause.outstanding}.`,
    [
      `${replica ? kindName(replica) : 'The application'} starts again on its old volume. To wait longer, raise ${flag}.`,
    ],
  );
}

/**
 * The final pass of a move by snapshot. Each run takes a snapshot of its own, after it has seen the old volume
 * unmounted, since nothing shows what was written between two runs.
 */
export const copyBySnapshot = defineStep(copyBySnapshotSchema, {
  describe: ({ from, to, volume }) =>
    `Take a final snapshot of ${kindName(from)}, restore it as ${kindName(to)} on pv/${volume}, and mount that`,
  kubectl: (step, namespace) => [
    ...restoringCommands(step, plannedSnapshot(step), namespace),
    policyCommand(step.volume, 'Retain'),
  ],
  writes: (step) => [
    ...[plannedSnapshot(step), step.to].map((object) => writing('create', object)),
    writing('patch', ref('PersistentVolume', step.volume)),
    writing('create', step.pod),
    writing('delete', step.pod),
  ],
  reads: (_, namespace) => [
    ...restoringReads(namespace),
    ...releaseReads(namespace),
    { verb: 'delete', kind: 'VolumeSnapshot', namespace },
  ],
  disks: ({ disk }) => [disk],
  isDone: isConfirmed,
  estimateMs: ({ from }, { estimates }) => estimates[from.name]?.ms,
  atOnce: WRITES_AT_ONCE,
  async run(step, context) {
    if (await isConfirmed(step, context)) return;
    // A resume forgets the name of a volume that was not swapped in. This one was, and has lost its claim since.
    if (!isPlaceholder(step.volume))
      throw new Failure(`${kindName(step.from)} has been changed since the plan was made.`, [
        RESUME_TO_REPLAN,
      ]);
    await assertSameSource(step, context);
    const { guard, evidence } = await watchOldVolume(step, context);
    const limitMs = context.window.maxDowntimeMs ?? context.timeoutMs;
    const volume = await makeVolume(step, limitedTo(limitMs, guard, context)).catch((error: unknown) => {
      if (error instanceof TimedOut) return giveUp(step, limitMs, error, context);
      throw error;
    });
    await recordVerified({ ...step, volume }, context, evidence);
  },
});
