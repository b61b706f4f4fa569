import * as z from 'zod/mini';
import { disk, name, workloadTarget } from '../storage/fields.ts';
import { differenceFromPlan, PLAN_AGAIN, RESUME_TO_REPLAN } from '../storage/fingerprint.ts';
import { assertIsTarget, isTarget } from '../storage/stamp.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { isParked, PARKING_GATE } from '../kube/objects/pods.ts';
import { workloadKey } from '../kube/objects/release.ts';
import type { Workload } from '../kube/objects/types.ts';
import { isRunning, recordStopped, stoppedReplicas } from '../kube/objects/workloads.ts';
import { CannotResume, Failure } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { areAllRunning, releaseReads } from './await-release.ts';
import { awaitObserved } from './shared/observed.ts';
import { defineStep, watching, writing, type StepContext } from './step.ts';

const stopSchema = z.strictObject({
  action: z.literal('stop'),
  workload: workloadTarget,
  /** The disks on which its pods must be seen to stop. */
  disks: z.array(disk),
  /** Also add a scheduling gate to the pod template, so that scaling the workload up starts no pod. */
  park: z.optional(z.boolean()),
  /** Set if a replacement was planned from this workload. If it has been edited or scaled since, the step fails. */
  fingerprint: z.optional(z.string()),
  /**
   * The replica count at planning. If it was 0, no later step restarts the workload, so this step fails if the workload
   * is running now.
   */
  replicas: z.optional(z.number()),
  /** For a StatefulSet that is replaced: the claims of its templates that had a volume at planning. */
  claims: z.optional(z.array(name)),
  /** The count that the workload had before an earlier run stopped it. */
  owed: z.optional(z.number()),
  /** Skip the step if all these workloads are running. */
  unlessRunning: z.optional(z.array(workloadTarget)),
});
type Stop = z.infer<typeof stopSchema>;

/**
 * Fails if the workload has changed since planning. A migration cannot be resumed then, because its replacement lacks
 * the change. Any other run is planned again on resume.
 */
function assertAsPlanned(live: Workload, step: Stop, { rollingBack }: StepContext): void {
  const departure = differenceFromPlan(live, step);
  if (!departure) return;
  const message = `${kindName(live)} ${departure}.`;
  throw step.fingerprint && !rollingBack
    ? new CannotResume(message, [PLAN_AGAIN])
    : new Failure(message, [RESUME_TO_REPLAN]);
}

function scaleDown(draft: Workload, step: Stop): void {
  if (step.park) park(draft);
  else if (isRunning(draft)) recordStopped(draft, draft.spec.replicas ?? 1);
  // A repeated stop must keep the count that the first one recorded.
  else if (step.replicas !== 0) recordStopped(draft, step.owed ?? stoppedReplicas(draft) ?? 0);
  draft.spec.replicas = 0;
}

function park({ spec }: Workload): void {
  const pod = spec.template.spec;
  if (!isParked(pod)) pod.schedulingGates = [...(pod.schedulingGates ?? []), { name: PARKING_GATE }];
  // A paused Deployment would scale up its old ReplicaSet, which has no gate.
  if ('paused' in spec) delete spec.paused;
}

/** Until a ReplicaSet has observed its scale to 0, it may replace a pod that has stopped. */
async function awaitReplicaSets({ metadata }: Workload, context: StepContext): Promise<void> {
  const replicaSets = context.cluster.informer('ReplicaSet', metadata.namespace);
  await context.until({
    informers: [replicaSets],
    outstanding: () => {
      const active = replicaSets.items.find(
        ({ metadata: { ownerReferences, generation }, spec, status }) =>
          ownerReferences?.some(({ uid }) => uid === metadata.uid) &&
          !isParked(spec.template.spec) &&
          (spec.replicas !== 0 || status?.observedGeneration !== generation),
      );
      return active && `${kindName(active)} has not yet been scaled down`;
    },
  });
}

export const stop = defineStep(stopSchema, {
  describe: ({ workload, disks }) =>
    `Scale ${kindName(workload)} to 0${disks.length > 0 ? ' and watch its pods stop' : ''}`,
  kubectl: ({ workload, park }) => {
    const template = { spec: { schedulingGates: [{ name: PARKING_GATE }] } };
    const parked = { replicas: 0, paused: workload.kind === 'Deployment' ? null : undefined, template };
    return [
      park
        ? shell`kubectl patch ${kubectlArgs(workload)} -p ${JSON.stringify({ spec: parked })}`
        : shell`kubectl scale ${kubectlArgs(workload)} --replicas=0`,
    ];
  },
  writes: ({ workload }) => [writing('patch', workload)],
  reads: ({ workload: { kind } }, namespace) => [
    ...watching(kind === 'Deployment' ? [kind, 'ReplicaSet'] : [kind], namespace),
    ...releaseReads(namespace),
  ],
  disks: ({ disks }) => disks,
  async isDone({ workload, park, unlessRunning }, { cluster, stamp }) {
    if (await areAllRunning(unlessRunning, { cluster, stamp })) return true;
    const live = await cluster.get(workload);
    if (!live || !isTarget(live, workload, stamp)) return true;
    return live.spec.replicas === 0 && (!park || isParked(live.spec.template.spec));
  },
  atOnce: Infinity,
  isPrecondition: () => true,
  preview: (step, draft) => scaleDown(draft as Workload, step),
  scales: true,
  makesWorkFor: ['start'],
  async hasBegunOutage({ workload }, { cluster }) {
    const live = await cluster.get(workload);
    return live?.spec.replicas === 0 && (stoppedReplicas(live) ?? 0) > 0;
  },
  async run(step, context) {
    if (await areAllRunning(step.unlessRunning, context)) return;
    const { workload, disks } = step;
    const edit = (draft: Workload): void => {
      if (context.rollingBack && workload.uid === undefined && !isTarget(draft, workload, context.stamp))
        return;
      assertIsTarget(draft, workload, context.stamp);
      assertAsPlanned(draft, step, context);
      scaleDown(draft, step);
    };
    const beforeSend = (live: Workload): void => {
      if (isRunning(live)) context.window.assertOpen();
    };
    const stopped = await context.change(workload, edit, { beforeSend });
    if (stopped && isTarget(stopped, workload, context.stamp)) {
      await awaitObserved(stopped, context);
      context.keepStopped(stopped);
      if (workload.kind === 'Deployment') await awaitReplicaSets(stopped, context);
    }
    await context.until(context.release.released(disks, (hold) => hold.workload === workloadKey(workload)));
  },
});
