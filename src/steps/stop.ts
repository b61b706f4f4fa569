import * as z from 'zod/mini';
import { Failure } from '../model/errors.ts';
import { fingerprint } from '../model/fingerprint.ts';
import { address, spell } from '../model/kinds.ts';
import type { Workload } from '../model/objects.ts';
import { isParked, PARKING_GATE } from '../model/pods.ts';
import { workloadKey } from '../model/release.ts';
import { shell } from '../model/shell.ts';
import { isTarget } from '../model/stamp.ts';
import { isNeedless, releaseReads } from './await-release.ts';
import { disk, workloadTarget } from '../model/fields.ts';
import { awaitObserved } from './observed.ts';
import { watching, writing, type StepContext, type StepDefinition } from './step.ts';

export const stopSchema = z.object({
  action: z.literal('stop'),
  workload: workloadTarget,
  /** The disks on which its pods must be seen to stop. */
  disks: z.array(disk),
  /** Also gate its pod template, so that scaling it up starts nothing. */
  park: z.optional(z.boolean()),
  /** The workload as planned. If it has been edited or scaled since, it is not stopped. */
  fingerprint: z.optional(z.string()),
  replicas: z.optional(z.number()),
  /** It is not stopped if all of these are running. */
  unlessRunning: z.optional(z.array(workloadTarget)),
});
type Stop = z.infer<typeof stopSchema>;

function assertAsPlanned(live: Workload, step: Stop): void {
  const next = ['A rollback keeps the change; then run the command again to plan with it.'];
  if (step.fingerprint && fingerprint(live) !== step.fingerprint) {
    throw new Failure(`${spell(live)} has been edited since the plan was made.`, next);
  }
  const { replicas } = live.spec;
  if (
    step.replicas !== undefined &&
    replicas &&
    replicas !== step.replicas &&
    !isParked(live.spec.template.spec)
  ) {
    throw new Failure(
      `${spell(live)} has been scaled from ${step.replicas} to ${replicas} since the plan was made.`,
      next,
    );
  }
}

function park({ spec }: Workload): void {
  const pod = spec.template.spec;
  if (!isParked(pod)) pod.schedulingGates = [...(pod.schedulingGates ?? []), { name: PARKING_GATE }];
  // A paused Deployment would scale up its old ReplicaSet, which has no gate.
  if ('paused' in spec) delete spec.paused;
}

/** Until a ReplicaSet has seen its 0, it may replace a pod that we have seen stop. */
async function awaitReplicaSets({ metadata }: Workload, context: StepContext): Promise<void> {
  const replicaSets = context.cluster.live('ReplicaSet', metadata.namespace);
  await context.until({
    lists: [replicaSets],
    outstanding: () => {
      const active = replicaSets.items.find(
        ({ metadata: { ownerReferences, generation }, spec, status }) =>
          ownerReferences?.some(({ uid }) => uid === metadata.uid) &&
          !isParked(spec.template.spec) &&
          (spec.replicas !== 0 || status?.observedGeneration !== generation),
      );
      return active && `${spell(active)} has not yet been scaled down`;
    },
  });
}

export const stop: StepDefinition<Stop> = {
  describe: ({ workload, disks }) =>
    `Scale ${spell(workload)} to 0${disks.length > 0 ? ' and see its pods stop' : ''}`,
  kubectl: ({ workload, park }) => {
    const parked = {
      replicas: 0,
      paused: null,
      template: { spec: { schedulingGates: [{ name: PARKING_GATE }] } },
    };
    return [
      park
        ? shell`kubectl patch ${address(workload)} -p ${JSON.stringify({ spec: parked })}`
        : shell`kubectl scale ${address(workload)} --replicas=0`,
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
  async run(step, context) {
    if (await isNeedless(step, context)) return;
    const { workload, disks } = step;
    const stopped = await context.change(workload, (draft) => {
      if (!isTarget(draft, workload, context.stamp)) {
        if (context.undoing) return;
        throw new Failure(`${spell(workload)} has been replaced since the plan was made.`);
      }
      assertAsPlanned(draft, step);
      draft.spec.replicas = 0;
      if (step.park) park(draft);
    });
    if (stopped && isTarget(stopped, workload, context.stamp)) {
      await awaitObserved(stopped, context);
      if (workload.kind === 'Deployment') await awaitReplicaSets(stopped, context);
    }
    await context.until(context.release.released(disks, (hold) => hold.workload === workloadKey(workload)));
  },
};
