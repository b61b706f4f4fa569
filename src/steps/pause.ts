import * as z from 'zod/mini';
import { anyTarget } from '../bookkeeping/fields.ts';
import { kindName, kubectlArgs, type Ref } from '../kube/objects/kinds.ts';
import { shell } from '../messages/shell.ts';
import { holdPause, isPaused, pauseField, pauseRecordOf, releasePause } from '../owners/pause.ts';
import { setAt } from '../plumbing/json.ts';
import { defineStep, writing } from './step.ts';

const pauseSchema = z.strictObject({ action: z.literal('pause'), object: anyTarget });
const unpauseSchema = z.strictObject({
  action: z.literal('unpause'),
  object: anyTarget,
  /** The value before the pause, for the kubectl equivalent. A run restores the value recorded on the object. */
  was: z.unknown(),
});

function patchCommand(object: Ref, value: unknown): string[] {
  const patch = pauseField(object)[0].reduceRight<unknown>((inner, key) => ({ [key]: inner }), value ?? null);
  return [shell`kubectl patch ${kubectlArgs(object)} --type=merge -p ${JSON.stringify(patch)}`];
}

export const pause = defineStep(pauseSchema, {
  describe: ({ object }) => `Pause ${kindName(object)}`,
  kubectl: ({ object }) => patchCommand(object, pauseField(object)[1]),
  writes: ({ object }) => [writing('patch', object)],
  reads: () => [],
  async isDone({ object }, { cluster, stamp }) {
    const live = await cluster.get(object);
    return !live || (pauseRecordOf(live)?.by.includes(stamp.journal) ?? isPaused(live));
  },
  isPrecondition: () => true,
  preview: (_, draft) => holdPause(draft, ''),
  onlyPauses: true,
  makesWorkFor: 'unpause',
  async run({ object }, context) {
    await context.change(object, (draft) => holdPause(draft, context.stamp.journal));
  },
});

export const unpause = defineStep(unpauseSchema, {
  describe: ({ object }) => `Unpause ${kindName(object)}`,
  kubectl: ({ object, was }) => patchCommand(object, was),
  writes: ({ object }) => [writing('patch', object)],
  reads: () => [],
  async isDone({ object }, { cluster, stamp }) {
    const live = await cluster.get(object);
    return !live || !pauseRecordOf(live)?.by.includes(stamp.journal);
  },
  preview: ({ was }, draft) => setAt(draft, pauseField(draft)[0], was),
  onlyPauses: true,
  async run({ object }, context) {
    const live = await context.change(object, (draft) => releasePause(draft, context.stamp.journal));
    const others = live && pauseRecordOf(live)?.by.join(', ');
    if (others)
      context.notice(`${kindName(object)} stays paused until these operations are finished too: ${others}.`);
  },
});
