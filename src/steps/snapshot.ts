import * as z from 'zod/mini';
import { claimTarget, name } from '../bookkeeping/fields.ts';
import { placeholder } from '../bookkeeping/placeholders.ts';
import { kindName, kubectlArgs, ref, type Ref } from '../kube/objects/kinds.ts';
import { suffixed } from '../kube/objects/names.ts';
import { Failure } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import { textAt, valueAt } from '../plumbing/json.ts';
import { ensureExists } from './create.ts';
import { boundClaim } from './shared/bound-claim.ts';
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
  const snapshots = context.cluster.informer('VolumeSnapshot', snapshot.namespace);
  await context.until({
    lists: [snapshots],
    outstanding: () => {
      const status = snapshots.find(snapshot.name)?.status;
      const isCut = textAt(status, ['creationTime']) !== undefined;
      if (valueAt(status, ['readyToUse']) === true || (isCut && !step.untilReady)) return undefined;
      // The controller tries again after an error, so one is not yet a failure.
      const error = textAt(status, ['error', 'message']);
      return {
        what: `${kindName(snapshot)} is not yet ${isCut ? 'ready' : 'cut'}${error ? `: ${error}` : ''}`,
        next: [shell`kubectl describe ${kubectlArgs(snapshot)}`],
      };
    },
  });
}

/** The application may have run between two runs, so each run takes a snapshot of its own. None is ever deleted. */
export const snapshot: StepDefinition<TakeSnapshot> = {
  describe: ({ claim, untilReady }) =>
    `Take a snapshot of ${kindName(claim)} and wait until it is ${untilReady ? 'ready' : 'cut'}`,
  kubectl: ({ claim, number, manifest, untilReady }) => {
    const taken = ref('VolumeSnapshot', placeholder('SNAPSHOT', number), claim.namespace);
    const condition = untilReady ? '{.status.readyToUse}=true' : '{.status.creationTime}';
    return [
      shell`kubectl create -f ${`${manifest}.yaml`}`,
      shell`kubectl wait ${kubectlArgs(taken)} ${`--for=jsonpath=${condition}`}`,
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
      throw new Failure(`${kindName(step.claim)} is no longer bound to pv/${step.volume}.`);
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
