// The only steps that destroy a disk.
import pLimit from 'p-limit';
import * as z from 'zod/mini';
import { Surroundings } from '../bookkeeping/deletion-rules.ts';
import { name } from '../bookkeeping/fields.ts';
import { retirementOf, setRetirement } from '../bookkeeping/retirement.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { kindName, ref } from '../kube/objects/kinds.ts';
import type { Volume } from '../kube/objects/types.ts';
import { isProvisioned, policyOf } from '../kube/objects/volumes.ts';
import { Failure } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import { policyCommand } from './set-policy.ts';
import { defineStep, watching, WRITES_AT_ONCE, writing, type StepContext } from './step.ts';

const deleteVolumeSchema = z.strictObject({
  action: z.literal('delete-volume'),
  volume: name,
  /** The uid in its `claimRef` at planning. With any other, someone has used the volume since. */
  claimUid: z.string(),
  size: z.string(),
  /** If not, there is nobody to delete its disk, and only the PersistentVolume goes. */
  provisioned: z.boolean(),
});
type DeleteVolume = z.infer<typeof deleteVolumeSchema>;

/** Reads from the API server, since a watch may lag. */
async function whyKeptNow(
  volume: Volume,
  step: DeleteVolume,
  context: StepContext,
): Promise<string | undefined> {
  const { cluster, namespace } = context;
  if (volume.spec.claimRef?.uid !== step.claimUid)
    return 'someone has given it a claim since the plan was made';
  const [volumes, everywhere, attachments] = await Promise.all([
    cluster.list('PersistentVolume'),
    ignoreStatus([403], cluster.list('PersistentVolumeClaim')),
    cluster.list('VolumeAttachment'),
  ]);
  const claims = everywhere ?? (await cluster.list('PersistentVolumeClaim', { namespace }));
  const surroundings = new Surroundings({ volumes, claims, attachments });
  const unfinished = await pLimit(WRITES_AT_ONCE).map(surroundings.journalsOf(volume), async (journal) =>
    (await context.isUnfinished(journal)) ? [journal] : [],
  );
  return surroundings.whyKept(volume, unfinished.flat());
}

function isGoing(volume: Volume): boolean {
  return (
    !!retirementOf(volume)?.deleting && (policyOf(volume) === 'Delete' || !!volume.metadata.deletionTimestamp)
  );
}

export const deleteVolume = defineStep(deleteVolumeSchema, {
  describe: ({ volume, size, provisioned }) =>
    `Delete pv/${volume} (${size})${provisioned ? ' and its disk' : ', but not its disk, which was made by hand'}`,
  kubectl: ({ volume, provisioned }) => [
    provisioned ? policyCommand(volume, 'Delete') : shell`kubectl delete pv ${volume}`,
  ],
  writes: ({ volume, provisioned }) =>
    (provisioned ? (['patch'] as const) : (['patch', 'delete'] as const)).map((verb) =>
      writing(verb, ref('PersistentVolume', volume)),
    ),
  reads: (_, namespace) => [
    { verb: 'list', kind: 'PersistentVolume' },
    { verb: 'list', kind: 'VolumeAttachment' },
    { verb: 'list', kind: 'PersistentVolumeClaim', namespace },
  ],
  async isDone({ volume }, { cluster }) {
    const live = await cluster.get(ref('PersistentVolume', volume));
    return !live || isGoing(live);
  },
  preview({ provisioned }, draft) {
    if (provisioned) (draft as Volume).spec.persistentVolumeReclaimPolicy = 'Delete';
  },
  async run(step, context) {
    const target = ref('PersistentVolume', step.volume);
    let why: string | undefined;
    // The patch has the version that was judged as its precondition, so a rebind in between has it judged again.
    const marked = await context.change(target, async (draft) => {
      if (isGoing(draft)) return;
      const mark = retirementOf(draft);
      why = await whyKeptNow(draft, step, context);
      if (why || !mark) return;
      setRetirement(draft, { ...mark, deleting: true });
      if (step.provisioned && isProvisioned(draft)) draft.spec.persistentVolumeReclaimPolicy = 'Delete';
    });
    if (why) return context.notice(`pv/${step.volume} is kept: ${why}.`);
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
