// "Done" means that each workload of the Helm release runs, in its new version, on the volumes that it had.
import type { Session } from '../../cli/base.ts';
import type { Forecast } from '../diff/forecast.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { whyNotReady, diagnose } from '../../kube/client/diagnosis.ts';
import { until, type Wait, TimedOut } from '../../kube/client/until.ts';
import { ref, kindName, refOf, type Ref, refKey, type Kind } from '../../kube/objects/kinds.ts';
import { isParked, isUp, belongsTo, isFinished, claimsOfPod, isReady } from '../../kube/objects/pods.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Workload, Pod, Claim } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { isWorkload, isOfAbsentReplica, isAllReady, usesClaim } from '../../kube/objects/workloads.ts';
import { Failure } from '../../lib/errors.ts';
import { valueAt } from '../../lib/json.ts';
import { groupBy } from '../../lib/lists.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { retirementOf } from '../../storage/retirement.ts';
import type { ReleaseDisk } from './record.ts';

export interface Proved {
  workload: string;
  namespace: string;
  replicas: number;
  claims: { claim: string; volume: string }[];
}

export const PROOF_STAGE =
  'Wait until each workload runs on its data. Restart any StatefulSet pod that is stuck on a failed version';

/** The volumes that the workloads have now, each with the workload that is to have it afterwards. */
export function disksOf(forecasts: Forecast[], leave: string[] = []): ReleaseDisk[] {
  return forecasts.flatMap(({ release, claims }) =>
    claims.flatMap(({ claim, deletedBy, successions }) => {
      const { name } = claim.metadata;
      const users = release.workloads.filter(
        (one) => isWorkload(one) && usesClaim(one, name) && !isOfAbsentReplica(one, name),
      );
      return users.map((old) => {
        const { heir, isBlank } = successions.find((one) => one.old === old) ?? {};
        const isLeft = deletedBy === 'scaling' || (isBlank && leave.includes(kindName(claim)));
        const after =
          heir && isWorkload(heir) && !isLeft
            ? ref(heir.kind as Kind, heir.metadata.name, release.state.namespace)
            : undefined;
        return { volume: claim.spec.volumeName ?? '', before: refOf(old), after, wasReady: isAllReady(old) };
      });
    }),
  );
}

/** The disks by the workload that has them on this side of the upgrade. */
export function byWorkload(disks: ReleaseDisk[], side: 'before' | 'after'): [Ref, ReleaseDisk[]][] {
  const had = disks.flatMap((disk) => (disk[side] ? { workload: disk[side], disk } : []));
  return [...groupBy(had, ({ workload }) => [refKey(workload)]).values()].map((own) => [
    own[0].workload,
    own.map(({ disk }) => disk),
  ]);
}

/** Follows each recorded volume to the one that a move or a restore has put in its place since. */
export async function disksAsOfNow(cluster: Cluster, recorded: ReleaseDisk[] = []): Promise<ReleaseDisk[]> {
  const disks: ReleaseDisk[] = [];
  for (const disk of recorded) {
    // A set is iterated in the order of insertion, so the loop also reaches what it adds.
    const line = new Set([disk.volume]);
    for (const volume of line) {
      const live = await cluster.get(ref('PersistentVolume', volume));
      const successor = live && retirementOf(live)?.successor.name;
      if (successor) line.add(successor);
      else if (live) disks.push({ ...disk, volume });
    }
  }
  return disks;
}

/** A partition or OnDelete leaves old pods on purpose. */
function keepsOldPods(workload: Workload): boolean {
  const strategy = isStatefulSet(workload) ? workload.spec.updateStrategy : undefined;
  return strategy?.type === 'OnDelete' || !!strategy?.rollingUpdate?.partition;
}

function whyNotRolledOut(workload: Workload, pods: Pod[]): string | undefined {
  const { metadata, spec, status } = workload;
  if (isParked(spec.template.spec)) return `${kindName(workload)} is parked`;
  if ((status?.observedGeneration ?? 0) < (metadata.generation ?? 0))
    return `${kindName(workload)} has not seen its new version`;
  const unready = pods.find((pod) => !isUp(pod));
  if (unready) return `${kindName(unready)} is not Ready: ${whyNotReady(unready)}`;
  const isHeld = keepsOldPods(workload) || valueAt(spec, ['paused']);
  const wanted = spec.replicas ?? 1;
  const updated = status?.updatedReplicas ?? 0;
  const isUpdated = isHeld || (updated >= wanted && (status?.replicas ?? 0) <= updated);
  return isUpdated && pods.length >= wanted ? undefined : `${kindName(workload)} is rolling out`;
}

/**
 * A StatefulSet does not replace a pod that is not Ready, even when its template has been corrected. With `mayBeSlow`, a
 * pod of the version that was Ready just before is left alone, since it may only be restarting.
 */
function isStuck(workload: Workload | undefined, pod: Pod, mayBeSlow: boolean): boolean {
  if (!workload || !isStatefulSet(workload) || isReady(pod) || pod.metadata.deletionTimestamp) return false;
  const { metadata, status } = workload;
  const wanted = [status?.updateRevision, ...(mayBeSlow ? [status?.currentRevision] : [])];
  const isKnown = status?.observedGeneration === metadata.generation;
  return (
    isKnown && !keepsOldPods(workload) && !wanted.includes(pod.metadata.labels?.['controller-revision-hash'])
  );
}

/** A rolling update starts the new pod first. On another node, that may wait for ever for the old pod's volume. */
function wayPastOldPod(pods: Pod[], claims: Claim[]): Advice[] {
  const waiting = pods.find((pod) => pod.spec.nodeName && pod.status?.phase === 'Pending');
  const hasItsVolume = (pod: Pod): boolean =>
    claims.some(
      (claim) =>
        !isShared(claim) &&
        [pod, waiting].every((one) => one && claimsOfPod(one).includes(claim.metadata.name)),
    );
  const old = pods.find(
    (pod) => isUp(pod) && pod.spec.nodeName !== waiting?.spec.nodeName && hasItsVolume(pod),
  );
  const replicaSet = old?.metadata.ownerReferences?.find(({ kind }) => kind === 'ReplicaSet');
  if (!old || !replicaSet) return [];
  return [
    `${kindName(old)} has the volume on another node, and is stopped only once its successor is Ready. The strategy Recreate avoids that. To stop it now:`,
    shell`kubectl scale ${`rs/${replicaSet.name}`} --replicas=0 -n ${old.metadata.namespace ?? ''}`,
  ];
}

async function prove(
  cluster: Cluster,
  target: Ref<'Deployment' | 'StatefulSet'>,
  disks: ReleaseDisk[],
  goesBack: boolean,
  wait: Pick<Wait, 'timeoutMs' | 'signal' | 'onWaiting'>,
): Promise<Proved> {
  const { namespace = '' } = target;
  const workloads = cluster.informer(target.kind, namespace);
  const pods = cluster.informer('Pod', namespace);
  const claims = cluster.informer('PersistentVolumeClaim', namespace);
  const mayBeSlow = !goesBack && disks.every(({ wasReady }) => wasReady);
  const own = (): Pod[] => pods.items.filter((pod) => belongsTo(pod, target) && !isFinished(pod));
  const claimOf = (volume: string): Claim | undefined =>
    claims.items.find(
      ({ spec, status, metadata }) =>
        spec.volumeName === volume && status?.phase === 'Bound' && !metadata.deletionTimestamp,
    );
  const outstanding = (): string | undefined => {
    const live = workloads.find(target.name);
    if (!live) return `there is no ${kindName(target)}`;
    for (const { volume } of disks) {
      const name = claimOf(volume)?.metadata.name;
      if (!name || !usesClaim(live, name))
        return `${kindName(target)} does not have pv/${volume}, which has its data`;
      const isAwaited = live.spec.replicas !== 0 && !isOfAbsentReplica(live, name);
      if (isAwaited && !own().some((pod) => claimsOfPod(pod).includes(name)))
        return `no pod of ${kindName(target)} mounts pvc/${name}`;
    }
    return whyNotRolledOut(live, own());
  };
  // The watches may be behind Helm, which has just ended, and would show the old version as running.
  for (const informer of [workloads, pods, claims]) informer.refresh();
  const deleted = new Set<string | undefined>();
  const stuck = (): Pod | undefined =>
    own().find(
      (pod) =>
        !deleted.has(pod.metadata.resourceVersion) && isStuck(workloads.find(target.name), pod, mayBeSlow),
    );
  try {
    for (let isProved = false; !isProved;) {
      const look = (): string | undefined => {
        const what = outstanding();
        isProved = what === undefined;
        return stuck() ? undefined : what;
      };
      await until({ ...wait, informers: [workloads, pods, claims], outstanding: look });
      const pod = isProved ? undefined : stuck();
      deleted.add(pod?.metadata.resourceVersion);
      if (pod) await ignoreStatus([409], cluster.delete(pod));
    }
  } catch (error) {
    const unready = own().find((pod) => !isUp(pod));
    throw error instanceof TimedOut && unready
      ? new Failure(error.message, [
          ...(await diagnose(cluster, unready)),
          ...wayPastOldPod(own(), claims.items),
        ])
      : error;
  }
  return {
    workload: kindName(target),
    namespace,
    replicas: workloads.find(target.name)?.spec.replicas ?? 1,
    claims: disks.map(({ volume }) => ({
      claim: `pvc/${claimOf(volume)?.metadata.name}`,
      volume: `pv/${volume}`,
    })),
  };
}

export async function proveDisks(
  { cluster, terminal }: Session,
  disks: ReleaseDisk[],
  side: 'before' | 'after',
  wait: Pick<Wait, 'timeoutMs' | 'signal'>,
): Promise<Proved[]> {
  const onWaiting = (what: string): void => terminal.say(`waiting: ${what}`);
  const proved: Proved[] = [];
  for (const [workload, own] of byWorkload(disks, side)) {
    const target = workload as Ref<'Deployment' | 'StatefulSet'>;
    proved.push(await prove(cluster, target, own, side === 'before', { ...wait, onWaiting }));
  }
  return proved;
}
