import { fingerprint, fingerprintToStop } from '../../bookkeeping/fingerprint.ts';
import { stampOf } from '../../bookkeeping/stamp.ts';
import { all, workloadsWhere } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf, sameRef, targetOf, type Ref } from '../../kube/objects/kinds.ts';
import { refersTo } from '../../kube/objects/pod-references.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { workloadKey } from '../../kube/objects/release.ts';
import { claimTemplatesOf, isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Deployment, StatefulSet, Workload } from '../../kube/objects/types.ts';
import { firstOrdinal, RETAIN_CLAIMS, templateClaims } from '../../kube/objects/volumes.ts';
import {
  isAllReady,
  isRunning,
  isWorkload,
  stoppedReplicas,
  usesClaim,
} from '../../kube/objects/workloads.ts';
import { error, type Finding, info } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { bindingsOf, storageOf } from '../../plan/outcome.ts';
import { isBefore, type PlannedStep } from '../../plan/plan.ts';
import { mapTargets } from '../../plan/references.ts';
import {
  findLive,
  type RecoveryContext,
  type RevisedPlan,
  type WorkloadRecovery,
} from '../../planning/recovery/context.ts';
import {
  isInPlace,
  isReplacement,
  manifestIn,
  replacesWorkload,
  workloadCreation,
} from '../../planning/recovery/sides.ts';
import { recoverUsers } from '../../planning/recovery/users.ts';
import { keepEdits } from './later-edits.ts';
import { holdDefinitionBack, holdSourceBack } from './rollback-and-source.ts';

type Start = Extract<PlannedStep, { action: 'start' }>;

/** The two workloads, as far as they exist now. */
interface Live {
  original?: Workload;
  /** The one that the migration created, or one that has since taken its name and its claims. */
  replacement?: Workload;
  /** Any other of the replacement's name. */
  unrelated?: Workload;
}

function findWorkloads(context: RecoveryContext): Live {
  const { plan, state, stamp, reached } = context;
  const [original, other] = [plan.subject, workloadCreation(plan.steps)?.object].map(
    (target) => target && findLive(state, target as Ref<'Deployment' | 'StatefulSet'>),
  );
  if (!other) return { original };
  if (isInPlace(plan)) return isReplacement(context, other) ? { replacement: other } : { original };
  const usesMigratedClaims =
    !isBefore(reached, 'start') && bindingsOf(plan, false).some(({ claim }) => usesClaim(other, claim.name));
  return stampOf(other, stamp)?.made || usesMigratedClaims
    ? { original, replacement: other }
    : { original, unrelated: other };
}

/** Aims the steps at the live workload, except one that creates its namesake. */
function retarget(revised: RevisedPlan, workload: Workload, namesake?: string): void {
  const target = targetOf(workload);
  revised.steps = revised.steps.map((step) =>
    step.action === 'create' && step.manifest === namesake
      ? step
      : mapTargets(step, (one) => (sameRef(one, target) ? target : one)),
  );
}

/** In place, once the replacement exists: the steps that were meant for the original must not take it for that. */
function forgetOriginal(revised: RevisedPlan, replacement: Workload): void {
  const owed = revised.steps.find((step) => step.action === 'start')?.replicas ?? 0;
  revised.steps = revised.steps.flatMap((step): PlannedStep[] => {
    if (step.action === 'delete' && isWorkload(step.object)) return [];
    if (step.action !== 'stop') return [step];
    return [{ action: 'stop', stage: step.stage, workload: targetOf(replacement), disks: step.disks, owed }];
  });
}

/** An original that has been created again just as it was is still the one that the replacement was planned from. */
function resumeMigration(
  { plan }: RecoveryContext,
  revised: RevisedPlan,
  { original, replacement, unrelated }: Live,
): void {
  const stop = plan.steps.find((step) => step.action === 'stop');
  if (original && stop?.fingerprint === fingerprintToStop(original))
    retarget(revised, original, workloadCreation(plan.steps)?.manifest);
  if (replacement) retarget(revised, replacement);
  if (replacement && isInPlace(plan)) forgetOriginal(revised, replacement);
  if (!unrelated) return;
  const message = `Someone else has created a ${unrelated.kind} of this name.`;
  revised.findings.push(error('name-taken', kindName(unrelated), message, 'Delete it, or roll back.'));
}

/**
 * The original's replica count after a rollback. Between a Deployment and claim templates only the first replica has
 * the old data, so replicas that were added since are not kept.
 */
function replicasAfterRollback(
  context: RecoveryContext,
  start: Start,
  replacement: Workload | undefined,
): number {
  const { plan, replicasToRestore, reached } = context;
  const recorded = replicasToRestore[workloadKey(start.workload)];
  const isInCharge =
    replacement && (isRunning(replacement) || (recorded === undefined && !isBefore(reached, 'cleanup')));
  if (!isInCharge || isBefore(reached, 'start')) return recorded ?? start.replicas;
  const today = isRunning(replacement)
    ? (replacement.spec.replicas ?? 1)
    : (stoppedReplicas(replacement) ?? 0);
  if (today === plan.steps.find((step) => step.action === 'start')?.replicas) return start.replicas;
  const hasTemplates = [replacement, manifestIn(plan, plan.undo)].some(
    (one) => one && claimTemplatesOf(one).length > 0,
  );
  return hasTemplates && replacement.kind !== plan.subject.kind
    ? Math.min(today, Math.max(start.replicas, 1))
    : today;
}

/** A replica that was added after the migration has claims for which the rollback has no steps. */
function noReplicaIsStranded(
  { plan, state }: RecoveryContext,
  original: Workload,
  replacement: Workload,
  replicas: number,
): Finding[] {
  if (!isStatefulSet(original) || !isStatefulSet(replacement)) return [];
  const claims = templateClaims(replacement, all(state, 'PersistentVolumeClaim'));
  const known = claims.filter(({ claim }) => storageOf(plan).claims.has(claim.metadata.name));
  const added = claims.filter(
    (one) =>
      !known.includes(one) &&
      known.some(({ template }) => template === one.template) &&
      !usesClaim(original, one.claim.metadata.name),
  );
  const most = Math.min(...added.map(({ ordinal }) => ordinal - firstOrdinal(replacement)));
  if (replicas <= most) return [];
  const patch = JSON.stringify({
    spec: { replicas: most, persistentVolumeClaimRetentionPolicy: RETAIN_CLAIMS },
  });
  const message = `It has got replicas since, which would start without their data: ${added.map(({ claim }) => kindName(claim)).join(', ')}.`;
  const fix = [
    'To take all data back, migrate it to the old names. To roll back without those replicas, first:',
    shell`kubectl patch ${kubectlArgs(replacement)} -p ${patch}`,
  ];
  return [error('replicas-added', kindName(replacement), message, fix)];
}

/** `started` is the replacement's fingerprint when it had started. */
function rollBackMigration(
  context: RecoveryContext,
  revised: RevisedPlan,
  { original, replacement, unrelated }: Live,
  started: string | undefined,
): void {
  const { plan } = context;
  const isForReplacement = (step: PlannedStep): boolean =>
    step.action === 'keep-claims' ||
    step.action === 'stop' ||
    (step.action === 'delete' && isWorkload(step.object));
  if (isInPlace(plan) && !replacement)
    revised.steps = revised.steps.filter((step) => !isForReplacement(step));
  if (original) retarget(revised, original);
  if (replacement) retarget(revised, replacement, workloadCreation(plan.undo)?.manifest);
  const start = revised.steps.find((step) => step.action === 'start');
  if (!start) return;
  const replicas =
    original && isRunning(original)
      ? (original.spec.replicas ?? 1)
      : replicasAfterRollback(context, start, replacement);
  revised.replicasToRestore[workloadKey(start.workload)] = replicas;
  const awaitReady =
    start.awaitReady || (replacement !== undefined && isRunning(replacement) && isAllReady(replacement));
  revised.steps = revised.steps.map((step): PlannedStep => {
    if (step === start)
      return { ...start, replicas, awaitReady, replaces: unrelated ? undefined : start.replaces };
    if (!replacement || !isForReplacement(step)) return step;
    // The replacement will be deleted, so the steps must notice any change to it after this plan.
    const asItIs = { fingerprint: fingerprintToStop(replacement), replicas: replacement.spec.replicas };
    if (step.action === 'stop') return { ...step, ...asItIs };
    return step.action === 'delete' ? { ...step, ...asItIs, replicas: 0 } : step;
  });
  const restored = original ?? manifestIn(plan, plan.undo);
  if (!replacement || !restored) return;
  revised.locks.push(targetOf(replacement));
  revised.findings.push(...noReplicaIsStranded(context, restored, replacement, replicas));
  keepEdits(
    context,
    revised,
    { original: restored, live: replacement },
    started !== undefined && fingerprint(replacement) !== started,
  );
}

/**
 * Applying an old manifest starts the original on an empty claim, which cannot be replaced until it has stopped. A
 * StatefulSet that is still parked would never replace the gated pods that it has got.
 */
function stopReturnedOriginal(revised: RevisedPlan, original: Workload, swaps: boolean): void {
  const start = revised.steps.find((step) => step.action === 'start');
  const hasGatedPods =
    isStatefulSet(original) && isParked(original.spec.template.spec) && original.spec.replicas !== 0;
  if (!start || !(hasGatedPods || (swaps && isRunning(original)))) return;
  revised.steps = [
    {
      action: 'stop',
      stage: 'stop',
      workload: targetOf(original),
      disks: start.disks,
      park: hasGatedPods || undefined,
    },
    ...revised.steps.map((step) =>
      step.action === 'await-release' ? { ...step, unlessRunning: undefined } : step,
    ),
  ];
}

/** What the migration created for the new pod stays, if another workload has come to need it. */
function keepWhatOthersNeed({ state }: RecoveryContext, revised: RevisedPlan, { replacement }: Live): void {
  revised.steps = revised.steps.filter((step) => {
    if (step.action !== 'delete' || step.object.kind === 'PersistentVolumeClaim') return true;
    const users = workloadsWhere(state, (pod) => refersTo(pod, step.object)).filter(
      (one) => one !== replacement,
    );
    const message = `It is kept, since it is used by ${users.map(kindName).join(', ')}.`;
    if (users.length > 0) revised.findings.push(info('still-used', kindName(step.object), message));
    return users.length === 0;
  });
}

const recoverReplacement: WorkloadRecovery = async (context, revised, inputs) => {
  const { plan } = context;
  const live = findWorkloads(context);
  if (!context.rollingBack) {
    resumeMigration(context, revised, live);
    return inputs.hasSwapWork(revised.steps);
  }
  rollBackMigration(context, revised, live, inputs.fingerprint);
  keepWhatOthersNeed(context, revised, live);
  const [original, manifest] = [live.original ?? manifestIn(plan, plan.undo), manifestIn(plan, plan.steps)];
  if (original && manifest && !live.unrelated && !isInPlace(plan))
    await holdSourceBack(
      context,
      revised,
      { original, replacement: refOf(manifest), live: live.replacement },
      inputs.sources,
    );
  const swaps = await inputs.hasSwapWork(revised.steps);
  if (live.original) stopReturnedOriginal(revised, live.original, swaps);
  return swaps;
};

/** A migration that only hands claims over, or keeps its pods, is recovered as a `rename` or a `resize` is. */
export const recoverMigration: WorkloadRecovery = (context, revised, inputs) => {
  if (context.rollingBack && isInPlace(context.plan)) holdDefinitionBack(context, revised);
  return (replacesWorkload(context.plan) ? recoverReplacement : recoverUsers)(context, revised, inputs);
};
