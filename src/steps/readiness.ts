import { diagnose, troubleOf } from '../cluster/diagnosis.ts';
import { summarize } from '../cluster/release-watch.ts';
import { TimedOut } from '../cluster/until.ts';
import { Failure } from '../model/errors.ts';
import { spell } from '../model/kinds.ts';
import type { Pod, Workload } from '../model/objects.ts';
import { belongsTo, isFinished, isParked, isReady } from '../model/pods.ts';
import { workloadKey, type Hold } from '../model/release.ts';
import type { Start } from './start.ts';
import type { StepContext } from './step.ts';

/** Pods on the disks that the plan does not start. Before the start, the workload's own pods count too. */
export function intruders(step: Start, context: StepContext, pods: Pod[], started = false): Hold[] {
  const expected = [...(step.alongside ?? []), ...(started ? [workloadKey(step.workload)] : [])];
  return context.release
    .podHolds(step.disks, pods)
    .filter(({ workload }) => !expected.includes(workload ?? ''));
}

export async function awaitReady(workload: Workload, step: Start, context: StepContext): Promise<void> {
  const { cluster, namespace } = context;
  const [pods, claims] = [cluster.live('Pod', namespace), cluster.live('PersistentVolumeClaim', namespace)];
  const workloads = cluster.live(step.workload.kind, namespace);
  const own = (): Pod[] =>
    pods.items.filter(
      (pod) =>
        belongsTo(pod, step.workload) &&
        !pod.metadata.deletionTimestamp &&
        !isFinished(pod) &&
        !isParked(pod.spec),
    );
  const outstanding = (): string | undefined => {
    const live = workloads.find(step.workload.name);
    const isCurrent =
      live !== undefined && (live.metadata.generation ?? 0) >= (workload.metadata.generation ?? 0);
    const wanted = (isCurrent ? live : workload).spec.replicas ?? 1;
    if (wanted === 0) throw new Failure(`Someone has scaled ${spell(workload)} to 0 while it was starting.`);
    if (own().filter(isReady).length >= wanted) return undefined;
    const waiting = own().find((pod) => !isReady(pod));
    return waiting
      ? `${spell(waiting)} is not Ready: ${troubleOf(waiting)}`
      : `${spell(workload)} has not yet created its pod`;
  };
  try {
    await context.until({ lists: [pods, claims, workloads], outstanding });
  } catch (error) {
    if (!(error instanceof TimedOut)) throw error;
    const unready = own().find((pod) => !isReady(pod));
    throw new Failure(error.message, await diagnose(cluster, unready ?? workload));
  }
  assertAloneOnTheSameDisks(step, context, pods.items);
}

function assertAloneOnTheSameDisks(step: Start, context: StepContext, pods: Pod[]): void {
  const holds = intruders(step, context, pods, true);
  if (holds.length > 0) {
    throw new Failure(`${spell(step.workload)} is running, but ${summarize(holds).what}.`, [
      'Someone started that pod meanwhile. Stop it, and check the data.',
    ]);
  }
  const claims = context.cluster.live('PersistentVolumeClaim', context.namespace);
  for (const [claim, volume] of Object.entries(step.claims)) {
    const live = claims.find(claim);
    if (live?.spec.volumeName !== volume || live.metadata.deletionTimestamp) {
      throw new Failure(`Someone has deleted pvc/${claim}. The data is on pv/${volume}, which is retained.`);
    }
  }
}
