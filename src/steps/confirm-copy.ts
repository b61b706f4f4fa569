import * as z from 'zod/mini';
import { summarizeHolds } from '../kube/client/release-watch.ts';
import { kindName, kubectlArgs, ref, type Ref } from '../kube/objects/kinds.ts';
import { usesDisk, type ObservedPod } from '../kube/objects/release.ts';
import type { Claim, Volume } from '../kube/objects/types.ts';
import { RollbackRequired } from '../lib/errors.ts';
import { parseJson, setAt } from '../lib/json.ts';
import { shell } from '../lib/shell.ts';
import { claimTarget, disk, podTarget, volumeName } from '../storage/fields.ts';
import { VERIFIED, verifiedCopySchema } from '../storage/retirement.ts';
import { stampOf, type Stamp } from '../storage/stamp.ts';
import { releaseReads } from './await-release.ts';
import { assertNoOtherClaim } from './copying/other-claims.ts';
import { copyResultSchema } from './copying/protocol.ts';
import { defineStep, watching, type ReadContext, type StepContext } from './step.ts';

const verifiedSchema = z.extend(verifiedCopySchema, {
  /**
   * The `Informer.streak` of the pod watch when the copy began. If it differs later, a pod may have run on the old
   * volume unseen.
   */
  watch: z.optional(z.string()),
  result: z.optional(copyResultSchema),
});
type Verified = Omit<z.infer<typeof verifiedSchema>, 'operation'>;

export const copyFields = {
  pod: podTarget,
  /** For a copy over the network: the pod that reads the old volume, and the keys of its manifest and its Secret's. */
  sender: z.optional(z.strictObject({ pod: podTarget, manifest: z.string(), secret: z.string() })),
  /** The old claim and its volume. */
  from: claimTarget,
  disk,
  /** The temporary claim and the new volume. */
  to: claimTarget,
  volume: volumeName,
};

const confirmCopySchema = z.strictObject({ action: z.literal('confirm-copy'), ...copyFields });
type ConfirmCopy = z.infer<typeof confirmCopySchema>;
type CopyFields = Omit<ConfirmCopy, 'action'>;

export async function readVerified(
  { volume }: CopyFields,
  { cluster, stamp }: ReadContext,
): Promise<Verified> {
  const live = await cluster.get(ref('PersistentVolume', volume));
  const { data } = verifiedSchema.safeParse(parseJson(live?.metadata.annotations?.[VERIFIED]));
  return data?.operation === stamp.id ? data : {};
}

export async function recordVerified(
  { volume }: CopyFields,
  context: StepContext,
  verified: Verified,
): Promise<void> {
  const record =
    (verified.afterPods ?? verified.result) && JSON.stringify({ ...verified, operation: context.stamp.id });
  await context.change(ref('PersistentVolume', volume), (draft) =>
    setAt(draft, ['metadata', 'annotations', VERIFIED], record),
  );
}

/** Whether a run has gone past the confirmation, after which pods that name the claim use the new volume. */
export function isSwapped(
  from: Ref,
  volume: Volume | undefined,
  claim: Claim | undefined,
  stamp: Stamp,
): boolean {
  if (!volume) return false;
  const isSuccessor =
    claim?.spec.volumeName === volume.metadata.name && stampOf(claim, stamp)?.made !== undefined;
  return isSuccessor || volume.spec.claimRef?.name === from.name;
}

export async function isConfirmed(
  { from, volume }: CopyFields,
  { cluster, stamp }: ReadContext,
): Promise<boolean> {
  const [live, claim] = await Promise.all([cluster.get(ref('PersistentVolume', volume)), cluster.get(from)]);
  return isSwapped(from, live, claim, stamp);
}

/** Every pod seen on a node with the old claim, including deleted pods, except the copy's own. */
export function podsSeenOn({ pod, sender, disk }: CopyFields, { release }: StepContext): ObservedPod[] {
  const own = [pod.name, sender?.pod.name];
  return release.observedPods.filter((observed) => usesDisk(disk, observed) && !own.includes(observed.name));
}

export function assertNoNewPod(step: CopyFields, context: StepContext, earlier: string[]): void {
  const newPod = podsSeenOn(step, context).find(({ uid }) => !earlier.includes(uid));
  if (newPod) {
    throw new RollbackRequired(
      `Someone started pod/${newPod.name} on ${kindName(step.from)}, so the copy may lack what it wrote.`,
    );
  }
}

/**
 * Begins a final pass: checks that no pod has the old volume. `guard` throws once a new pod has had it, and `evidence`
 * is what `confirm-copy` needs in order to tell that none has had it since.
 */
export async function watchOldVolume(
  step: CopyFields,
  context: StepContext,
): Promise<{ guard: () => void; evidence: Verified }> {
  const { cluster, namespace, release } = context;
  // Start recording which volumes have claims, so that `confirm-copy` also knows of a claim that was created and
  // deleted meanwhile.
  release.volumesClaimed();
  const [pods, source] = await Promise.all([cluster.list('Pod', { namespace }), cluster.get(step.from)]);
  const holds = release.podHolds([step.disk], pods);
  if (holds.length > 0)
    throw new RollbackRequired(
      `Someone has started a pod on ${kindName(step.from)}: ${summarizeHolds(holds).what}.`,
    );
  await context.until(release.released([step.disk], ({ by }) => by === 'vanished pod'));
  const { streak: watch } = cluster.informer('Pod', namespace);
  const afterPods = podsSeenOn(step, context).map(({ uid }) => uid);
  return {
    guard: () => assertNoNewPod(step, context, afterPods),
    evidence: { afterPods, claimUid: source?.metadata.uid, watch },
  };
}

/** Runs after the old claim can no longer be mounted, and before its name is bound to the new volume. */
export const confirmCopy = defineStep(confirmCopySchema, {
  describe: ({ from }) => `Check that no pod mounted ${kindName(from)} after the copy`,
  kubectl: ({ from }) => [shell`kubectl describe ${kubectlArgs(from)}`],
  writes: () => [],
  reads: (_, namespace) => [...releaseReads(namespace), ...watching(['PersistentVolume'])],
  disks: ({ disk }) => [disk],
  isDone: isConfirmed,
  async verification(step, view) {
    const { result } = await readVerified(step, view);
    return (
      result && {
        claim: kindName(step.from),
        method: result.method,
        compared: result.compared,
        files: result.files,
        comparedBytes: result.comparedBytes,
        bytes: result.bytes,
      }
    );
  },
  async run(step, context) {
    const { cluster, namespace, release } = context;
    const [isPast, { afterPods: earlier, watch }, pods] = await Promise.all([
      isConfirmed(step, context),
      readVerified(step, context),
      cluster.list('Pod', { namespace }),
    ]);
    if (!earlier) throw new RollbackRequired(`pv/${step.volume} does not hold a verified copy.`);
    if (isPast) return;
    // Records the listed pods, since the watch may lag behind this list.
    release.podHolds([step.disk], pods);
    assertNoNewPod(step, context, earlier);
    await context.until(release.caughtUp());
    if (watch !== cluster.informer('Pod', namespace).streak)
      throw new RollbackRequired(
        `The watch on pods was interrupted after the copy of ${kindName(step.from)}, so a pod may have written to the claim unseen.`,
      );
    assertNoNewPod(step, context, earlier);
    await assertNoOtherClaim(step, context);
  },
});
