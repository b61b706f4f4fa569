import * as z from 'zod/mini';
import type { Outstanding } from '../kube/client/until.ts';
import { kindName, kubectlArgs, ref, type Ref } from '../kube/objects/kinds.ts';
import { RollbackRequired } from '../lib/errors.ts';
import { textAt, valueAt } from '../lib/json.ts';
import { type Invocation, shell } from '../lib/shell.ts';
import { volumeName } from '../storage/fields.ts';
import { isPlaceholder } from '../storage/placeholders.ts';
import { endsInTime } from './shared/backoff.ts';
import { defineStep, watching, WRITES_AT_ONCE } from './step.ts';

const awaitSnapshotSchema = z.strictObject({
  action: z.literal('await-snapshot'),
  /** Its name, or the placeholder of one that the plan takes. */
  snapshot: volumeName,
  /** A snapshot that has taken the name since the plan was made holds other data. */
  uid: z.optional(z.string()),
  /** Wait only this long, and then go on with a notice. An upload can take hours. */
  atMostSeconds: z.optional(z.number()),
});

function readyCommand(snapshot: Ref): Invocation {
  return shell`kubectl wait ${kubectlArgs(snapshot)} --for=jsonpath={.status.readyToUse}=true --timeout=24h`;
}

export const awaitSnapshot = defineStep(awaitSnapshotSchema, {
  describe: ({ snapshot, atMostSeconds }) =>
    `Wait ${atMostSeconds ? `up to ${atMostSeconds}s ` : ''}until volumesnapshot/${snapshot} is ready`,
  kubectl: ({ snapshot }, namespace) => [readyCommand(ref('VolumeSnapshot', snapshot, namespace))],
  writes: () => [],
  reads: (_, namespace) => watching(['VolumeSnapshot'], namespace),
  atOnce: WRITES_AT_ONCE,
  async run(step, context) {
    const snapshot = ref(
      'VolumeSnapshot',
      (isPlaceholder(step.snapshot) && context.names.of(step.snapshot)) || step.snapshot,
      context.namespace,
    );
    const snapshots = context.cluster.informer('VolumeSnapshot', context.namespace);
    const outstanding = (): Outstanding | undefined => {
      const { metadata, status } = snapshots.find(snapshot.name) ?? {};
      if (step.uid && metadata && metadata.uid !== step.uid)
        throw new RollbackRequired(`${kindName(snapshot)} has been replaced since the plan was made.`);
      if (valueAt(status, ['readyToUse']) === true) return undefined;
      const error = textAt(status, ['error', 'message']);
      return {
        what: `${kindName(snapshot)} is not yet ready${error ? `: ${error}` : ''}`,
        next: [readyCommand(snapshot)],
      };
    };
    const wait = { informers: [snapshots], outstanding };
    if (step.atMostSeconds === undefined) return context.until(wait);
    if (
      await endsInTime(
        context.until({ ...wait, timeoutMs: Math.min(context.timeoutMs, 1000 * step.atMostSeconds) }),
      )
    )
      return;
    context.notice(
      `${outstanding()?.what}. The snapshot has been taken, but cannot be restored until it is ready.`,
      [readyCommand(snapshot)],
    );
  },
});
