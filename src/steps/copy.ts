import * as z from 'zod/mini';
import { kindName, kubectlArgs, ref, type Ref } from '../kube/objects/kinds.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { RollbackRequired } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { workloadTarget } from '../storage/fields.ts';
import { stampOf } from '../storage/stamp.ts';
import { releaseReads } from './await-release.ts';
import { copyFields, isConfirmed, readVerified, recordVerified, watchOldVolume } from './confirm-copy.ts';
import { firstPass } from './copying/first-pass.ts';
import { stateOf } from './copying/pod-watch.ts';
import { COPY_CONTAINER, PASSES, resultOf, type CopyPass, type CopyResult } from './copying/protocol.ts';
import { removeCopyPods, runCopyPods, secretOf, noteResult } from './copying/run-pods.ts';
import { creationOf } from './create.ts';
import { isBound } from './shared/claims.ts';
import { defineStep, watching, writing, type ReadContext, type StepContext } from './step.ts';

/** More copies would compete for the same node's network and disks, and finish no sooner. */
export const COPIES_AT_ONCE = 4;

const copySchema = z.strictObject({
  action: z.literal('copy'),
  pass: z.enum(PASSES),
  manifest: z.string(),
  ...copyFields,
  /** The first pass is skipped once all these workloads have stopped: it would only add downtime. */
  whileRunning: z.optional(z.array(workloadTarget)),
  followsApplication: z.optional(z.boolean()),
});
type Copy = z.infer<typeof copySchema>;

const hasSource = ({ from, disk }: Copy, view: ReadContext) => isBound(from, disk.volume, view);
const hasTarget = ({ to, volume }: Copy, view: ReadContext) => isBound(to, volume, view);

async function canSkip(step: Copy, view: ReadContext): Promise<boolean> {
  // The new volume's name is recorded only after the trial pass. After that the volume may hold copied data.
  if (step.pass === 'trial') return hasTarget(step, view);
  if (step.pass === 'first') {
    const { whileRunning = [] } = step;
    const workloads = await Promise.all(whileRunning.map((workload) => view.cluster.get(workload)));
    return !workloads.some(isRunning);
  }
  // Until a run has confirmed its copy, someone may have written to the old claim since.
  return isConfirmed(step, view);
}

/** A pod mounts a claim by name, and the name may since have been bound to another volume. */
async function assertSameDisks(step: Copy, context: StepContext): Promise<void> {
  const [source, target] = await Promise.all([hasSource(step, context), hasTarget(step, context)]);
  if (source && target) return;
  const [claim, volume] = source ? [step.to, step.volume] : [step.from, step.disk.volume];
  throw new RollbackRequired(`${kindName(claim)} is no longer bound to pv/${volume}, so nothing was copied.`);
}

/** The result of a final pass that ended while no run was watching. */
async function resultLeftOver(
  { pod }: Copy,
  { cluster, stamp }: ReadContext,
): Promise<CopyResult | undefined> {
  const live = await cluster.get(pod);
  const ending = live && stampOf(live, stamp)?.made ? stateOf(live)?.terminated : undefined;
  return ending?.exitCode === 0 ? resultOf(ending.message) : undefined;
}

async function finalPass(step: Copy, context: StepContext): Promise<void> {
  const [leftOver, recorded] = await Promise.all([
    resultLeftOver(step, context),
    readVerified(step, context),
  ]);
  const lastResult = leftOver ?? recorded.result;
  await Promise.all([recordVerified(step, context, { result: lastResult }), removeCopyPods(step, context)]);
  const [{ guard, evidence }] = await Promise.all([
    watchOldVolume(step, context),
    assertSameDisks(step, context),
  ]);
  const what = `The copy of ${kindName(step.from)}`;
  const message = await runCopyPods(step, { what, guard, earlier: lastResult?.digest }, context);
  const result = noteResult(kindName(step.from), message, context);
  await recordVerified(step, context, { ...evidence, result });
  await removeCopyPods(step, context);
}

const DESCRIPTIONS: Record<CopyPass, (step: Copy) => string> = {
  trial: ({ to, sender }) =>
    `Check that ${kindName(to)} is empty and keeps file owners${sender ? ', and try the network' : ''}`,
  first: ({ from, sender }) =>
    `Copy and verify ${kindName(from)} while it is in use${sender ? ', over the network' : ''}`,
  final: ({ from }) => `Complete and verify the copy of ${kindName(from)}`,
};

function objectsOf({ pod, sender }: Copy): Ref[] {
  return sender ? [secretOf(sender.pod), sender.pod, pod] : [pod];
}

export const copy = defineStep(copySchema, {
  describe: (step) => DESCRIPTIONS[step.pass](step),
  kubectl: (step) => [
    ...objectsOf(step).map(creationOf),
    shell`kubectl logs ${kubectlArgs(step.pod)} -c ${COPY_CONTAINER} -f`,
    shell`kubectl wait ${kubectlArgs(step.pod)} --for=jsonpath={.status.phase}=Succeeded`,
    ...objectsOf(step).map((object) => shell`kubectl delete ${kubectlArgs(object)}`),
  ],
  writes: (step) => [
    ...objectsOf(step).map((object) => writing('create', object)),
    ...(step.pass === 'final' ? [writing('patch', ref('PersistentVolume', step.volume))] : []),
    ...objectsOf(step)
      .toReversed()
      .map((object) => writing('delete', object)),
  ],
  reads: (_, namespace) => [...releaseReads(namespace), ...watching(['ResourceQuota'], namespace)],
  disks: ({ disk }) => [disk],
  isDone: canSkip,
  estimateMs: ({ pass, from }, { estimates }) =>
    pass === 'final' ? (estimates[from.name]?.ms ?? Infinity) : undefined,
  atOnce: COPIES_AT_ONCE,
  async run(step, context) {
    if (await canSkip(step, context)) return removeCopyPods(step, context);
    if (step.pass === 'final') return finalPass(step, context);
    await removeCopyPods(step, context);
    if (step.pass === 'first') return assertSameDisks(step, context).then(() => firstPass(step, context));
    await runCopyPods(step, { what: `The trial of ${kindName(step.to)}` }, context);
    await removeCopyPods(step, context);
  },
});
