import { isRestart } from '../engine/plan/intent.ts';
import { byStage, type PlannedStep, hasPhases } from '../engine/plan/plan.ts';
import { named } from '../kube/objects/cluster-state.ts';
import { ref, targetOf } from '../kube/objects/kinds.ts';
import { policyOf } from '../kube/objects/volumes.ts';
import { laterStamps, stampOf } from '../storage/stamp.ts';
import { traitsOf } from '../storage/traits.ts';
import { followClaims } from './claims.ts';
import {
  findLive,
  type RecoveryContext,
  type RecoveryInputs,
  type RevisedPlan,
  undoesOnlyPreparation,
  type WorkloadRecovery,
} from './context.ts';
import { followCronJobs } from './cron-jobs.ts';
import { followFinishedPods } from './finished-pods.ts';
import { recoverReplicas } from './replicas.ts';
import { followServices } from './services.ts';
import { followClaimTemplates, notMigratedSince, protectStatefulSets } from './statefulsets.ts';
import { holdOwnersBack } from './unpausing.ts';
import { recoverUsers } from './users.ts';

/**
 * Whether a rollback can skip the step because the operation never got past `prepare`. Nothing has been moved by then.
 * A volume without the operation's stamp is left alone, since it may belong to another operation.
 */
function isNeedlessInRollback(
  { intent, state, stamp, reached }: RecoveryContext,
  step: PlannedStep,
): boolean {
  if (reached !== 'prepare') return false;
  if (['create', 'rebind', 'await-release', 'start'].includes(step.action)) return true;
  if (step.action !== 'set-policy' && step.action !== 'edit' && step.action !== 'set-owners') return false;
  const object = step.action === 'set-policy' ? ref('PersistentVolume', step.volume) : step.object;
  const claim = object.kind === 'PersistentVolumeClaim' ? named(state, object.kind, object.name) : undefined;
  const volume = named(
    state,
    'PersistentVolume',
    object.kind === 'PersistentVolume' ? object.name : claim?.spec.volumeName,
  );
  const isStampedFirst =
    step.action === 'set-policy'
      ? step.policy !== 'Retain'
      : intent.storage.volumes.has(volume?.metadata.name ?? '');
  return volume !== undefined && !stampOf(volume, stamp) && isStampedFirst;
}

/** A later `retain` or `migrate` that is still in effect needs the volume to stay Retain. */
function overridesLaterRetain({ state, stamp }: RecoveryContext, step: PlannedStep): boolean {
  const volume =
    step.action === 'set-policy' && step.policy !== 'Retain'
      ? named(state, 'PersistentVolume', step.volume)
      : undefined;
  if (!volume || policyOf(volume) !== 'Retain' || traitsOf(stamp).onlySetsPolicies) return false;
  return laterStamps(volume, stamp).some((later) => traitsOf(later).keepsVolumesRetained);
}

/** How an operation's workloads are stopped and started, unless it has a way of its own. */
export const restartWhatUsesClaims: WorkloadRecovery = (context, revised, inputs) =>
  (hasPhases(revised.steps) ? recoverReplicas : recoverUsers)(context, revised, inputs);

/** The stored steps, without those that are always planned anew and those that a rollback must not take. */
function draft(context: RecoveryContext, stored: PlannedStep[]): RevisedPlan {
  const { plan, state, rollingBack } = context;
  const steps = stored
    .filter(({ action }) => action !== 'protect-claims' && action !== 'unprotect-claims')
    .filter(
      (step) => !rollingBack || !(isNeedlessInRollback(context, step) || overridesLaterRetain(context, step)),
    );
  const locks = (undoesOnlyPreparation(context) ? [] : plan.locks)
    .flatMap((lock) => findLive(state, lock) ?? [])
    .map((live) => targetOf<'Deployment' | 'StatefulSet'>(live));
  return { steps, findings: [], locks, replicasToRestore: { ...context.replicasToRestore } };
}

/**
 * Plans a resume or a rollback. The stored steps are the draft. The users of the claims, their replica counts, and all
 * uids and policies come from the live cluster.
 */
export async function planRecovery(
  context: RecoveryContext,
  inputs: RecoveryInputs,
): Promise<RevisedPlan & { swaps: boolean }> {
  const revised = draft(context, inputs.steps);
  revised.findings.push(...notMigratedSince(context, revised));
  // Revise the storage steps first: workloads need to be stopped only if the swap has work left.
  followClaims(context, revised);
  followClaimTemplates(context, revised);
  followServices(context, revised);
  const swaps = await (inputs.recoverWorkloads ?? restartWhatUsesClaims)(context, revised, inputs);
  followCronJobs(context, revised);
  followFinishedPods(context, revised);
  // This comes late, because it protects the claims of the StatefulSets that the steps above stop or delete.
  protectStatefulSets(context, revised);
  holdOwnersBack(context, revised);
  const steps = revised.steps.filter((step) => !(revised.leavesStopped && isRestart(step)));
  return { ...revised, steps: byStage(steps), swaps };
}
