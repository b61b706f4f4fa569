import * as z from 'zod/mini';
import { summarize } from '../cluster/release-watch.ts';
import { Failure } from '../model/errors.ts';
import { address, ref, spell } from '../model/kinds.ts';
import type { Claim, StatefulSet, Workload } from '../model/objects.ts';
import { isParked, PARKING_GATE } from '../model/pods.ts';
import { shell } from '../model/shell.ts';
import { isTarget } from '../model/stamp.ts';
import { areBound } from '../model/volumes.ts';
import { isRunning, recordStopped, stoppedReplicas } from '../model/workloads.ts';
import { releaseReads } from './await-release.ts';
import { restoreLostClaims } from './lost-claims.ts';
import { disk, name, volumeName, workloadTarget } from '../model/fields.ts';
import { awaitObserved } from './observed.ts';
import { awaitReady, intruders } from './readiness.ts';
import { touch } from './rebind.ts';
import { watching, writing, type StepContext, type StepDefinition, type StepView } from './step.ts';

export const startSchema = z.strictObject({
  action: z.literal('start'),
  workload: workloadTarget,
  /** As planned. What counts is what the workload had when it was stopped. */
  replicas: z.number(),
  disks: z.array(disk),
  /** The volume that each claim must be bound to. */
  claims: z.record(name, volumeName),
  /** The workload that this one replaces, which must still be stopped. */
  replaces: z.optional(workloadTarget),
  /** Workloads (`Deployment/web`) that the same plan starts on these disks. */
  alongside: z.optional(z.array(z.string())),
  /** False for a return to a workload that was not Ready before either. */
  awaitReady: z.boolean(),
});
export type Start = z.infer<typeof startSchema>;

/** A binder with an old view of the volume can mark a claim Lost just after it has got the volume back. */
async function isBoundTo(claim: Claim, volumeName: string, context: StepContext): Promise<boolean> {
  if (claim.spec.volumeName !== volumeName || claim.metadata.deletionTimestamp) return false;
  if (claim.status?.phase === 'Bound') return true;
  const volume = await context.cluster.get(ref('PersistentVolume', volumeName));
  return volume !== undefined && areBound(volume, claim) && (await touch(claim, context)) !== undefined;
}

/** A watch may lag, so the last look before a second writer could start is a fresh read. */
async function lookOnceMore(step: Start, context: StepContext): Promise<Claim[]> {
  const { cluster, namespace } = context;
  const [pods, claims, old] = await Promise.all([
    cluster.list('Pod', { namespace }),
    cluster.list('PersistentVolumeClaim', { namespace }),
    step.replaces && cluster.get(step.replaces),
  ]);
  const notStarted = `so ${spell(step.workload)} was not started.`;
  if (old && old.spec.replicas !== 0) {
    throw new Failure(`Someone has scaled ${spell(old)} up again, ${notStarted}`, [
      'Stop whatever did that, and scale it down before you resume:',
      shell`kubectl scale ${address(old)} --replicas=0`,
    ]);
  }
  const holds = intruders(step, context, pods);
  if (holds.length > 0) throw new Failure(`${summarize(holds).what}, ${notStarted}`, summarize(holds).next);
  for (const [claimName, volume] of Object.entries(step.claims)) {
    const claim = claims.find(({ metadata }) => metadata.name === claimName);
    // A StatefulSet would replace a missing claim with an empty one.
    if (!claim || !(await isBoundTo(claim, volume, context))) {
      throw new Failure(`pvc/${claimName} is no longer bound to pv/${volume}, ${notStarted}`);
    }
  }
  return claims;
}

function unpark({ spec: { template } }: Workload): void {
  const gates = template.spec.schedulingGates?.filter((gate) => gate.name !== PARKING_GATE);
  template.spec.schedulingGates = gates?.length ? gates : undefined;
}

export async function hasStarted({ workload }: Start, { cluster, stamp }: StepView): Promise<boolean> {
  const live = await cluster.get(workload);
  return live !== undefined && isTarget(live, workload, stamp) && isRunning(live);
}

async function scaleUp(step: Start, context: StepContext): Promise<Workload> {
  const { workload } = step;
  // Begun beside the read of the workload, to save a round trip of downtime.
  let look: Promise<Claim[]> | undefined = lookOnceMore(step, context);
  look.catch(() => undefined);
  const started = await context.change(workload, async (draft) => {
    const firstLook = look;
    look = undefined;
    if (!isTarget(draft, workload, context.stamp))
      throw new Failure(`${spell(workload)} has been replaced since the plan was made.`);
    const replicas = stoppedReplicas(draft) ?? step.replicas;
    recordStopped(draft, undefined);
    if (isRunning(draft)) return;
    const claims = replicas > 0 ? await (firstLook ?? lookOnceMore(step, context)) : undefined;
    if (claims && draft.kind === 'StatefulSet')
      await restoreLostClaims(draft as StatefulSet, claims, context);
    if (replicas !== step.replicas)
      context.notice(
        `${spell(workload)} has been scaled to ${replicas} since the plan was made, and keeps that.`,
      );
    unpark(draft);
    draft.spec.replicas = replicas;
  });
  if (!started) throw new Failure(`${spell(workload)} has been deleted.`);
  return started;
}

export const start: StepDefinition<Start> = {
  describe: ({ workload, replicas, awaitReady }) =>
    `Scale ${spell(workload)} to ${replicas}${awaitReady ? ' and wait until it is Ready' : ''}`,
  kubectl: ({ workload, replicas, awaitReady }) => {
    const gates = [{ name: PARKING_GATE, $patch: 'delete' }];
    const unparked = JSON.stringify({ spec: { replicas, template: { spec: { schedulingGates: gates } } } });
    return [
      workload.kind === 'Deployment'
        ? shell`kubectl patch ${address(workload)} -p ${unparked}`
        : shell`kubectl scale ${address(workload)} --replicas=${replicas}`,
      ...(awaitReady
        ? [shell`kubectl wait ${address(workload)} ${`--for=jsonpath={.status.readyReplicas}=${replicas}`}`]
        : []),
    ];
  },
  writes: ({ workload }) => [writing('patch', workload)],
  reads: ({ workload }, namespace) => [
    ...watching([workload.kind, 'PersistentVolumeClaim'], namespace),
    ...releaseReads(namespace),
  ],
  disks: ({ disks }) => disks,
  async isDone({ workload, replicas, awaitReady }, { cluster, stamp }) {
    const live = await cluster.get(workload);
    if (!live || !isTarget(live, workload, stamp) || isParked(live.spec.template.spec)) return false;
    if (replicas === 0) return true;
    return isRunning(live) && (!awaitReady || (live.status?.readyReplicas ?? 0) >= (live.spec.replicas ?? 1));
  },
  // Workloads may need each other in order to become Ready, and none should stay down for another's sake.
  atOnce: Infinity,
  outlastsFailures: true,
  preview({ replicas }, draft) {
    unpark(draft as Workload);
    (draft as Workload).spec.replicas = replicas;
  },
  async run(step, context) {
    const started = await scaleUp(step, context);
    if (step.awaitReady && isRunning(started)) await awaitReady(started, step, context);
    else await awaitObserved(started, context);
  },
};
