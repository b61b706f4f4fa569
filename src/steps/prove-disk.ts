// The proof that a twin leads to the volume's own disk: a pod leaves a mark through the one, and finds it through the
// other. A blank disk, another disk and even an exact copy all lack the mark, however little the disk holds.
import * as z from 'zod/mini';
import { ref, type Ref, type Write, type Permission, kubectlArgs, kindName } from '../kube/objects/kinds.ts';
import type { Hold, Disk } from '../kube/objects/release.ts';
import type { Volume } from '../kube/objects/types.ts';
import { RollbackRequired, Failure } from '../lib/errors.ts';
import { setAt } from '../lib/json.ts';
import { type Advice, shell } from '../lib/shell.ts';
import { PROOF } from '../storage/description.ts';
import { disk, name, podTarget } from '../storage/fields.ts';
import { type Stamp, splitJournal } from '../storage/stamp.ts';
import { releaseReads } from './await-release.ts';
import { COPIES_AT_ONCE } from './copy.ts';
import { removeIfOurs } from './copying/pod-life.ts';
import { removeCopyPods } from './copying/run-pods.ts';
import { creationOf } from './create.ts';
import { runProofPod, newToken, type ProofMode, NotProved, marksOf } from './proving/proof-pod.ts';
import { awaitUnmount } from './shared/unmount.ts';
import { watching, writing, type StepContext, type ReadContext, defineStep } from './step.ts';
import { isPastTwin } from './twin.ts';

const proofFields = {
  volume: name,
  pod: podTarget,
  /** In a rollback, which proves the description that the volume had before. */
  back: z.optional(z.boolean()),
  /** The user gave the address, so it may be wrong. */
  isAddressed: z.optional(z.boolean()),
};
/** The volume and its twin, each with its claim. */
const diskFields = { disk, twinDisk: disk };

type Progress = 'marked' | 'proved' | 'proved back';

function progressOn(volume: Volume | undefined, { id }: Stamp): string | undefined {
  const text = volume?.metadata.annotations?.[PROOF];
  return text?.startsWith(`${id} `) ? text.slice(id.length + 1) : undefined;
}

/** Tells of the mark of an unfinished proof, if the disk may have one. */
export function noteOnMark(volume: Volume | undefined, stamp: Stamp): string[] {
  return volume && progressOn(volume, stamp) === 'marked'
    ? [`An empty file ${marksOf(stamp)}* may be left at the top of ${kindName(volume)}. You can delete it.`]
    : [];
}

async function record(volume: string, progress: Progress | undefined, context: StepContext): Promise<void> {
  await context.change(ref('PersistentVolume', volume), (draft) =>
    setAt(draft, ['metadata', 'annotations', PROOF], progress && `${context.stamp.id} ${progress}`),
  );
}

async function isProved(
  { volume, back }: { volume: string; back?: boolean },
  { cluster, stamp }: ReadContext,
) {
  const live = await cluster.get(ref('PersistentVolume', volume));
  return isPastTwin(live, stamp, back) || progressOn(live, stamp) === (back ? 'proved back' : 'proved');
}

/** A rollback cannot be rolled back, so there the way out is to give it up. */
async function proving(
  back: boolean | undefined,
  context: StepContext,
  work: () => Promise<unknown>,
): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!back || !(error instanceof RollbackRequired)) throw error;
    const journal = splitJournal(context.stamp.journal);
    throw new Failure(error.message, [
      ...error.next,
      'If the old address no longer has the disk, give the rollback up, and run the commands that this prints:',
      shell`kubectl storage abandon ${journal.name} -n ${journal.namespace}`,
    ]);
  }
}

function podWrites({ pod }: { pod: Ref }): Write[] {
  return [writing('create', pod), writing('delete', pod)];
}

function podReads(_: unknown, namespace: string): Permission[] {
  return [...watching(['ResourceQuota'], namespace), ...releaseReads(namespace)];
}

function podCommands({ pod }: { pod: Ref }): Advice[] {
  return [
    creationOf(pod),
    shell`kubectl wait ${kubectlArgs(pod)} --for=jsonpath={.status.phase}=Succeeded`,
    shell`kubectl delete ${kubectlArgs(pod)}`,
  ];
}

const tryProofSchema = z.strictObject({
  action: z.literal('try-proof'),
  ...proofFields,
  manifest: z.string(),
  /** The twin, if it is a share that can be mounted beside the application. */
  mounts: z.optional(name),
});

/** Finds what would fail the proof, such as an image that cannot be pulled, while the application still runs. */
export const tryProof = defineStep(tryProofSchema, {
  describe: ({ volume, mounts }) =>
    mounts
      ? `Check that a pod can mount pv/${mounts}`
      : `Check that the pod for the proof of pv/${volume} can run`,
  kubectl: podCommands,
  writes: podWrites,
  reads: podReads,
  atOnce: COPIES_AT_ONCE,
  async run(step, context) {
    if (await isProved(step, context)) return;
    await proving(step.back, context, () =>
      runProofPod({ ...step, mode: 'try', doubted: step.mounts }, context),
    );
  },
});

const proveDiskSchema = z.strictObject({
  action: z.literal('prove-disk'),
  ...proofFields,
  ...diskFields,
  /** The pods on the volume and on its twin. Without the first, the second looks for the file of `--expect-file`. */
  manifests: z.strictObject({ mark: z.optional(z.string()), find: z.string() }),
  expects: z.optional(z.string()),
});
type ProveDisk = z.infer<typeof proveDiskSchema>;

const IF_MOVED =
  'If the old address no longer has the disk, say how to know it with --expect-file PATH=TEXT. To copy the data, use move.';

/** What other pods hold the disk through the volume's own claim. */
function otherHolds({ disk, pod }: Pick<ProveDisk, 'disk' | 'pod'>, context: StepContext): Hold[] {
  const pods = context.cluster.informer('Pod', context.namespace).items;
  return context.release.podHolds(
    [disk],
    pods.filter(({ metadata }) => metadata.name !== pod.name),
  );
}

async function prove(step: ProveDisk, context: StepContext): Promise<void> {
  const { volume, pod, disk, twinDisk, manifests, expects, isAddressed, back } = step;
  const guard = (): void => {
    const [hold] = otherHolds(step, context);
    if (hold) throw new RollbackRequired(`The proof must have the disk to itself, and ${hold.what}.`);
  };
  const token = newToken();
  const runOn = async (on: Disk, manifest: string, mode: ProofMode): Promise<boolean> => {
    const found = await runProofPod(
      { pod, manifest, mode, token, guard, doubted: isAddressed ? on.volume : undefined },
      context,
    ).catch(async (error: unknown) => {
      // Someone may have started the application. A pod that has yet to start must not write beside that.
      if (!(error instanceof NotProved)) await removeIfOurs([pod], context).catch(() => undefined);
      throw error;
    });
    await awaitUnmount([on], context);
    return found;
  };
  // The pod of an earlier run may have had the twin.
  await context.until(context.release.released([twinDisk]));
  if (manifests.mark) {
    await record(volume, 'marked', context);
    await runOn(disk, manifests.mark, 'mark').catch(async (error: unknown) => {
      if (!(error instanceof NotProved)) throw error;
      await record(volume, undefined, context);
      throw new NotProved(error.message, [...error.next, ...(isAddressed && !back ? [IF_MOVED] : [])]);
    });
  }
  if (!(await runOn(twinDisk, manifests.find, manifests.mark ? 'find' : 'expect'))) {
    const lacks = expects
      ? `has no file ${expects} with that text`
      : 'lacks the mark that was just left on the disk';
    const advice = back ? [] : ['Check the address.', ...(expects ? [] : [IF_MOVED])];
    throw new NotProved(
      `The ${back ? 'old' : 'new'} address of pv/${volume} leads to another disk: it ${lacks}.`,
      advice,
    );
  }
  await record(volume, back ? 'proved back' : 'proved', context);
}

export const proveDisk = defineStep(proveDiskSchema, {
  describe: ({ volume, twinDisk, expects }) =>
    expects
      ? `Check that pv/${twinDisk.volume} has the file ${expects} with the expected text`
      : `Prove that pv/${twinDisk.volume} is the disk of pv/${volume}, by a mark that is then removed`,
  kubectl: (step) => Object.keys(step.manifests).flatMap(() => podCommands(step)),
  writes: (step) => [writing('patch', ref('PersistentVolume', step.volume)), ...podWrites(step)],
  reads: podReads,
  disks: ({ disk, twinDisk }) => [disk, twinDisk],
  isDone: isProved,
  atOnce: COPIES_AT_ONCE,
  async run(step, context) {
    if (!(await isProved(step, context))) await proving(step.back, context, () => prove(step, context));
  },
});

const clearProofSchema = z.strictObject({
  action: z.literal('clear-proof'),
  ...proofFields,
  ...diskFields,
  /** The pod on the volume, if the proof leaves a mark. */
  mark: z.optional(z.string()),
});
type ClearProof = z.infer<typeof clearProofSchema>;

/** The mark is an empty file. It is not worth a second writer, or an application that stays down. */
async function removeMark(step: ClearProof, manifest: string, context: StepContext): Promise<boolean> {
  const { pod, disk, volume } = step;
  await context.until(context.release.caughtUp());
  if (otherHolds(step, context).length > 0) return false;
  await context.until(context.release.released([disk]));
  const isRemoved = await runProofPod({ pod, manifest, mode: 'unmark', doubted: volume }, context).catch(
    (error: unknown) => {
      if (error instanceof NotProved) return false;
      throw error;
    },
  );
  await removeCopyPods({ pod }, context);
  return isRemoved;
}

/** Takes away what an unfinished proof has left, so that the application can have the disk. */
export const clearProof = defineStep(clearProofSchema, {
  describe: ({ volume }) => `Remove what is left of the proof of pv/${volume}`,
  kubectl: ({ pod }) => [shell`kubectl delete ${kubectlArgs(pod)} --ignore-not-found`],
  writes: (step) => [writing('patch', ref('PersistentVolume', step.volume)), ...podWrites(step)],
  reads: podReads,
  disks: ({ disk, twinDisk }) => [disk, twinDisk],
  async isDone({ volume, pod }, { cluster, stamp }) {
    return (
      !(await cluster.get(pod)) && !progressOn(await cluster.get(ref('PersistentVolume', volume)), stamp)
    );
  },
  atOnce: COPIES_AT_ONCE,
  async run(step, context) {
    const { volume, pod, mark, twinDisk } = step;
    await removeCopyPods({ pod }, context);
    await context.until(context.release.released([twinDisk]));
    const live = await context.cluster.get(ref('PersistentVolume', volume));
    const progress = progressOn(live, context.stamp);
    if (progress === 'marked' && mark && !(await removeMark(step, mark, context)))
      for (const note of noteOnMark(live, context.stamp)) context.notice(note);
    if (progress === 'marked' || progress === 'proved') await record(volume, undefined, context);
  },
});
