import * as z from 'zod/mini';
import { type Ref, ref, kindName } from '../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import { setAt } from '../lib/json.ts';
import { stampOf } from '../storage/stamp.ts';
import { COPIES_AT_ONCE } from './copy.ts';
import { ensureExists } from './create.ts';
import {
  restoringFields,
  restoringCommands,
  restoringReads,
  restoreInto,
  mountRestored,
  awaitUsable,
} from './shared/restoring.ts';
import { type ReadContext, defineStep, writing, type StepContext } from './step.ts';

/** On a snapshot whose restore has been tried: how many milliseconds it took to restore it and to mount the result. */
const TRIED = `${OUR_PREFIX}restored-in-ms`;

const trySnapshotSchema = z.strictObject({
  action: z.literal('try-snapshot'),
  ...restoringFields,
  /** No other snapshot follows: this one is what `copy` reads. */
  isOnly: z.optional(z.boolean()),
});
type TrySnapshot = z.infer<typeof trySnapshotSchema>;

/** The snapshot has the name of the claim that is made from it. */
function snapshotOf({ to }: TrySnapshot): Ref<'VolumeSnapshot'> {
  return ref('VolumeSnapshot', to.name, to.namespace);
}

/** How long the trial took to restore this snapshot and to mount the result. Undefined until it has passed. */
async function timeToRestore(snapshot: Ref, { cluster, stamp }: ReadContext): Promise<number | undefined> {
  const live = await cluster.get(snapshot);
  const ms = live && stampOf(live, stamp)?.made ? Number(live.metadata.annotations?.[TRIED]) : NaN;
  return Number.isNaN(ms) ? undefined : ms;
}

async function hasPassed(step: TrySnapshot, view: ReadContext): Promise<boolean> {
  return (await timeToRestore(snapshotOf(step), view)) !== undefined;
}

/** Resolves to how long the restore and the mount took. */
async function runTrial(step: TrySnapshot, context: StepContext): Promise<number> {
  const snapshot = snapshotOf(step);
  await ensureExists({ action: 'create', object: snapshot, manifest: step.snapshotManifest }, context);
  await awaitUsable(snapshot, context);
  const began = Date.now();
  await restoreInto(step, snapshot, context);
  await mountRestored(step, context);
  const ms = Date.now() - began;
  await context.change(snapshot, (draft) => setAt(draft, ['metadata', 'annotations', TRIED], String(ms)));
  return ms;
}

/**
 * Shows, while the application runs, that the driver can restore the claim where it is to go. The snapshot stays until
 * the end, so that the one in the downtime has only the changes to store.
 */
export const trySnapshot = defineStep(trySnapshotSchema, {
  describe: ({ from, to, isOnly }) =>
    `Take a ${isOnly ? '' : 'first '}snapshot of ${kindName(from)}, restore it as ${kindName(to)}, and mount that`,
  kubectl: (step, namespace) => restoringCommands(step, snapshotOf(step), namespace),
  writes: (step) => [
    ...[snapshotOf(step), step.to, step.pod].map((object) => writing('create', object)),
    writing('delete', step.pod),
    writing('patch', snapshotOf(step)),
  ],
  reads: (_, namespace) => restoringReads(namespace),
  isDone: hasPassed,
  atOnce: COPIES_AT_ONCE,
  async run(step, context) {
    const ms = (await timeToRestore(snapshotOf(step), context)) ?? (await runTrial(step, context));
    // The final pass takes at least this long. Nothing tells how long its snapshot will take.
    if (!step.isOnly) context.estimates[step.from.name] = { ms, bytes: 0, files: 0 };
  },
});
