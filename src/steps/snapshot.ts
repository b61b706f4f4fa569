import * as z from 'zod/mini';
import { claimTarget, name } from '../bookkeeping/fields.ts';
import { placeholder } from '../bookkeeping/placeholders.ts';
import { kindName, kubectlArgs, ref, type Ref } from '../kube/objects/kinds.ts';
import { suffixed } from '../kube/objects/names.ts';
import { Failure } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import { textAt, valueAt } from '../plumbing/json.ts';
import { ensureExists } from './create.ts';
import { isBound } from './shared/claims.ts';
import { defineStep, watching, writing, type StepContext } from './step.ts';

const snapshotSchema = z.strictObject({
  action: z.literal('snapshot'),
  claim: claimTarget,
  volume: name,
  /** The number in the snapshot's placeholder. */
  number: z.number(),
  manifest: z.string(),
  /** Wait for `readyToUse`, not only `creationTime`: the source claim cannot be deleted until then. */
  untilReady: z.optional(z.boolean()),
});
type TakeSnapshot = z.infer<typeof snapshotSchema>;

function plannedSnapshot({ claim, number }: TakeSnapshot): Ref<'VolumeSnapshot'> {
  return ref('VolumeSnapshot', placeholder('SNAPSHOT', number), claim.namespace);
}

async function awaitSnapshot(snapshot: Ref, step: TakeSnapshot, context: StepContext): Promise<void> {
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

/** The application may have written between two runs, so each run takes its own snapshot. None is deleted. */
export const snapshot = defineStep(snapshotSchema, {
  describe: ({ claim, untilReady }) =>
    `Take a snapshot of ${kindName(claim)} and wait until it is ${untilReady ? 'ready' : 'cut'}`,
  kubectl: (step) => {
    const condition = step.untilReady ? '{.status.readyToUse}=true' : '{.status.creationTime}';
    return [
      shell`kubectl create -f ${`${step.manifest}.yaml`}`,
      shell`kubectl wait ${kubectlArgs(plannedSnapshot(step))} ${`--for=jsonpath=${condition}`}`,
    ];
  },
  writes: (step) => [writing('create', plannedSnapshot(step))],
  reads: ({ claim }) => watching(['VolumeSnapshot'], claim.namespace),
  async run(step, context) {
    const key = placeholder('SNAPSHOT', step.number);
    if (!(await isBound(step.claim, step.volume, context))) {
      // An earlier run took its snapshot, and then moved the volume away from this claim.
      if (context.names.of(key)) return;
      throw new Failure(`${kindName(step.claim)} is no longer bound to pv/${step.volume}.`);
    }
    const { id, epoch } = context.stamp;
    const snapshotName = suffixed(step.claim.name, `${id.slice(0, 8)}-${epoch}`);
    const object = ref('VolumeSnapshot', snapshotName, step.claim.namespace);
    await context.names.set(key, object.name);
    await ensureExists({ action: 'create', object, manifest: step.manifest }, context);
    await awaitSnapshot(object, step, context);
  },
});
