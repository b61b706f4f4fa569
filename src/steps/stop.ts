import * as z from 'zod/mini';
import { disk, workloadTarget } from '../bookkeeping/fields.ts';
import { departureFromPlan, PLAN_AGAIN, RESUME_WITH_IT } from '../bookkeeping/fingerprint.ts';
import { isTarget } from '../bookkeeping/stamp.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { isParked, PARKING_GATE } from '../kube/objects/pods.ts';
import { workloadKey } from '../kube/objects/release.ts';
import type { Workload } from '../kube/objects/types.ts';
import { isRunning, recordStopped } from '../kube/objects/workloads.ts';
import { CannotResume, Failure } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import { isNeedless, releaseReads } from './await-release.ts';
import { awaitObserved } from './shared/observed.ts';
import { watching, writing, type StepContext, type StepDefinition } from './step.ts';

export const stopSchema = z.strictObject({
  action: z.literal('stop'),
  workload: workloadTarget,
  /** The disks on which its pods must be seen to stop. */
  disks: z.array(disk),
  /** Also gate its pod template, so that scaling it up starts nothing. */
  park: z.optional(z.boolean()),
  /** Of a workload that another was planned from. If it has been edited or scaled since, it is not stopped. */
  fingerprint: z.optional(z.string()),
  /** As planned. With 0 no step starts it again, so it is not stopped if it runs after all. */
  replicas: z.optional(z.number()),
  /** The replicas that an earlier run has taken from it. */
  owed: z.optional(z.number()),
  /** It is not stopped if all of these are running. */
  unlessRunning: z.optional(z.array(workloadTarget)),
});
export type Stop = z.infer<typeof stopSchema>;

/** A migration was planned from the workload as it was. Any other run is planned again when it is resumed. */
function assertAsPlanned(live: Workload, step: Stop, { undoing }: StepContext): void {
  const departure = departureFromPlan(live, step);
  if (!departure) return;
  const message = `${kindName(live)} ${departure}.`;
  throw step.fingerprint && !undoing
    ? new CannotResume(message, [PLAN_AGAIN])
    : new Failure(message, [RESUME_WITH_IT]);
}

function scaleDown(draft: Workload, step: Stop): void {
  if (step.park) park(draft);
  else if (isRunning(draft)) recordStopped(draft, draft.spec.replicas ?? 1);
  else if (step.replicas !== 0) recordStopped(draft, step.owed ?? 0);
  draft.spec.replicas = 0;
}

function park({ spec }: Workload): void {
  const pod = spec.template.spec;
  if (!isParked(pod)) pod.schedulingGates = [...(pod.schedulingGates ?? []), { name: PARKING_GATE }];
  // A paused Deployment would scale up its old ReplicaSet, which has no gate.
  if ('paused' in spec) delete spec.paused;
}

/** Until a ReplicaSet has seen its 0, it may replace a pod that we have seen stop. */
async function awaitReplicaSets({ metadata }: Workload, context: StepContext): Promise<void> {
  const replicaSets = context.cluster.informer('ReplicaSet', metadata.namespace);
  await context.until({
    lists: [replicaSets],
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

export const stop: StepDefinition<Stop> = {
  describe: ({ workload, disks }) =>
    `Scale ${kindName(workload)} to 0${disks.length > 0 ? ' and see its pods stop' : ''}`,
  kubectl: ({ workload, park }) => {
    const parked = {
      replicas: 0,
      paused: null,
      template: { spec: { schedulingGates: [{ name: PARKING_GATE }] } },
    };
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
    if (await isNeedless({ unlessRunning }, { cluster, stamp })) return true;
    const live = await cluster.get(workload);
    if (!live || !isTarget(live, workload, stamp)) return true;
    return live.spec.replicas === 0 && (!park || isParked(live.spec.template.spec));
  },
  atOnce: Infinity,
  isPrecondition: () => true,
  preview: (step, draft) => scaleDown(draft as Workload, step),
  scales: true,
  makesWorkFor: 'start',
  async run(step, context) {
    if (await isNeedless(step, context)) return;
    const { workload, disks } = step;
    const stopped = await context.change(workload, (draft) => {
      if (!isTarget(draft, workload, context.stamp)) {
        if (context.undoing && workload.uid === undefined) return;
        throw new Failure(`${kindName(workload)} has been replaced since the plan was made.`);
      }
      assertAsPlanned(draft, step, context);
      scaleDown(draft, step);
    });
    if (stopped && isTarget(stopped, workload, context.stamp)) {
      await awaitObserved(stopped, context);
      context.keepStopped(stopped);
      if (workload.kind === 'Deployment') await awaitReplicaSets(stopped, context);
    }
    await context.until(context.release.released(disks, (hold) => hold.workload === workloadKey(workload)));
  },
};
