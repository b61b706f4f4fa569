// The only steps that destroy a disk.
import pLimit from 'p-limit';
import * as z from 'zod/mini';
import { DeletionRules } from '../storage/deletion-rules.ts';
import { name } from '../storage/fields.ts';
import { markDeleting, retirementOf } from '../storage/retirement.ts';
import { stampOf } from '../storage/stamp.ts';
import { kindName, ref } from '../kube/objects/kinds.ts';
import type { Volume } from '../kube/objects/types.ts';
import { policyOf, wasProvisioned } from '../kube/objects/volumes.ts';
import { Failure } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { policyCommand } from './set-policy.ts';
import { noteDeletion, sightBefore, sightReads } from './shared/watched-sight.ts';
import { defineStep, watching, WRITES_AT_ONCE, writing, type StepContext } from './step.ts';

const deleteVolumeSchema = z.strictObject({
  action: z.literal('delete-volume'),
  volume: name,
  /** The uid in the volume's `claimRef` at planning. If it has changed, someone has used the volume since. */
  claimUid: z.string(),
  size: z.string(),
  /**
   * Whether a provisioner made the volume. If not, nothing can delete the disk, and only the PersistentVolume is
   * deleted.
   */
  provisioned: z.boolean(),
  /** The provisioner keeps the folder, or only renames it. */
  keepsFolder: z.optional(z.boolean()),
  /** The user has named it with `--discard-data`, so it need not be superseded. */
  discardsData: z.optional(z.boolean()),
});
type DeleteVolume = z.infer<typeof deleteVolumeSchema>;

async function whyKeptNow(
  volume: Volume,
  step: DeleteVolume,
  context: StepContext,
): Promise<string | undefined> {
  if (volume.spec.claimRef?.uid !== step.claimUid)
    return 'someone has given it a claim since the plan was made';
  if (wasProvisioned(volume) !== step.provisioned)
    return 'the plan is wrong about whether a provisioner made it, so run cleanup again';
  const sight = await sightBefore(volume, context);
  if (!sight) return 'you lack permission to read the objects that show whether it is still needed';
  const rules = new DeletionRules(sight);
  const unfinished = await pLimit(WRITES_AT_ONCE).map(rules.journalsOf(volume), async (journal) =>
    (await context.isUnfinished(journal)) ? [journal] : [],
  );
  const why = rules.whyKept(volume, unfinished.flat());
  return why ?? (step.discardsData ? undefined : rules.succession.doubtAbout(volume)?.why);
}

/**
 * Whether this run may not start deleting the volume. A volume from a deleted namespace is outside the journal's
 * namespace, where a stored plan is not trusted. Only the first run, which made the plan, may start on it.
 */
function isOutOfReach(volume: Volume, { namespace, stamp }: StepContext): boolean {
  return volume.spec.claimRef?.namespace !== namespace && stamp.epoch > 1 && !stampOf(volume, stamp);
}

function isGoing(volume: Volume): boolean {
  return (
    !!retirementOf(volume)?.deleting && (policyOf(volume) === 'Delete' || !!volume.metadata.deletionTimestamp)
  );
}

function fateOfDisk({ provisioned, keepsFolder, discardsData }: DeleteVolume): string {
  if (!provisioned) return ', but not its disk, which was made by hand';
  if (keepsFolder) return ', but not its folder, which its provisioner keeps';
  return discardsData ? ' and its disk, which may be the only copy' : ' and its disk';
}

export const deleteVolume = defineStep(deleteVolumeSchema, {
  describe: (step) => `Delete pv/${step.volume} (${step.size})${fateOfDisk(step)}`,
  kubectl: ({ volume, provisioned }) => [
    provisioned ? policyCommand(volume, 'Delete') : shell`kubectl delete pv ${volume}`,
  ],
  writes: ({ volume, provisioned }) =>
    (provisioned ? (['patch'] as const) : (['patch', 'delete'] as const)).map((verb) =>
      writing(verb, ref('PersistentVolume', volume)),
    ),
  reads: (_, namespace) => sightReads(namespace),
  async isDone({ volume }, { cluster }) {
    const live = await cluster.get(ref('PersistentVolume', volume));
    return !live || isGoing(live);
  },
  preview({ provisioned }, draft) {
    if (provisioned) (draft as Volume).spec.persistentVolumeReclaimPolicy = 'Delete';
  },
  async run(step, context) {
    const target = ref('PersistentVolume', step.volume);
    const known = await context.cluster.get(target);
    if (!known) return;
    let why = isOutOfReach(known, context)
      ? 'the run that planned it has ended, so run cleanup again'
      : undefined;
    const judge = async (draft: Volume): Promise<void> => {
      why = isGoing(draft) ? undefined : await whyKeptNow(draft, step, context);
      if (why || isGoing(draft)) return;
      markDeleting(draft);
      if (step.provisioned) draft.spec.persistentVolumeReclaimPolicy = 'Delete';
    };
    // The patch applies only to the version of the volume that `judge` saw. If someone rebinds the volume meanwhile,
    // `judge` runs again.
    const marked = why ? undefined : await context.change(target, judge, { known });
    if (why) return context.notice(`pv/${step.volume} is kept: ${why}.`);
    if (marked) noteDeletion(marked, context);
    if (!marked || step.provisioned) return;
    await context.remove(
      target,
      (live) => retirementOf(live)?.deleting === true && policyOf(live) === 'Retain',
    );
  },
});

const awaitDeletionSchema = z.strictObject({ action: z.literal('await-deletion'), volumes: z.array(name) });

export const awaitDeletion = defineStep(awaitDeletionSchema, {
  describe: ({ volumes }) => `Wait until ${volumes.length > 1 ? 'the volumes are' : 'the volume is'} gone`,
  kubectl: ({ volumes }) => [shell`kubectl wait --for=delete pv ${volumes}`],
  writes: () => [],
  reads: () => watching(['PersistentVolume']),
  async run({ volumes: names }, context) {
    const read = await pLimit(WRITES_AT_ONCE).map(names, (one) =>
      context.cluster.get(ref('PersistentVolume', one)),
    );
    const going = read.flatMap((one) => (one && isGoing(one) ? one : []));
    const volumes = context.cluster.informer('PersistentVolume');
    await context.until({
      informers: [volumes],
      outstanding: () => {
        const { metadata } =
          going.find((one) => volumes.find(one.metadata.name)?.metadata.uid === one.metadata.uid) ?? {};
        const left = metadata && volumes.find(metadata.name);
        if (!left) return undefined;
        const next = ['For what the driver says:', shell`kubectl describe ${kindName(left)}`];
        if (left.status?.phase === 'Failed')
          throw new Failure(`${kindName(left)} cannot be deleted: ${left.status.message}`, next);
        return { what: `the driver has not yet deleted ${kindName(left)}`, next };
      },
    });
  },
});
