import { laterStamps, stampOf } from '../storage/stamp.ts';
import { named } from '../kube/objects/cluster-state.ts';
import { ref, targetOf } from '../kube/objects/kinds.ts';
import { policyOf } from '../kube/objects/volumes.ts';
import { storageOf } from '../engine/plan/outcome.ts';
import { byStage, isRetentionEdit, type PlannedStep } from '../engine/plan/plan.ts';
import { followClaims } from './claims.ts';
import { findLive, type RecoveryContext, type RecoveryInputs, type RevisedPlan } from './context.ts';
import { followClaimTemplates, notMigratedSince, protectStatefulSets } from './statefulsets.ts';
import { recoverUsers } from './users.ts';

/**
 * Before its first stop an operation has moved nothing, and a volume without its stamp may belong to another operation.
 */
function isNeedlessInRollback({ plan, state, stamp, reached }: RecoveryContext, step: PlannedStep): boolean {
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
      : storageOf(plan).volumes.has(volume?.metadata.name ?? '');
  return volume !== undefined && !stampOf(volume, stamp) && isStampedFirst;
}

/** A later `retain` or `migrate` that is still in effect needs the volume to stay Retain. */
function overridesLaterRetain({ state, stamp }: RecoveryContext, step: PlannedStep): boolean {
  const volume =
    step.action === 'set-policy' && step.policy !== 'Retain'
      ? named(state, 'PersistentVolume', step.volume)
      : undefined;
  if (!volume || policyOf(volume) !== 'Retain' || stamp.command === 'retain') return false;
  return laterStamps(volume, stamp).some(({ command }) => command === 'retain' || command === 'migrate');
}

function isPlannedAnew({ plan }: RecoveryContext, step: PlannedStep): boolean {
  return (
    step.action === 'protect-claims' || step.action === 'unprotect-claims' || isRetentionEdit(step, plan)
  );
}

/**
 * Plans a resume or a rollback. The stored steps give the intent. The users of the claims, their replica counts, and
 * all uids and policies come from the live cluster.
 */
export async function planRecovery(
  context: RecoveryContext,
  inputs: RecoveryInputs,
): Promise<RevisedPlan & { swaps: boolean }> {
  const { plan, state, rollingBack, reached } = context;
  const steps = inputs.steps.filter(
    (step) =>
      !isPlannedAnew(context, step) &&
      !(rollingBack && (isNeedlessInRollback(context, step) || overridesLaterRetain(context, step))),
  );
  const isUntouched = rollingBack && reached === 'prepare';
  const locks = isUntouched
    ? []
    : plan.locks
        .flatMap((lock) => findLive(state, lock) ?? [])
        .map((live) => targetOf<'Deployment' | 'StatefulSet'>(live));
  const revised: RevisedPlan = {
    steps,
    findings: [],
    locks,
    replicasToRestore: { ...context.replicasToRestore },
  };
  revised.findings.push(...notMigratedSince(context, revised));
  followClaims(context, revised);
  followClaimTemplates(context, revised);
  const swaps = await (inputs.recoverWorkloads ?? recoverUsers)(context, revised, inputs);
  protectStatefulSets(context, revised);
  return { ...revised, steps: byStage(revised.steps), swaps };
}
