import { diagnose, whyNotReady } from '../../kube/client/diagnosis.ts';
import { summarizeHolds } from '../../kube/client/release-watch.ts';
import { TimedOut } from '../../kube/client/until.ts';
import { kindName, type Ref } from '../../kube/objects/kinds.ts';
import { belongsTo, claimsOf, isFinished, isParked, isReady } from '../../kube/objects/pods.ts';
import { workloadKey, type Disk, type Hold } from '../../kube/objects/release.ts';
import type { Claim, Pod, Workload } from '../../kube/objects/types.ts';
import { podSpecOf, usesClaim } from '../../kube/objects/workloads.ts';
import { Failure } from '../../lib/errors.ts';
import type { StepContext } from '../step.ts';

/** The fields of a `start` step that say where its pods must run. */
interface Start {
  workload: Ref<'Deployment' | 'StatefulSet'>;
  disks: Disk[];
  claims: Record<string, string>;
  alongside?: string[];
  awaitReady: boolean;
  serving?: number;
}

/** How many replicas must be Ready: all, or as many as were when this run stopped them, or else when it was planned. */
export function servingAfter({ workload, awaitReady, serving }: Start, context: StepContext): number {
  if (awaitReady) return Infinity;
  return serving === 0 ? 0 : (context.servingAtStop(workload) ?? serving ?? 0);
}

/** Pods on the disks that the plan does not start. Before the start, the workload's own pods count too. */
export function unexpectedPods(step: Start, context: StepContext, pods: Pod[], started = false): Hold[] {
  const expected = [...(step.alongside ?? []), ...(started ? [workloadKey(step.workload)] : [])];
  return context.release
    .podHolds(step.disks, pods)
    .filter(({ workload }) => !expected.includes(workload ?? ''));
}

/** Fails if a claim is deleted after it was seen bound. `bound` collects those claims from one call to the next. */
function assertClaimsStayBound(step: Start, claims: Claim[], bound: Set<string>): void {
  const byName = new Map(claims.map((claim) => [claim.metadata.name, claim]));
  for (const [claim, volume] of Object.entries(step.claims)) {
    const live = byName.get(claim);
    if (live?.spec.volumeName === volume && !live.metadata.deletionTimestamp) bound.add(claim);
    else if (bound.has(claim))
      throw new Failure(`Someone has deleted pvc/${claim}. The data is on pv/${volume}, which is retained.`);
  }
}

function usesOtherClaims(started: Workload, live: Workload): boolean {
  return claimsOf(podSpecOf(started)).some((claim) => !usesClaim(live, claim));
}

export async function awaitReady(workload: Workload, step: Start, context: StepContext): Promise<void> {
  const { cluster, namespace } = context;
  const pods = cluster.informer('Pod', namespace);
  const claims = cluster.informer('PersistentVolumeClaim', namespace);
  const workloads = cluster.informer(step.workload.kind, namespace);
  const own = (): Pod[] =>
    pods.items
      .filter((pod) => belongsTo(pod, step.workload))
      .filter((pod) => !pod.metadata.deletionTimestamp && !isFinished(pod) && !isParked(pod.spec));
  // The watch may not have reported a new workload yet, so the workload counts as deleted only after the watch has
  // shown it.
  let lastSeen: string | undefined;
  const bound = new Set<string>();
  const outstanding = (): string | undefined => {
    const live = workloads.find(step.workload.name);
    if (workload.metadata.uid === lastSeen && live?.metadata.uid !== lastSeen)
      throw new Failure(`Someone has deleted ${kindName(workload)} while it was starting.`);
    lastSeen = live?.metadata.uid;
    const isCurrent =
      live !== undefined && (live.metadata.generation ?? 0) >= (workload.metadata.generation ?? 0);
    if (isCurrent && usesOtherClaims(workload, live))
      throw new Failure(`Someone has pointed ${kindName(workload)} at another claim while it was starting.`);
    const wanted = (isCurrent ? live : workload).spec.replicas ?? 1;
    if (wanted === 0)
      throw new Failure(`Someone has scaled ${kindName(workload)} to 0 while it was starting.`);
    assertClaimsStayBound(step, claims.items, bound);
    if (own().filter(isReady).length >= Math.min(wanted, servingAfter(step, context))) return undefined;
    const waiting = own().find((pod) => !isReady(pod));
    return waiting
      ? `${kindName(waiting)} is not Ready: ${whyNotReady(waiting)}`
      : `${kindName(workload)} has not yet created its pod`;
  };
  try {
    await context.until({ informers: [pods, claims, workloads], outstanding });
  } catch (error) {
    if (!(error instanceof TimedOut)) throw error;
    const unready = own().find((pod) => !isReady(pod));
    throw new Failure(error.message, await diagnose(cluster, unready ?? workload));
  }
  const holds = unexpectedPods(step, context, pods.items, true);
  if (holds.length > 0) {
    throw new Failure(`${kindName(step.workload)} is running, but ${summarizeHolds(holds).what}.`, [
      'Someone started that pod meanwhile. Stop it, and check the data.',
    ]);
  }
}
