import { kindName } from '../../../kube/objects/kinds.ts';
import { claimsOf, isFinished, isParked, workloadOf } from '../../../kube/objects/pods.ts';
import type { Pod, Volume, Workload } from '../../../kube/objects/types.ts';
import { podSpecOf } from '../../../kube/objects/workloads.ts';
import { error } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { type Advice, shell } from '../../../lib/shell.ts';
import { isBeingDeleted } from '../../../planning/checks/being-deleted.ts';
import { retirementOf } from '../../../storage/retirement.ts';
import { keyOf, type NamespacedFinding, type Inventory } from '../../../workflow/inventory/inventory.ts';

/** A claim that a pod or workload needs. */
interface Need {
  namespace: string;
  name: string;
  /** The workload, as `deploy/web`, or the pod if it has no owner. */
  user: string;
}

function needsOfPod(pod: Pod): Need[] {
  if (isFinished(pod) || isBeingDeleted(pod) || isParked(pod.spec)) return [];
  const { name: podName, namespace = '' } = pod.metadata;
  // The inventory shows an ephemeral volume as a claim named after its pod, which Kubernetes creates by itself.
  const volumes = pod.spec.volumes?.filter(
    ({ name, persistentVolumeClaim }) => persistentVolumeClaim?.claimName !== `${podName}-${name}`,
  );
  const user = kindName(workloadOf(pod) ?? pod);
  return claimsOf({ ...pod.spec, volumes }).map((name) => ({ namespace, name, user }));
}

function needsOfWorkload(workload: Workload): Need[] {
  const { replicas, template } = workload.spec;
  if (replicas === 0 || isBeingDeleted(workload) || isParked(template.spec)) return [];
  const { namespace = '' } = workload.metadata;
  return claimsOf(podSpecOf(workload)).map((name) => ({ namespace, name, user: kindName(workload) }));
}

/** `former` has the volumes whose `claimRef` names the missing claim, most recently used first. */
function remedy({ name, namespace }: Need, former: Volume[], unbound: Set<Volume>): Advice[] {
  const [newest, ...older] = former;
  if (!newest)
    return ['Create it, or name one of these in its place:', shell`kubectl get pvc -n ${namespace}`];
  if (!unbound.has(newest))
    return [
      `An unfinished operation is using its volume, ${kindName(newest)}:`,
      shell`kubectl storage status -n ${namespace}`,
    ];
  return [
    older.length > 0
      ? `It was bound to ${former.map(kindName).join(', ')}. To put it back on the last:`
      : 'To put it back on its volume, with the data:',
    shell`kubectl storage rebind ${kindName(newest)} ${name} -n ${namespace}`,
  ];
}

/** Claims that a pod waits for, or would, and that do not exist. */
export function checkMissingClaims(storage: Inventory): NamespacedFinding[] {
  const { objects, usages, volumes, unreadable } = storage;
  if (unreadable.includes('PersistentVolumeClaim')) return [];
  const unmet = [
    ...[...(objects.Deployment ?? []), ...(objects.StatefulSet ?? [])].flatMap(needsOfWorkload),
    ...(objects.Pod ?? []).flatMap(needsOfPod),
  ].filter((need) => !usages.has(keyOf(need)));
  const createdAt = ({ metadata }: Volume): string => metadata.creationTimestamp ?? '';
  // Retired volumes sort last. Age alone would mislead: after a rollback, the claim's latest volume is the older one.
  const isRetired = (volume: Volume): boolean => retirementOf(volume) !== undefined;
  const former = groupBy(
    [...volumes.values()]
      .filter((volume) => volume.status?.phase !== 'Bound' && !isBeingDeleted(volume))
      .sort(
        (a, b) => Number(isRetired(a)) - Number(isRetired(b)) || createdAt(b).localeCompare(createdAt(a)),
      ),
    ({ spec }) => [keyOf(spec.claimRef ?? {})],
  );
  const unbound = new Set(storage.unboundVolumes);
  return [...groupBy(unmet, (need) => [keyOf(need)])].map(([key, needs]) => {
    const [need] = needs;
    const users = [...new Set(needs.map(({ user }) => user))].join(', ');
    const message = `It does not exist, so ${users} cannot start.`;
    const fix = remedy(need, former.get(key) ?? [], unbound);
    return { ...error('claim-missing', `pvc/${need.name}`, message, fix), namespace: need.namespace };
  });
}
