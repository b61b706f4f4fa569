import type { Cluster } from '../cluster/cluster.ts';
import { ref, sameRef, spell, type Ref } from '../model/kinds.ts';
import { distinct } from '../model/lists.ts';
import { isPlaceholder } from '../model/placeholders.ts';
import type { PublicPlan } from '../model/plan.ts';
import { isParked } from '../model/pods.ts';
import { policyOf } from '../model/volumes.ts';
import type { Progress } from './record.ts';
import { objectsWritten } from './route.ts';

export interface LiveState {
  /** `none` for an operation that stops nothing. */
  application: 'up' | 'down' | 'none';
  workloads: { workload: string; replicas: number; ready: number; parked: boolean }[];
  volumes: { volume: string; phase: string; policy?: string; claim?: string }[];
}

/** Where the application and its data are now. */
export async function liveState(cluster: Cluster, plan: PublicPlan): Promise<LiveState> {
  const named = [...plan.steps, ...plan.undo].flatMap((step) =>
    step.action === 'stop' || step.action === 'start' ? [step.workload] : [],
  );
  const volumeRefs = objectsWritten(plan.steps).filter(
    (object): object is Ref<'PersistentVolume'> =>
      object.kind === 'PersistentVolume' && !isPlaceholder(object.name),
  );
  const [found, volumes] = await Promise.all([
    Promise.all(distinct(named, sameRef).map((workload) => cluster.get(workload))),
    Promise.all(
      volumeRefs.map(async ({ name }) => {
        const live = await cluster.get(ref('PersistentVolume', name));
        const claim = live?.spec.claimRef?.name;
        return {
          volume: `pv/${name}`,
          phase: live?.status?.phase ?? 'gone',
          policy: live && policyOf(live),
          claim: claim && `pvc/${claim}`,
        };
      }),
    ),
  ]);
  const workloads = found
    .filter((live) => live !== undefined)
    .map((live) => ({
      workload: spell(live),
      replicas: live.spec.replicas ?? 1,
      ready: live.spec.replicas === 0 ? 0 : (live.status?.readyReplicas ?? 0),
      parked: isParked(live.spec.template.spec),
    }));
  const application = named.length === 0 ? 'none' : workloads.some(({ ready }) => ready > 0) ? 'up' : 'down';
  return { application, workloads, volumes };
}

/** Of the operation's latest stop; until now if it is still going on. */
export function downtimeMs({ downtimes }: Progress): number | undefined {
  const last = downtimes.at(-1);
  return last && (last.to ? Date.parse(last.to) : Date.now()) - Date.parse(last.from);
}
