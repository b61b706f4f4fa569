import * as z from 'zod/mini';
import { workloadTarget } from '../bookkeeping/fields.ts';
import { summarize } from '../kube/client/release-watch.ts';
import { kindName, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { RollbackRequired } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import { releaseReads } from './await-release.ts';
import { assertUndisturbed, copyFields, podsSeenOn, recordVerified, verifiedAfter } from './confirm-copy.ts';
import { boundClaim } from './shared/bound-claim.ts';
import { COPY_CONTAINER, PASSES, type CopyPass } from './shared/copy-protocol.ts';
import { removeCopyPod, runCopyPod } from './shared/run-copy-pod.ts';
import { watching, writing, type ReadContext, type StepContext, type StepDefinition } from './step.ts';

/** More would share the same node's network and disks, and finish no sooner. */
const COPIES_AT_ONCE = 4;

export const copySchema = z.strictObject({
  action: z.literal('copy'),
  pass: z.enum(PASSES),
  manifest: z.string(),
  ...copyFields,
  /** Once all of these have stopped, a first pass would only lengthen the downtime. */
  whileRunning: z.optional(z.array(workloadTarget)),
});
type Copy = z.infer<typeof copySchema>;

const hasSource = async ({ from, disk }: Copy, view: ReadContext): Promise<boolean> =>
  (await boundClaim(from, disk.volume, view)) !== undefined;
const hasTarget = async ({ to, volume }: Copy, view: ReadContext): Promise<boolean> =>
  (await boundClaim(to, volume, view)) !== undefined;

async function isNeedless(step: Copy, view: ReadContext): Promise<boolean> {
  // The new volume's name is recorded only after its trial, and from then on it may hold a first pass.
  if (step.pass === 'trial') return hasTarget(step, view);
  if (step.pass === 'first') {
    const workloads = await Promise.all(
      (step.whileRunning ?? []).map((workload) => view.cluster.get(workload)),
    );
    return !workloads.some(isRunning);
  }
  // While the old claim can be mounted, someone may have written to it since any earlier copy.
  return !(await hasSource(step, view)) && (await verifiedAfter(step, view)) !== undefined;
}

/** A pod mounts by name, and a name may have come to mean another disk. */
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
      `Someone has started a pod on ${kindName(step.from)}: ${summarize(holds).what}.`,
    );
  await context.until(release.released([step.disk], ({ by }) => by === 'vanished pod'));
  const earlier = podsSeenOn(step, context).map(({ uid }) => uid);
  const guard = (): void => assertUndisturbed(step, context, earlier);
  await runCopyPod({ ...step, what: `The copy of ${kindName(step.from)}`, guard }, context);
  await recordVerified(step, context, earlier);
}

const DESCRIPTIONS: Record<CopyPass, (step: Copy) => string> = {
  trial: ({ to }) => `See that ${kindName(to)} is empty and keeps owners`,
  first: ({ from }) => `Copy ${kindName(from)} while it is in use`,
  final: ({ from }) => `Complete and verify the copy of ${kindName(from)}`,
};

export const copy: StepDefinition<Copy> = {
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
  isDone: isNeedless,
  atOnce: COPIES_AT_ONCE,
  async run(step, context) {
    const [needless] = await Promise.all([isNeedless(step, context), removeCopyPod(step.pod, context)]);
    if (needless) return;
    if (step.pass === 'trial')
      return runCopyPod({ ...step, what: `The trial of ${kindName(step.to)}` }, context);
    await assertSameDisks(step, context);
    if (step.pass === 'final') return finalPass(step, context);
    await runCopyPod({ ...step, what: `The first copy of ${kindName(step.from)}` }, context);
  },
};
