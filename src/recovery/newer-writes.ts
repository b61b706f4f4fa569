import type { NewBinding } from '../engine/plan/outcome.ts';
import { isBefore } from '../engine/plan/plan.ts';
import { FIELD_MANAGER } from '../kube/client/cluster.ts';
import { all, allWorkloads, named, type ClusterState } from '../kube/objects/cluster-state.ts';
import { refOf, sameRef, type Ref } from '../kube/objects/kinds.ts';
import { belongsTo, claimsOf } from '../kube/objects/pods.ts';
import type { Pod, Workload } from '../kube/objects/types.ts';
import { isRunning, usesClaim } from '../kube/objects/workloads.ts';
import { textAt, valueAt } from '../lib/json.ts';
import { findAnywhere, type RecoveryContext } from './context.ts';

// Decides whether an application has served on a new volume while no run was watching. If in doubt, assume that it has.

/** If a run started a workload just before it died, the workload's first pod appears within this time. */
const FIRST_POD_MS = 5000;
/** Kubernetes gives times in whole seconds. */
const ROUNDING_MS = 1000;

type Context = Pick<RecoveryContext, 'intent' | 'plan' | 'state' | 'reached' | 'rollingBack' | 'entered'>;

function isInPlace(state: ClusterState, { claim, volume }: NewBinding): boolean {
  return findAnywhere(state, claim)?.spec.volumeName === volume;
}

/** The new volumes that have been given their claims, and that no rollback has taken away again. */
export function bindingsMade({ intent, state, reached, rollingBack, entered }: Context): NewBinding[] {
  if (isBefore(reached, 'swap')) return [];
  return intent.storage.newBindings.filter((binding) => {
    if (rollingBack && entered !== undefined) return isInPlace(state, binding);
    const { name, namespace } = named(state, 'PersistentVolume', binding.volume)?.spec.claimRef ?? {};
    return (
      !isBefore(reached, 'cleanup') || (name === binding.claim.name && namespace === binding.claim.namespace)
    );
  });
}

/**
 * Until a pod first becomes Ready, its Ready condition has the time of the pod's start. A later time therefore means
 * that the pod was Ready at some point.
 */
function wasEverReady({ status }: Pod): boolean {
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  if (!ready) return false;
  const sinceStart = timeAt(ready, 'lastTransitionTime') - timeAt(status, 'startTime');
  return ready.status === 'True' || status?.phase === 'Succeeded' || !(sinceStart <= ROUNDING_MS);
}

function timeAt(object: unknown, field: string): number {
  return Date.parse(textAt(object, [field]) ?? '');
}

/**
 * Whether the workload has been at 0 replicas ever since `since`. The evidence is in `managedFields`:
 * - Whoever scaled it up and down again is recorded, with a time, as the manager of `spec.replicas`.
 * - `kubectl scale` to 0 leaves that field with no manager. The controller's last status write then gives the time.
 */
function hasStayedDown(workload: Workload, since: number): boolean {
  const { generation, managedFields = [], creationTimestamp = '' } = workload.metadata;
  if (isRunning(workload) || !(Date.parse(creationTimestamp) <= since)) return false;
  const scalers = managedFields.filter((entry) => valueAt(entry, ['fieldsV1', 'f:spec', 'f:replicas']));
  const witnesses =
    scalers.length > 0 ? scalers.filter(({ manager }) => manager !== FIELD_MANAGER) : managedFields;
  return generation === 1 || witnesses.every((entry) => timeAt(entry, 'time') < since);
}

/** `watchedUntil` is the last moment at which a run watched the pods, or `now` if one has done so up to the present. */
export function mayHaveServed(context: Context, watchedUntil: number | 'now'): boolean {
  const { intent, plan, state, reached } = context;
  const bindings = bindingsMade(context);
  if (bindings.length === 0) return false;
  if (!isBefore(reached, 'cleanup') && intent.workloads.awaitsReady) return true;
  if (state.unreadable.includes('Pod') || bindings.some(({ claim }) => claim.namespace !== plan.namespace))
    return true;
  const inPlace = new Set(bindings.filter((one) => isInPlace(state, one)).map(({ claim }) => claim.name));
  const pods = all(state, 'Pod').filter(({ spec }) => claimsOf(spec).some((claim) => inPlace.has(claim)));
  if (pods.some(wasEverReady)) return true;
  if (watchedUntil === 'now') return false;
  // A Job or a bare pod may have run and been deleted since the operation finished with the claim.
  if (pods.length === 0 && !isBefore(reached, 'cleanup')) return true;
  // A later pod may have replaced one that served.
  if (pods.some(({ metadata }) => timeAt(metadata, 'creationTimestamp') > watchedUntil + FIRST_POD_MS))
    return true;
  const workloads = allWorkloads(state).filter((one) =>
    bindings.some(({ claim }) => usesClaim(one, claim.name)),
  );
  const missing = plan.locks.filter((lock) => !named(state, lock.kind, lock.name));
  const isDeletedByUs = (lock: Ref): boolean =>
    isBefore(reached, 'cleanup') && intent.workloads.deleted.some((one) => sameRef(one, lock));
  const isIdle = (workload: Workload): boolean =>
    hasStayedDown(workload, watchedUntil + ROUNDING_MS) ||
    pods.some((pod) => belongsTo(pod, refOf(workload)));
  // Assume that it has served unless the workloads show otherwise. A bare pod leaves no trace once it is deleted.
  return workloads.length + missing.length === 0 || !workloads.every(isIdle) || !missing.every(isDeletedByUs);
}
