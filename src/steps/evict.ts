import * as z from 'zod/mini';
import { disk, podTarget, statefulSetTarget } from '../storage/fields.ts';
import { RESUME_TO_REPLAN } from '../storage/fingerprint.ts';
import { assertIsTarget, stampOf } from '../storage/stamp.ts';
import { ApiError } from '../kube/client/api-error.ts';
import { gaveUp } from '../kube/client/until.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { HOLD_FINALIZER, isHeld, isUp } from '../kube/objects/pods.ts';
import type { KubeObject, Pod, StatefulSet } from '../kube/objects/types.ts';
import { replicaPods } from '../kube/objects/volumes.ts';
import { isRollingOut } from '../kube/objects/workloads.ts';
import { Failure } from '../lib/errors.ts';
import { script, shell } from '../lib/shell.ts';
import { releaseReads } from './await-release.ts';
import { backoffDelays, endsInTime } from './shared/backoff.ts';
import { defineStep, watching, writing, type ReadContext, type StepContext } from './step.ts';

const evictSchema = z.strictObject({
  action: z.literal('evict'),
  workload: statefulSetTarget,
  pod: podTarget,
  /** The disks on which the pod must be seen to stop. */
  disks: z.array(disk),
});
type Evict = z.infer<typeof evictSchema>;

const releasePodSchema = z.strictObject({
  action: z.literal('release-pod'),
  pod: podTarget,
  /** The StatefulSet that must not exist, since it would start the next pod before its claims are ready. */
  without: z.optional(statefulSetTarget),
});

/** A timer may fire a little early, and the wait must not end before the window has. */
const PAST_WINDOW_MS = 100;

function setHold({ metadata }: KubeObject, isWanted: boolean): void {
  const others = metadata.finalizers?.filter((finalizer) => finalizer !== HOLD_FINALIZER) ?? [];
  // A pod that is being deleted accepts no new finalizer.
  if (isWanted && !isHeld({ metadata }) && !metadata.deletionTimestamp)
    metadata.finalizers = [...others, HOLD_FINALIZER];
  if (!isWanted && isHeld({ metadata })) metadata.finalizers = others;
}

/** Why the StatefulSet cannot spare one of its pods just now, if it cannot. */
function whyNotSpared(statefulSet: StatefulSet, find: (name: string) => Pod | undefined): string | undefined {
  const { metadata, spec, status } = statefulSet;
  const down = replicaPods(statefulSet).find((name) => !isUp(find(name)));
  if (down) return `pod/${down} is not Ready`;
  if (status?.observedGeneration !== metadata.generation || isRollingOut(statefulSet))
    return `${kindName(statefulSet)} is in a rollout`;
  const isWarmingUp = spec.minReadySeconds && (status?.availableReplicas ?? 0) < (spec.replicas ?? 1);
  return isWarmingUp
    ? `a pod of ${kindName(statefulSet)} has not been Ready for its minReadySeconds`
    : undefined;
}

/**
 * Waits until the StatefulSet can spare the pod. A pod that is already down need not wait, since evicting it costs no
 * availability. The wait does not outlast the window.
 */
async function awaitTurn({ workload, pod }: Evict, context: StepContext): Promise<void> {
  const pods = context.cluster.informer('Pod', context.namespace);
  const sets = context.cluster.informer('StatefulSet', context.namespace);
  const windowLeftMs = Math.max(0, (context.window.end ?? Infinity) - Date.now());
  await context.until({
    informers: [pods, sets],
    timeoutMs: Math.min(context.timeoutMs, windowLeftMs + PAST_WINDOW_MS),
    outstanding: () => {
      if (!isUp(pods.find(pod.name))) return undefined;
      context.window.assertOpen();
      const statefulSet = sets.find(workload.name);
      const what = statefulSet
        ? whyNotSpared(statefulSet, (name) => pods.find(name))
        : `${kindName(workload)} does not exist`;
      return what && { what, next: [shell`kubectl rollout status ${kubectlArgs(workload)}`] };
    },
  });
}

/** Whether the pod is down, and nothing will start another. */
async function staysDown({ workload, pod }: Evict, { cluster, stamp }: ReadContext): Promise<boolean> {
  const live = await cluster.get(pod);
  if (live) return live.metadata.deletionTimestamp ? isHeld(live) : stampOf(live, stamp)?.made !== undefined;
  const statefulSet = await cluster.get(workload);
  return (
    !statefulSet ||
    statefulSet.metadata.deletionTimestamp !== undefined ||
    !replicaPods(statefulSet).includes(pod.name)
  );
}

/** Takes our finalizer off a pod that has not been evicted. */
async function leaveRunning({ pod }: Evict, context: StepContext): Promise<void> {
  await context.change(pod, (draft) => setHold(draft, draft.metadata.deletionTimestamp !== undefined));
}

/**
 * A budget that is already broken forbids evicting even a pod that is not Ready, and that is just when such a replica
 * needs a restore. Deleting it takes nothing from the budget. Resolves to whether the pod now stays down.
 */
async function removeIfDown(step: Evict, context: StepContext): Promise<boolean> {
  const isDown = (live: Pod): boolean => !isUp(live) && !live.metadata.deletionTimestamp;
  const live = await context.cluster.get(step.pod);
  if (!live || !isDown(live)) return false;
  await context.change(step.pod, (draft) => setHold(draft, isDown(draft) || isHeld(draft)));
  await context.remove(step.pod, (latest) => isDown(latest) && isHeld(latest));
  return staysDown(step, context);
}

/** Resolves to why the pod was not evicted, if it was not. */
async function tryEviction(step: Evict, context: StepContext): Promise<string | undefined> {
  const { pod } = step;
  const beforeSend = (live: Pod): void => {
    if (isUp(live)) context.window.assertOpen();
  };
  try {
    if (await removeIfDown(step, context)) return undefined;
    // Try a dry run before adding the finalizer. If a refused eviction left the finalizer on the pod, the pod could not
    // be replaced after a crash of its node.
    await context.evict(pod, ({ metadata }) => !metadata.deletionTimestamp, { dryRun: true });
    await context.change(pod, (draft) => setHold(draft, true));
    await context.evict(pod, (live) => isHeld(live) && !live.metadata.deletionTimestamp, { beforeSend });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    await leaveRunning(step, context);
    if (error.status !== 429) throw error;
    return `${kindName(pod)} may not be evicted: ${error.message.replace(/\.$/, '')}`;
  }
  return (await staysDown(step, context)) ? undefined : `${kindName(pod)} is being replaced`;
}

/** Takes one replica down through the eviction API, which obeys PodDisruptionBudgets, and keeps it down. */
export const evict = defineStep(evictSchema, {
  describe: ({ pod }) => `Evict ${kindName(pod)} once all replicas are Ready, and hold its name`,
  kubectl: ({ pod }) => {
    const { name, namespace = '' } = pod;
    const eviction = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
    return [
      shell`kubectl patch ${kubectlArgs(pod)} -p ${JSON.stringify({ metadata: { finalizers: [HOLD_FINALIZER] } })}`,
      shell`kubectl create --raw ${`/api/v1/namespaces/${namespace}/pods/${name}/eviction`} -f - ${script`<<<${eviction}`}`,
    ];
  },
  writes: ({ pod }) => [
    writing('patch', pod),
    writing('delete', pod),
    { ...writing('create', pod), subresource: 'eviction' },
  ],
  reads: (_, namespace) => [...watching(['StatefulSet'], namespace), ...releaseReads(namespace)],
  disks: ({ disks }) => disks,
  isDone: staysDown,
  preview: (_, draft) => setHold(draft, true),
  scales: true,
  makesWorkFor: ['release-pod'],
  hasBegunOutage: staysDown,
  postpone: leaveRunning,
  async run(step, context) {
    const statefulSet = await context.cluster.get(step.workload);
    if (statefulSet) assertIsTarget(statefulSet, step.workload, context.stamp);
    let what = '';
    for (const timeoutMs of backoffDelays(context.timeoutMs)) {
      if (await staysDown(step, context)) return;
      await awaitTurn(step, context);
      const refusal = await tryEviction(step, context);
      if (!refusal) return;
      what = refusal;
      await endsInTime(context.until({ informers: [], outstanding: () => refusal, timeoutMs }));
    }
    throw gaveUp(context.timeoutMs, { what, next: [shell`kubectl get pdb -n ${context.namespace}`] });
  },
});

export const releasePod = defineStep(releasePodSchema, {
  describe: ({ pod }) => `Let go of ${kindName(pod)}`,
  kubectl: ({ pod }) => [
    shell`kubectl patch ${kubectlArgs(pod)} -p ${JSON.stringify({ metadata: { '$deleteFromPrimitiveList/finalizers': [HOLD_FINALIZER] } })}`,
  ],
  writes: ({ pod }) => [writing('patch', pod)],
  reads: () => [],
  async isDone({ pod }, { cluster }) {
    const live = await cluster.get(pod);
    return !live || !isHeld(live);
  },
  async run({ pod, without }, context) {
    if (without && (await context.cluster.get(without)))
      throw new Failure(`Someone has created ${kindName(without)} again.`, [RESUME_TO_REPLAN]);
    await context.change(pod, (draft) => setHold(draft, false));
  },
});
