import * as z from 'zod/mini';
import { summarizeHolds } from '../kube/client/release-watch.ts';
import { kindName, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { claimsOf, isParked, PARKING_GATE } from '../kube/objects/pods.ts';
import { serviceSelects } from '../kube/objects/selectors.ts';
import type { Claim, StatefulSet, Workload } from '../kube/objects/types.ts';
import { areBound } from '../kube/objects/volumes.ts';
import { isRunning, podSpecOf, recordStopped, stoppedReplicas } from '../kube/objects/workloads.ts';
import { Failure } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { disk, name, volumeName, workloadTarget } from '../storage/fields.ts';
import { assertIsTarget, isTarget } from '../storage/stamp.ts';
import { releaseReads } from './await-release.ts';
import { touch } from './rebind.ts';
import { restoreLostClaims } from './shared/lost-claims.ts';
import { awaitObserved } from './shared/observed.ts';
import { awaitReady, unexpectedPods, servingAfter } from './shared/readiness.ts';
import { defineStep, watching, writing, type ObservedWorkload, type StepContext } from './step.ts';

const startSchema = z.strictObject({
  action: z.literal('start'),
  workload: workloadTarget,
  /** The count at planning. The count that was recorded when the workload was stopped takes precedence. */
  replicas: z.number(),
  disks: z.array(disk),
  /** The volume that each claim must be bound to. */
  claims: z.record(name, volumeName),
  /** The workload that this one replaces, which must still be stopped. */
  replaces: z.optional(workloadTarget),
  /** Workloads (`Deployment/web`) that the same plan starts on these disks. */
  alongside: z.optional(z.array(z.string())),
  /** The Services that the plan points at this workload. */
  services: z.optional(z.array(name)),
  /** For a StatefulSet that the plan has parked. */
  unpark: z.optional(z.boolean()),
  /** False when restarting a workload that was not Ready before the operation. */
  awaitReady: z.boolean(),
  /** Without `awaitReady`: how many of its replicas were Ready before, and so must be again. 0 if none can be. */
  serving: z.optional(z.number()),
});
type Start = z.infer<typeof startSchema>;

/** A binder with a stale cache can mark a claim Lost just after it was rebound. Touching the claim repairs that. */
async function isBoundTo(claim: Claim, volumeName: string, context: StepContext): Promise<boolean> {
  if (claim.spec.volumeName !== volumeName || claim.metadata.deletionTimestamp) return false;
  if (claim.status?.phase === 'Bound') return true;
  const volume = await context.cluster.get(ref('PersistentVolume', volumeName));
  return volume !== undefined && areBound(volume, claim) && (await touch(claim, context)) !== undefined;
}

/** Guards against a second writer on the disk. Reads from the API server, since a watch may lag. */
async function checkBeforeStart(step: Start, context: StepContext): Promise<Claim[]> {
  const { cluster, namespace } = context;
  const [pods, claims, old] = await Promise.all([
    cluster.list('Pod', { namespace }),
    cluster.list('PersistentVolumeClaim', { namespace }),
    step.replaces && cluster.get(step.replaces),
  ]);
  const notStarted = `so ${kindName(step.workload)} was not started.`;
  if (old && old.spec.replicas !== 0) {
    throw new Failure(`Someone has scaled ${kindName(old)} up again, ${notStarted}`, [
      'Stop whatever did that, and scale it down before you resume:',
      shell`kubectl scale ${kubectlArgs(old)} --replicas=0`,
    ]);
  }
  const holds = unexpectedPods(step, context, pods);
  if (holds.length > 0)
    throw new Failure(`${summarizeHolds(holds).what}, ${notStarted}`, summarizeHolds(holds).next);
  for (const [claimName, volume] of Object.entries(step.claims)) {
    const claim = claims.find(({ metadata }) => metadata.name === claimName);
    // A StatefulSet would replace a missing claim with an empty one.
    if (!claim || !(await isBoundTo(claim, volume, context))) {
      throw new Failure(`pvc/${claimName} is no longer bound to pv/${volume}, ${notStarted}`);
    }
  }
  return claims;
}

function removeParkingGate({ spec: { template } }: Workload): void {
  const gates = template.spec.schedulingGates?.filter((gate) => gate.name !== PARKING_GATE);
  template.spec.schedulingGates = gates?.length ? gates : undefined;
}

async function scaleUp(step: Start, context: StepContext): Promise<Workload> {
  const { workload } = step;
  // Runs in parallel with the read of the workload, to save a round trip of downtime. A retry checks again.
  let earlyCheck: Promise<Claim[]> | undefined = checkBeforeStart(step, context);
  earlyCheck.catch(() => undefined);
  const started = await context.change(workload, async (draft) => {
    const firstCheck = earlyCheck;
    earlyCheck = undefined;
    assertIsTarget(draft, workload, context.stamp);
    const replicas = stoppedReplicas(draft) ?? step.replicas;
    recordStopped(draft, undefined);
    if (isRunning(draft)) return;
    const claims = replicas > 0 ? await (firstCheck ?? checkBeforeStart(step, context)) : undefined;
    if (claims && draft.kind === 'StatefulSet')
      await restoreLostClaims(draft as StatefulSet, claims, context);
    if (replicas !== step.replicas)
      context.notice(
        `${kindName(workload)} has been scaled to ${replicas} since the plan was made, and keeps that replica count.`,
      );
    removeParkingGate(draft);
    draft.spec.replicas = replicas;
  });
  if (!started) throw new Failure(`${kindName(workload)} has been deleted.`);
  return started;
}

async function assertSelected(
  workload: Workload,
  step: Start,
  { cluster, namespace }: StepContext,
): Promise<void> {
  for (const serviceName of step.services ?? []) {
    const service = await cluster.get(ref('Service', serviceName, namespace));
    const { selector, template } = workload.spec;
    if (!service || serviceSelects(service, template.metadata?.labels)) continue;
    const value = selector.matchLabels ?? template.metadata?.labels;
    const patch = JSON.stringify([{ op: 'add', path: '/spec/selector', value }]);
    throw new Failure(
      `Someone has changed ${kindName(service)}, and it does not select ${kindName(workload)}.`,
      [
        'Stop whatever did that, and point it back before you resume:',
        shell`kubectl patch ${kubectlArgs(service)} --type=json -p ${patch}`,
      ],
    );
  }
}

export async function observeWorkload(
  step: Start,
  oldClaims: string[],
  context: StepContext,
): Promise<ObservedWorkload> {
  const { cluster } = context;
  const [live, old] = await Promise.all([
    cluster.get(step.workload),
    step.replaces && cluster.get(step.replaces),
  ]);
  if (!live || live.metadata.deletionTimestamp)
    throw new Failure(`Someone has deleted ${kindName(step.workload)}.`);
  const left = claimsOf(podSpecOf(live)).find((claim) => oldClaims.includes(claim));
  if (left)
    throw new Failure(
      `Someone has pointed ${kindName(live)} back at pvc/${left}, which no longer has the data.`,
    );
  if (old && isRunning(old) && !old.metadata.deletionTimestamp) {
    throw new Failure(`Someone has started ${kindName(old)} again, beside ${kindName(live)}.`, [
      'Stop whatever did that. If it should not run:',
      shell`kubectl scale ${kubectlArgs(old)} --replicas=0`,
    ]);
  }
  const serving = Math.min(servingAfter(step, context), live.spec.replicas ?? 1);
  if (serving > 0 && isRunning(live)) await awaitReady(live, step, context);
  await assertSelected(live, step, context);
  const { replicas = 1 } = live.spec;
  const ready = serving === replicas && isRunning(live);
  return { workload: kindName(live), replicas, ready, serving: ready || serving === 0 ? undefined : serving };
}

export const start = defineStep(startSchema, {
  describe: ({ workload, replicas, awaitReady, serving }) => {
    const some = serving
      ? ` and wait until ${serving} of its replicas ${serving > 1 ? 'are' : 'is'} Ready, as before`
      : '';
    return `Scale ${kindName(workload)} to ${replicas}${awaitReady ? ' and wait until it is Ready' : some}`;
  },
  kubectl: ({ workload, replicas, awaitReady, unpark }) => {
    const gates = [{ name: PARKING_GATE, $patch: 'delete' }];
    const ungated = JSON.stringify({ spec: { replicas, template: { spec: { schedulingGates: gates } } } });
    const isReady = `--for=jsonpath={.status.readyReplicas}=${replicas}`;
    return [
      workload.kind === 'Deployment' || unpark
        ? shell`kubectl patch ${kubectlArgs(workload)} -p ${ungated}`
        : shell`kubectl scale ${kubectlArgs(workload)} --replicas=${replicas}`,
      ...(awaitReady ? [shell`kubectl wait ${kubectlArgs(workload)} ${isReady}`] : []),
    ];
  },
  writes: ({ workload }) => [writing('patch', workload)],
  reads: ({ workload }, namespace) => [
    ...watching([workload.kind, 'PersistentVolumeClaim'], namespace),
    ...releaseReads(namespace),
  ],
  disks: ({ disks }) => disks,
  async isDone({ workload, replicas, awaitReady, serving = 0 }, { cluster, stamp }) {
    const live = await cluster.get(workload);
    if (!live || !isTarget(live, workload, stamp) || isParked(live.spec.template.spec)) return false;
    if (replicas === 0) return true;
    const wanted = Math.min(awaitReady ? Infinity : serving, live.spec.replicas ?? 1);
    return isRunning(live) && (live.status?.readyReplicas ?? 0) >= wanted;
  },
  // Workloads may need each other to become Ready, and one that fails must not keep the others down.
  atOnce: Infinity,
  outlastsFailures: true,
  preview({ replicas }, draft) {
    removeParkingGate(draft as Workload);
    (draft as Workload).spec.replicas = replicas;
  },
  scales: true,
  starts: (step) => step,
  observe: observeWorkload,
  async run(step, context) {
    const started = await scaleUp(step, context);
    if (servingAfter(step, context) > 0 && isRunning(started)) await awaitReady(started, step, context);
    else await awaitObserved(started, context);
  },
});
