import * as z from 'zod/mini';
import { claimTarget, name } from '../storage/fields.ts';
import { placeholder } from '../storage/placeholders.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { kindName, kubectlArgs, ref, refOf, type Ref } from '../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import { suffixed } from '../kube/objects/names.ts';
import { usesClaim } from '../kube/objects/workloads.ts';
import { Failure } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { setAt, textAt, valueAt } from '../lib/json.ts';
import { creationOf, ensureExists } from './create.ts';
import { deleteObject } from './delete.ts';
import { rebind } from './rebind.ts';
import { isBound } from './shared/claims.ts';
import { defineStep, watching, WRITES_AT_ONCE, writing, type StepContext } from './step.ts';

/** An annotation on a snapshot: the result of `controllersOf` when the snapshot was taken. */
const CONTROLLERS = `${OUR_PREFIX}controllers`;

const snapshotSchema = z.strictObject({
  action: z.literal('snapshot'),
  claim: claimTarget,
  volume: name,
  /** The number in the snapshot's placeholder. */
  number: z.number(),
  manifest: z.string(),
  /**
   * Wait for `readyToUse`, and not only for `creationTime`. Needed for a driver that may set `creationTime` too early,
   * and for plans of format 1, which delete the claim next.
   */
  untilReady: z.optional(z.boolean()),
  /**
   * A temporary claim to bind the volume to, if `claim` no longer has it. Kubernetes can take a snapshot only of a
   * claim.
   */
  through: z.optional(z.strictObject({ claim: claimTarget, manifest: z.string() })),
});
type TakeSnapshot = z.infer<typeof snapshotSchema>;

function plannedSnapshot({ claim, number }: TakeSnapshot): Ref<'VolumeSnapshot'> {
  return ref('VolumeSnapshot', placeholder('SNAPSHOT', number), claim.namespace);
}

async function awaitCut(snapshot: Ref, step: TakeSnapshot, context: StepContext): Promise<void> {
  const snapshots = context.cluster.informer('VolumeSnapshot', snapshot.namespace);
  await context.until({
    informers: [snapshots],
    outstanding: () => {
      const status = snapshots.find(snapshot.name)?.status;
      const isCut = textAt(status, ['creationTime']) !== undefined;
      if (valueAt(status, ['readyToUse']) === true || (isCut && !step.untilReady)) return undefined;
      // The snapshot controller retries after an error, so an error does not end the wait.
      const error = textAt(status, ['error', 'message']);
      return {
        what: `${kindName(snapshot)} is not yet ${isCut ? 'ready' : 'cut'}${error ? `: ${error}` : ''}`,
        next: [shell`kubectl describe ${kubectlArgs(snapshot)}`],
      };
    },
  });
}

/**
 * The uid and generation of each controller that could start a pod on the claim. Scaling raises the generation, so a
 * changed result means that a pod may have run. Undefined if we may not list the controllers.
 */
async function controllersOf({ claim }: TakeSnapshot, { cluster }: StepContext): Promise<string | undefined> {
  const lists = (['ReplicaSet', 'StatefulSet'] as const).map((kind) =>
    cluster.list(kind, { namespace: claim.namespace }),
  );
  return (await ignoreStatus([403], Promise.all(lists)))
    ?.flat()
    .filter((controller) => usesClaim(controller, claim.name))
    .map(({ metadata }) => `${metadata.uid}:${metadata.generation}`)
    .join();
}

/**
 * Takes the snapshot. If an earlier run took one and `controllers` is unchanged, that one is reused, since a new
 * snapshot would queue behind it.
 */
async function take(
  step: TakeSnapshot,
  controllers: string | undefined,
  context: StepContext,
): Promise<void> {
  const { namespace } = step.claim;
  const key = placeholder('SNAPSHOT', step.number);
  const earlierName = context.names.of(key);
  const earlier = earlierName
    ? await context.cluster.get(ref('VolumeSnapshot', earlierName, namespace))
    : undefined;
  if (
    earlier &&
    !earlier.metadata.deletionTimestamp &&
    controllers !== undefined &&
    earlier.metadata.annotations?.[CONTROLLERS] === controllers
  )
    return awaitCut(refOf(earlier), step, context);
  await awaitCut(await createSnapshot(step, controllers, context), step, context);
}

/** Creates this run's snapshot, and records its name. No earlier run can have made one of that name. */
export async function createSnapshot(
  step: Pick<TakeSnapshot, 'claim' | 'number' | 'manifest'>,
  controllers: string | undefined,
  context: StepContext,
): Promise<Ref<'VolumeSnapshot'>> {
  const { id, epoch } = context.stamp;
  const { namespace } = step.claim;
  const object = ref('VolumeSnapshot', suffixed(step.claim.name, `${id.slice(0, 8)}-${epoch}`), namespace);
  await context.names.set(placeholder('SNAPSHOT', step.number), object.name);
  const manifest = structuredClone(context.manifests.all[step.manifest]);
  if (manifest)
    setAt(
      (context.manifests.all[step.manifest] = manifest),
      ['metadata', 'annotations', CONTROLLERS],
      controllers,
    );
  await ensureExists({ action: 'create', object, manifest: step.manifest }, context);
  return object;
}

async function takeThrough(
  step: TakeSnapshot,
  { claim, manifest }: NonNullable<TakeSnapshot['through']>,
  context: StepContext,
): Promise<void> {
  const { volume } = step;
  // A claim that an earlier run deleted stays until its snapshot is ready.
  const isDeleted = (await context.cluster.get(claim))?.metadata.deletionTimestamp;
  if (!isDeleted) {
    await ensureExists({ action: 'create', object: claim, manifest, replaces: true }, context);
    await rebind.run({ action: 'rebind', volume, from: step.claim, to: claim }, context);
  }
  await take(step, 'none', context);
  await deleteObject.run({ action: 'delete', object: claim, made: manifest }, context);
  await context.change(ref('PersistentVolume', volume), ({ spec: { claimRef } }) => {
    if (claimRef?.name === claim.name)
      Object.assign(claimRef, { name: step.claim.name, uid: step.claim.uid });
  });
}

/** The snapshot is the user's, and is never deleted. */
export const snapshot = defineStep(snapshotSchema, {
  describe: ({ claim, volume, untilReady, through }) =>
    `Take a snapshot of ${through ? `pv/${volume}, through ${kindName(through.claim)},` : kindName(claim)} and wait until it is ${untilReady ? 'ready' : 'cut'}`,
  kubectl: (step, namespace) => {
    const condition = step.untilReady ? '{.status.readyToUse}=true' : '{.status.creationTime}';
    const { volume, claim, through } = step;
    const binding =
      through && rebind.kubectl({ action: 'rebind', volume, from: claim, to: through.claim }, namespace);
    return [
      ...(through ? [creationOf(through.claim)] : []),
      ...(binding ?? []),
      creationOf(plannedSnapshot(step)),
      shell`kubectl wait ${kubectlArgs(plannedSnapshot(step))} ${`--for=jsonpath=${condition}`}`,
      ...(through ? [shell`kubectl delete ${kubectlArgs(through.claim)} --wait=false`] : []),
    ];
  },
  writes(step) {
    const taking = writing('create', plannedSnapshot(step));
    const claim = step.through?.claim;
    if (!claim) return [taking];
    const binding = [writing('patch', ref('PersistentVolume', step.volume)), writing('patch', claim)];
    return [writing('create', claim), ...binding, taking, writing('delete', claim)];
  },
  reads: ({ claim: { kind, namespace } }) => [
    ...watching(['VolumeSnapshot'], namespace),
    { verb: 'get', kind, namespace },
  ],
  atOnce: WRITES_AT_ONCE,
  async run(step, context) {
    if (step.through) return takeThrough(step, step.through, context);
    if (await isBound(step.claim, step.volume, context))
      return take(step, await controllersOf(step, context), context);
    // An earlier run may have taken its snapshot, and then moved the volume away from this claim.
    if (!context.names.of(placeholder('SNAPSHOT', step.number)))
      throw new Failure(`${kindName(step.claim)} is no longer bound to pv/${step.volume}.`);
  },
});
