// A twin is a second volume for a disk, under a temporary claim. storage/description.ts says what it is for.
import * as z from 'zod/mini';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { ref, kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import type { Volume } from '../kube/objects/types.ts';
import { policyOf } from '../kube/objects/volumes.ts';
import { Failure, RollbackRequired } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import {
  twinRecordOf,
  type Description,
  describedAs,
  asCsiVolume,
  haveSameAddress,
  othersAtAddress,
  DISK_FINALIZERS,
  formerDescription,
  twinOf,
} from '../storage/description.ts';
import { name, claimTarget } from '../storage/fields.ts';
import { stampOf, type Stamp } from '../storage/stamp.ts';
import { creationOf, ensureExists } from './create.ts';
import { deleteObject, awaitGone } from './delete.ts';
import { rebind } from './rebind.ts';
import { isBound } from './shared/claims.ts';
import { watching, writing, type ReadContext, type StepContext, defineStep, WRITES_AT_ONCE } from './step.ts';

export const twinFields = {
  volume: name,
  twin: name,
  /** The twin's claim. */
  claim: claimTarget,
};

const createTwinSchema = z.strictObject({
  action: z.literal('create-twin'),
  ...twinFields,
  manifests: z.strictObject({ volume: z.string(), claim: z.string() }),
  /** What the twin says of the disk, for the step's description. */
  remark: z.string(),
  /** In a rollback: the twin gets the description that the volume had before. */
  back: z.optional(z.boolean()),
});
type CreateTwin = z.infer<typeof createTwinSchema>;

/** The twin of this name, if this operation made it. */
export async function readTwin(name: string, { cluster, stamp }: ReadContext): Promise<Volume | undefined> {
  const live = await cluster.get(ref('PersistentVolume', name));
  return live && twinRecordOf(live) && stampOf(live, stamp) ? live : undefined;
}

/** Whether a twin has nothing left to try: the volume is gone for its replacement, or says what it is to say. */
export function isPastTwin(volume: Volume | undefined, stamp: Stamp, back = false): boolean {
  return !volume || !formerDescription(volume, stamp) === back;
}

/**
 * Anyone who may edit the journal could put a node's root folder into it. So only the first run, which made the plan,
 * may bring in an address that does not follow from the volume.
 */
async function plannedDescription(
  step: CreateTwin,
  volume: Volume,
  context: StepContext,
): Promise<Description> {
  const planned = context.manifests.all[step.manifests.volume] as Volume | undefined;
  const description = planned && twinRecordOf(planned)?.description;
  if (!description) throw new Failure(`The journal has no manifest named ${step.manifests.volume}.`);
  const described = describedAs(volume, description);
  if ([volume, asCsiVolume(volume)].some((one) => typeof one !== 'string' && haveSameAddress(one, described)))
    return description;
  if (context.stamp.epoch > 1)
    throw new RollbackRequired(`The new address of ${kindName(volume)} is not taken from a journal.`, [
      'Nothing has been stopped. Run the same modify command again, after the rollback.',
    ]);
  const [other] = othersAtAddress(await context.cluster.list('PersistentVolume'), volume, described);
  if (other)
    throw new RollbackRequired(`The new address of ${kindName(volume)} is that of ${kindName(other)}.`);
  return description;
}

/** A provisioner that has not let go would keep the volume Terminating, while the application is down. */
async function awaitProvisioner(volume: Volume, context: StepContext): Promise<void> {
  const volumes = context.cluster.informer('PersistentVolume');
  const next = ['See whether its provisioner runs:', shell`kubectl describe ${kindName(volume)}`];
  await context.until({
    informers: [volumes],
    outstanding: () => {
      const held = volumes
        .find(volume.metadata.name)
        ?.metadata.finalizers?.find((one) => DISK_FINALIZERS.includes(one));
      return held
        ? { what: `${kindName(volume)} is Retain, and still has the finalizer ${held}`, next }
        : undefined;
    },
  });
}

async function ensureTwin(step: CreateTwin, volume: Volume, context: StepContext): Promise<void> {
  if (await readTwin(step.twin, context)) return;
  const description =
    formerDescription(volume, context.stamp) ?? (await plannedDescription(step, volume, context));
  await ignoreStatus([409], context.createVolume(twinOf(volume, description, step.twin, step.claim.name)));
  if (!(await readTwin(step.twin, context)))
    throw new RollbackRequired(`pv/${step.twin} exists, and this operation did not create it.`);
}

export const createTwin = defineStep(createTwinSchema, {
  describe: ({ twin, remark }) => `Create pv/${twin} and its claim, to try ${remark}`,
  kubectl: ({ twin, claim }) => [creationOf(ref('PersistentVolume', twin)), creationOf(claim)],
  writes: ({ twin, claim }) =>
    [ref('PersistentVolume', twin), claim].flatMap((object) => [
      writing('create', object),
      writing('patch', object),
    ]),
  reads: (_, namespace) => [
    ...watching(['PersistentVolume']),
    ...watching(['PersistentVolumeClaim', 'ResourceQuota'], namespace),
  ],
  async isDone({ volume, twin, claim, back }, view) {
    const live = await view.cluster.get(ref('PersistentVolume', volume));
    return isPastTwin(live, view.stamp, back) || isBound(claim, twin, view);
  },
  atOnce: WRITES_AT_ONCE,
  async run(step, context) {
    const { claim, twin, manifests, back } = step;
    const volume = await context.cluster.get(ref('PersistentVolume', step.volume));
    if (!volume || isPastTwin(volume, context.stamp, back)) return;
    if (!stampOf(volume, context.stamp))
      throw new Failure(`${kindName(volume)} does not carry this operation's stamp.`);
    await ensureTwin(step, volume, context);
    await ensureExists(
      { action: 'create', object: claim, manifest: manifests.claim, replaces: true },
      context,
    );
    await rebind.run({ action: 'rebind', volume: twin, from: claim, to: claim }, context);
    await awaitProvisioner(volume, context);
  },
});

const removeTwinSchema = z.strictObject({
  action: z.literal('remove-twin'),
  ...twinFields,
  made: z.string(),
});

export const removeTwin = defineStep(removeTwinSchema, {
  describe: ({ twin }) => `Delete pv/${twin} and its claim, but not the disk`,
  kubectl: ({ twin, claim }) => [
    shell`kubectl delete ${kubectlArgs(claim)}`,
    shell`kubectl delete pv ${twin}`,
  ],
  writes: ({ twin, claim }) => [
    writing('delete', claim),
    writing('patch', ref('PersistentVolume', twin)),
    writing('delete', ref('PersistentVolume', twin)),
  ],
  reads: (_, namespace) => [
    ...watching(['PersistentVolume']),
    ...watching(['PersistentVolumeClaim'], namespace),
  ],
  isDone: async ({ twin }, view) => !(await readTwin(twin, view)),
  atOnce: WRITES_AT_ONCE,
  async run({ volume, twin, claim, made }, context) {
    const known = await readTwin(twin, context);
    if (!known) return;
    if (!(await context.cluster.get(ref('PersistentVolume', volume))))
      return context.notice(`pv/${volume} is gone, so pv/${twin} is kept: nothing else names the disk.`);
    const target = ref('PersistentVolume', twin);
    await context.change(target, ({ spec }) => void (spec.persistentVolumeReclaimPolicy = 'Retain'), {
      known,
    });
    await deleteObject.run({ action: 'delete', object: claim, made, wait: true }, context);
    const isUnchanged = (live: Volume): boolean =>
      live.metadata.uid === known.metadata.uid &&
      policyOf(live) === 'Retain' &&
      live.spec.claimRef?.name === claim.name;
    const removed = await context.remove(target, isUnchanged);
    if (removed) await awaitGone(removed, context);
    else if (await readTwin(twin, context))
      context.notice(`pv/${twin} is kept, since someone has changed it.`);
  },
});
