import { ref } from '../../model/kinds.ts';
import { movesData, storageOf } from '../../model/outcome.ts';
import { byStage, type PlannedStep } from '../../model/plan.ts';
import { named } from '../../model/snapshot.ts';
import { laterStamps, stampOf } from '../../model/stamp.ts';
import { policyOf } from '../../model/volumes.ts';
import { isRetentionEdit } from '../../steps/protect-claims.ts';
import { targetOf } from '../draft.ts';
import { followClaims } from './claims.ts';
import { resumeMigration, rollBackMigration, stopReturnedDeployment } from './migration.ts';
import { living, type Revision, type Situation } from './situation.ts';
import { followClaimTemplates, protectStatefulSets } from './statefulsets.ts';
import { repointUsers, restartUsers, usersToday } from './users.ts';

/** Before its first stop an operation has moved nothing, and a volume that it has not stamped may be a rival's. */
function isNeedlessUndo({ plan, snapshot, stamp, reached }: Situation, step: PlannedStep): boolean {
  if (reached !== 'prepare') return false;
  if (['create', 'rebind', 'await-release', 'start'].includes(step.action)) return true;
  if (step.action !== 'set-policy' && step.action !== 'edit' && step.action !== 'set-owners') return false;
  const object = step.action === 'set-policy' ? ref('PersistentVolume', step.volume) : step.object;
  const claim =
    object.kind === 'PersistentVolumeClaim' ? named(snapshot, object.kind, object.name) : undefined;
  const volume = named(
    snapshot,
    'PersistentVolume',
    object.kind === 'PersistentVolume' ? object.name : claim?.spec.volumeName,
  );
  const isStampedFirst =
    step.action === 'set-policy'
      ? step.policy !== 'Retain'
      : storageOf(plan).volumes.has(volume?.metadata.name ?? '');
  return volume !== undefined && !stampOf(volume, stamp) && isStampedFirst;
}

/** An operation that has come since, and stands, has its own reason for Retain. */
function overridesLaterRetain({ snapshot, stamp }: Situation, step: PlannedStep): boolean {
  const volume =
    step.action === 'set-policy' && step.policy !== 'Retain'
      ? named(snapshot, 'PersistentVolume', step.volume)
      : undefined;
  if (!volume || policyOf(volume) !== 'Retain' || stamp.command === 'retain') return false;
  return laterStamps(volume, stamp).some(({ command }) => command === 'retain' || command === 'migrate');
}

function isPlannedAnew({ plan }: Situation, step: PlannedStep): boolean {
  return (
    step.action === 'protect-claims' || step.action === 'unprotect-claims' || isRetentionEdit(step, plan)
  );
}

export interface RecoveryInputs {
  /** Those of the direction, as they were planned. */
  steps: PlannedStep[];
  /** Of a migration's StatefulSet, when it had started. */
  fingerprint?: string;
  /** Asks each step of the `swap` stage whether it is done. */
  hasSwapWork: (steps: PlannedStep[]) => Promise<boolean>;
}

/**
 * Plans a resume or a rollback. The stored steps say what is meant; who uses the claims, with how many replicas, under
 * which uids and policies, is taken from the cluster as it is now.
 */
export async function planRecovery(
  situation: Situation,
  inputs: RecoveryInputs,
): Promise<Revision & { swaps: boolean }> {
  const { plan, snapshot, undoing, reached } = situation;
  const steps = inputs.steps.filter(
    (step) =>
      !isPlannedAnew(situation, step) &&
      !(undoing && (isNeedlessUndo(situation, step) || overridesLaterRetain(situation, step))),
  );
  const isUntouched = undoing && reached === 'prepare';
  const locks = isUntouched
    ? []
    : plan.locks
        .flatMap((lock) => living(snapshot, lock) ?? [])
        .map((live) => targetOf<'Deployment' | 'StatefulSet'>(live));
  const revision: Revision = { steps, findings: [], locks, owed: { ...situation.owed } };
  const isMigration = plan.request.command === 'migrate';
  const restarts = movesData(plan) && !isMigration && !isUntouched;
  followClaims(situation, revision);
  followClaimTemplates(situation, revision);
  const users = restarts ? usersToday(situation, revision) : [];
  if (restarts) repointUsers(situation, revision, users);
  if (isMigration && undoing) rollBackMigration(situation, revision, inputs.fingerprint);
  else if (isMigration) resumeMigration(situation, revision);
  const swaps = await inputs.hasSwapWork(revision.steps);
  if (restarts) restartUsers(situation, revision, users, swaps);
  if (isMigration && undoing && swaps) stopReturnedDeployment(situation, revision);
  protectStatefulSets(situation, revision);
  return { ...revision, steps: byStage(revision.steps), swaps };
}
