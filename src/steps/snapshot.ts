import * as z from 'zod/mini';
import { Failure } from '../model/errors.ts';
import { textAt, valueAt } from '../model/json.ts';
import { address, ref, spell, type Ref } from '../model/kinds.ts';
import { suffixed } from '../model/names.ts';
import { placeholder } from '../model/placeholders.ts';
import { shell } from '../model/shell.ts';
import { boundClaim } from './bound-claim.ts';
import { ensureExists } from './create.ts';
import { claimTarget, name } from '../model/fields.ts';
import { watching, writing, type StepContext, type StepDefinition } from './step.ts';

export const snapshotSchema = z.strictObject({
  action: z.literal('snapshot'),
  claim: claimTarget,
  volume: name,
  /** Of its placeholder. */
  number: z.number(),
  manifest: z.string(),
  /** Wait until it is ready rather than only cut, since until then its claim cannot be deleted. */
  untilReady: z.optional(z.boolean()),
});
type TakeSnapshot = z.infer<typeof snapshotSchema>;

async function awaitCut(
  snapshot: Ref<'VolumeSnapshot'>,
  step: TakeSnapshot,
  context: StepContext,
): Promise<void> {
  const snapshots = context.cluster.live('VolumeSnapshot', snapshot.namespace);
  await context.until({
    lists: [snapshots],
    outstanding: () => {
      const status = snapshots.find(snapshot.name)?.status;
      const isCut = textAt(status, ['creationTime']) !== undefined;
      if (valueAt(status, ['readyToUse']) === true || (isCut && !step.untilReady)) return undefined;
      // The controller tries again after an error, so one is not yet a failure.
      const error = textAt(status, ['error', 'message']);
      return {
        what: `${spell(snapshot)} is not yet ${isCut ? 'ready' : 'cut'}${error ? `: ${error}` : ''}`,
        next: [shell`kubectl describe ${address(snapshot)}`],
      };
    },
  });
}

/** The application may have run between two runs, so each run takes a snapshot of its own. None is ever deleted. */
export const snapshot: StepDefinition<TakeSnapshot> = {
  describe: ({ claim, untilReady }) =>
    `Take a snapshot of ${spell(claim)} and wait until it is ${untilReady ? 'ready' : 'cut'}`,
  kubectl: ({ claim, number, manifest, untilReady }) => {
    const taken = ref('VolumeSnapshot', placeholder('SNAPSHOT', number), claim.namespace);
    const condition = untilReady ? '{.status.readyToUse}=true' : '{.status.creationTime}';
    return [
      shell`kubectl create -f ${`${manifest}.yaml`}`,
      shell`kubectl wait ${address(taken)} ${`--for=jsonpath=${condition}`}`,
    ];
  },
  writes: ({ claim, number }) => [
    writing('create', ref('VolumeSnapshot', placeholder('SNAPSHOT', number), claim.namespace)),
  ],
  reads: ({ claim }) => watching(['VolumeSnapshot'], claim.namespace),
  async run(step, context) {
    const key = placeholder('SNAPSHOT', step.number);
    if (!(await boundClaim(step.claim, step.volume, context))) {
      // An earlier run has taken the volume from this claim, which it did only after its snapshot.
      if (context.names.of(key)) return;
      throw new Failure(`${spell(step.claim)} is no longer bound to pv/${step.volume}.`);
    }
    const { id, epoch } = context.stamp;

    const object = ref(
      'VolumeSnapshot',
      suffixed(step.claim.name, `${id.slice(0, 8)}-${epoch}`),
      step.claim.namespace,
    );
    await context.names.set(key, object.name);
    await ensureExists({ action: 'create', object, manifest: step.manifest }, context);
    await awaitCut(object, step, context);
  },
};
