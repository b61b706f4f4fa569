import { objectsWritten } from '../engine/plan/objects.ts';
import type { PublicPlan } from '../engine/plan/plan.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { kindName, ref, refKey } from '../kube/objects/kinds.ts';
import { isParked, isUp } from '../kube/objects/pods.ts';
import { policyOf } from '../kube/objects/volumes.ts';
import { distinctBy } from '../lib/lists.ts';
import type { StartedWorkload } from '../steps/step.ts';
import { pauseRecordOf } from '../storage/owners/pause.ts';
import { isPlaceholder } from '../storage/placeholders.ts';

export interface LiveState {
  /** `none` for an operation that stops nothing. */
  application: 'up' | 'down' | 'none';
  workloads: { workload: string; replicas: number; ready: number; parked: boolean; absent?: true }[];
  volumes: { volume: string; phase: string; policy?: string; claim?: string }[];
  /** The plan's CronJobs, and objects of Argo CD, Flux, KEDA and operators, that an operation keeps paused. Absent if there is none. */
  paused?: string[];
}

async function volumeState(cluster: Cluster, name: string): Promise<LiveState['volumes'][number]> {
  const live = await cluster.get(ref('PersistentVolume', name));
  const claim = live?.spec.claimRef?.name;
  const phase = live?.status?.phase ?? 'gone';
  return { volume: `pv/${name}`, phase, policy: live && policyOf(live), claim: claim && `pvc/${claim}` };
}

/** During a swap of a rolling move, the other replicas run without their StatefulSet. */
async function orphansOf(
  cluster: Cluster,
  { workload, replicas }: StartedWorkload,
): Promise<LiveState['workloads'][number]> {
  const pods = await cluster.list('Pod', { namespace: workload.namespace });
  const own = pods.filter(({ metadata }) => metadata.name.replace(/-\d+$/, '') === workload.name);
  return {
    workload: kindName(workload),
    replicas,
    ready: own.filter(isUp).length,
    parked: false,
    absent: true,
  };
}

async function pausedAmong(cluster: Cluster, { steps }: PublicPlan): Promise<string[] | undefined> {
  const objects = steps.flatMap((step) => (step.action === 'pause' && !step.only ? step.object : []));
  const live = await Promise.all(objects.map((object) => ignoreStatus([403], cluster.get(object))));
  const paused = live.flatMap((object) => (object && pauseRecordOf(object) ? kindName(object) : []));
  return paused.length > 0 ? paused : undefined;
}

/** Where the application and its data are now. */
export async function liveState(cluster: Cluster, plan: PublicPlan): Promise<LiveState> {
  const named = [...plan.steps, ...plan.undo].flatMap((step) => ('workload' in step ? [step.workload] : []));
  const volumeRefs = objectsWritten(plan.steps).filter(
    ({ kind, name }) => kind === 'PersistentVolume' && !isPlaceholder(name),
  );
  const [found, volumes] = await Promise.all([
    Promise.all(distinctBy(named, refKey).map((workload) => cluster.get(workload))),
    Promise.all(volumeRefs.map(({ name }) => volumeState(cluster, name))),
  ]);
  const workloads: LiveState['workloads'] = found
    .filter((live) => live !== undefined)
    .map((live) => ({
      workload: kindName(live),
      replicas: live.spec.replicas ?? 1,
      ready: live.spec.replicas === 0 ? 0 : (live.status?.readyReplicas ?? 0),
      parked: isParked(live.spec.template.spec),
    }));
  const [replica] = plan.steps.filter((step) => step.action === 'await-replica');
  if (replica) {
    const orphans = await orphansOf(cluster, replica);
    // A StatefulSet that has just been created again has not yet counted its pods.
    if (workloads[0]) workloads[0].ready = orphans.ready;
    else workloads.push(orphans);
  }
  const upOrDown = workloads.some(({ ready }) => ready > 0) ? 'up' : 'down';
  const application = named.length === 0 ? 'none' : upOrDown;
  return { application, workloads, volumes, paused: await pausedAmong(cluster, plan) };
}
