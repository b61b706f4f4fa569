import { isBefore, type PlannedStep, type PlannedStepOf } from '../../engine/plan/plan.ts';
import { all, workloadsWhere } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, targetOf } from '../../kube/objects/kinds.ts';
import { refersTo } from '../../kube/objects/pod-references.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { workloadKey } from '../../kube/objects/release.ts';
import { claimTemplatesOf, isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { firstOrdinal, RETAIN_CLAIMS, templateClaims } from '../../kube/objects/volumes.ts';
import {
  isAllReady,
  isRunning,
  isWorkload,
  stoppedReplicas,
  usesClaim,
  servingOf,
} from '../../kube/objects/workloads.ts';
import { error, type Finding, info } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import type { RecoveryContext, RevisedPlan } from '../../recovery/context.ts';
import { manifestsOf } from '../../recovery/sides.ts';
import { fingerprint, fingerprintToStop } from '../../storage/fingerprint.ts';
import { keepEdits } from './later-edits.ts';
import { aimAt, type LiveWorkloads } from './live-workloads.ts';

type Start = PlannedStepOf<'start'>;

/**
 * The original's replica count after a rollback. If the migration was between a Deployment and a StatefulSet with
 * claim templates, only the first replica has the old data, so replicas added since are not kept.
 */
function replicasAfterRollback(
  context: RecoveryContext,
  start: Start,
  replacement: Workload | undefined,
): number {
  const { intent, plan, replicasToRestore, reached } = context;
  const recorded = replicasToRestore[workloadKey(start.workload)];
  const isInCharge =
    replacement && (isRunning(replacement) || (recorded === undefined && !isBefore(reached, 'cleanup')));
  if (!isInCharge || isBefore(reached, 'start')) return recorded ?? start.replicas;
  const today = isRunning(replacement)
    ? (replacement.spec.replicas ?? 1)
    : (stoppedReplicas(replacement) ?? 0);
  if (today === intent.workloads.starts.forward[0]?.replicas) return start.replicas;
  const hasTemplates = [replacement, manifestsOf(context).original].some(
    (one) => one && claimTemplatesOf(one).length > 0,
  );
  return hasTemplates && replacement.kind !== plan.subject.kind
    ? Math.min(today, Math.max(start.replicas, 1))
    : today;
}

/**
 * Refuses the rollback if replicas were added after the migration. The rollback has no steps for their claims, so
 * they would start without their data.
 */
function noReplicaIsStranded(
  { intent, state }: RecoveryContext,
  original: Workload,
  replacement: Workload,
  replicas: number,
): Finding[] {
  if (!isStatefulSet(original) || !isStatefulSet(replacement)) return [];
  const claims = templateClaims(replacement, all(state, 'PersistentVolumeClaim'));
  const planned = intent.storage.claims;
  const known = claims.filter(({ claim }) => planned.has(claim.metadata.name));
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
export function rollBackMigration(
  context: RecoveryContext,
  revised: RevisedPlan,
  { original, replacement, unrelated }: LiveWorkloads,
  started: string | undefined,
): void {
  const { isInPlace, originalManifest } = context.intent.workloads.replacement ?? {};
  const isForReplacement = (step: PlannedStep): boolean =>
    step.action === 'keep-claims' ||
    step.action === 'stop' ||
    (step.action === 'delete' && isWorkload(step.object));
  if (isInPlace && !replacement) revised.steps = revised.steps.filter((step) => !isForReplacement(step));
  if (original) aimAt(revised, original);
  if (replacement) aimAt(revised, replacement, originalManifest);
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
      return {
        ...start,
        replicas,
        awaitReady,
        serving: (replacement && servingOf(replacement)) ?? start.serving,
        replaces: unrelated ? undefined : start.replaces,
      };
    if (!replacement || !isForReplacement(step)) return step;
    // The replacement will be deleted, so the steps must notice any change to it after this plan.
    const asItIs = { fingerprint: fingerprintToStop(replacement), replicas: replacement.spec.replicas };
    if (step.action === 'stop') return { ...step, ...asItIs };
    return step.action === 'delete' ? { ...step, ...asItIs, replicas: 0 } : step;
  });
  const restored = original ?? manifestsOf(context).original;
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
 * Stops an original that someone has started again, in two cases:
 * - An old manifest was applied, and the original runs on an empty claim. That claim cannot be swapped while in use.
 * - A parked StatefulSet was scaled up. It would never replace its gated pods by itself.
 */
export function stopReturnedOriginal(revised: RevisedPlan, original: Workload, swaps: boolean): void {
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

/** The rollback keeps an object that the migration created for the new pod, if another workload now uses it. */
export function keepWhatOthersNeed(
  { state }: RecoveryContext,
  revised: RevisedPlan,
  { replacement }: LiveWorkloads,
): void {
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
