import * as z from 'zod/mini';
import { workloadTarget } from '../bookkeeping/fields.ts';
import { summarizeHolds } from '../kube/client/release-watch.ts';
import { kindName, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { RollbackRequired } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import { releaseReads } from './await-release.ts';
import { assertNoNewPod, copyFields, podsSeenOn, recordVerified, verifiedAfter } from './confirm-copy.ts';
import { isBound } from './shared/claims.ts';
import { COPY_CONTAINER, PASSES, type CopyPass } from './shared/copy-protocol.ts';
import { removeCopyPod, runCopyPod } from './shared/run-copy-pod.ts';
import { defineStep, watching, writing, type ReadContext, type StepContext } from './step.ts';

/** More copies would compete for the same node's network and disks, and finish no sooner. */
const COPIES_AT_ONCE = 4;

const copySchema = z.strictObject({
  action: z.literal('copy'),
  pass: z.enum(PASSES),
  manifest: z.string(),
  ...copyFields,
  /** The first pass is skipped once all these workloads have stopped: it would only add downtime. */
  whileRunning: z.optional(z.array(workloadTarget)),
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
  // While the old claim can be mounted, someone may have written to it since any earlier copy.
  return !(await hasSource(step, view)) && (await verifiedAfter(step, view)) !== undefined;
}

/** A pod mounts a claim by name, and the name may since have been bound to another volume. */
async function assertSameDisks(step: Copy, context: StepContext): Promise<void> {
  const [source, target] = await Promise.all([hasSource(step, context), hasTarget(step, context)]);
  if (source && target) return;
  const [claim, volume] = source ? [step.to, step.volume] : [step.from, step.disk.volume];
  throw new RollbackRequired(`${kindName(claim)} is no longer bound to pv/${volume}, so nothing was copied.`);
}

async function finalPass(step: Copy, context: StepContext): Promise<void> {
  const { cluster, namespace, release } = context;
  const [pods] = await Promise.all([
    cluster.list('Pod', { namespace }),
    recordVerified(step, context, undefined),
  ]);
  const holds = release.podHolds([step.disk], pods);
  if (holds.length > 0)
    throw new RollbackRequired(
      `Someone has started a pod on ${kindName(step.from)}: ${summarizeHolds(holds).what}.`,
    );
  await context.until(release.released([step.disk], ({ by }) => by === 'vanished pod'));
  const earlier = podsSeenOn(step, context).map(({ uid }) => uid);
  const guard = (): void => assertNoNewPod(step, context, earlier);
  await runCopyPod({ ...step, what: `The copy of ${kindName(step.from)}`, guard }, context);
  await recordVerified(step, context, earlier);
}

const DESCRIPTIONS: Record<CopyPass, (step: Copy) => string> = {
  trial: ({ to }) => `Check that ${kindName(to)} is empty and keeps file owners`,
  first: ({ from }) => `Copy ${kindName(from)} while it is in use`,
  final: ({ from }) => `Complete and verify the copy of ${kindName(from)}`,
};

export const copy = defineStep(copySchema, {
  describe: (step) => DESCRIPTIONS[step.pass](step),
  kubectl: ({ pod, manifest }) => [
    shell`kubectl create -f ${`${manifest}.yaml`}`,
    shell`kubectl logs ${kubectlArgs(pod)} -c ${COPY_CONTAINER} -f`,
    shell`kubectl wait ${kubectlArgs(pod)} '--for=jsonpath={.status.phase}=Succeeded'`,
    shell`kubectl delete ${kubectlArgs(pod)}`,
  ],
  writes: ({ pass, pod, volume }) => [
    writing('create', pod),
    writing('delete', pod),
    ...(pass === 'final' ? [writing('patch', ref('PersistentVolume', volume))] : []),
  ],
  reads: (_, namespace) => [...releaseReads(namespace), ...watching(['ResourceQuota'], namespace)],
  disks: ({ disk }) => [disk],
  isDone: canSkip,
  atOnce: COPIES_AT_ONCE,
  async run(step, context) {
    const [skip] = await Promise.all([canSkip(step, context), removeCopyPod(step.pod, context)]);
    if (skip) return;
    if (step.pass === 'trial')
      return runCopyPod({ ...step, what: `The trial of ${kindName(step.to)}` }, context);
    await assertSameDisks(step, context);
    if (step.pass === 'final') return finalPass(step, context);
    await runCopyPod({ ...step, what: `The first copy of ${kindName(step.from)}` }, context);
  },
});
