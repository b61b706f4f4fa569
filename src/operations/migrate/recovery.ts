import { fingerprint, fingerprintToStop } from '../../bookkeeping/fingerprint.ts';
import { stampOf } from '../../bookkeeping/stamp.ts';
import { workloadsWhere } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf, sameRef, targetOf, type Ref } from '../../kube/objects/kinds.ts';
import { copyableMarks, withLabels } from '../../kube/objects/metadata.ts';
import { refersTo } from '../../kube/objects/pod-references.ts';
import { containersOf } from '../../kube/objects/pods.ts';
import { workloadKey } from '../../kube/objects/release.ts';
import { selects } from '../../kube/objects/selectors.ts';
import type { Deployment, StatefulSet, Workload } from '../../kube/objects/types.ts';
import { isAllReady, isRunning, stoppedReplicas, usesClaim } from '../../kube/objects/workloads.ts';
import { error, info, warning } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { allSourcesOf } from '../../owners/sources.ts';
import { bindingsOf } from '../../plan/outcome.ts';
import { isBefore, type PlannedStep } from '../../plan/plan.ts';
import { mapTargets } from '../../plan/references.ts';
import { editOf } from '../../planning/builder.ts';
import {
  findLive,
  type RecoveryContext,
  type RevisedPlan,
  type WorkloadRecovery,
} from '../../planning/recovery/context.ts';
import { sameJson, type Path } from '../../plumbing/json.ts';
import { carryChanges } from '../../plumbing/merge.ts';
import type { Edit } from '../../steps/edit.ts';
import { holdSourceBack, type Workloads } from './rollback-and-source.ts';

type Start = Extract<PlannedStep, { action: 'start' }>;

function manifestOf<T extends Workload>(
  { plan }: RecoveryContext,
  kind: 'Deployment' | 'StatefulSet',
): T | undefined {
  return Object.values(plan.objects).find((object): object is T => object.kind === kind);
}

/** The migration's StatefulSet: the one that it created, or one that has since taken its name and its claims. */
function statefulSetOf(context: RecoveryContext): { live?: StatefulSet; unrelated?: StatefulSet } {
  const { plan, state, stamp, reached } = context;
  const manifest = manifestOf(context, 'StatefulSet');
  const live = manifest && findLive(state, refOf<'StatefulSet'>(manifest));
  if (!live || stampOf(live, stamp)?.made) return { live };
  const usesMigratedClaims =
    !isBefore(reached, 'start') && bindingsOf(plan, false).some(({ claim }) => usesClaim(live, claim.name));
  return usesMigratedClaims ? { live } : { unrelated: live };
}

function deploymentOf(context: RecoveryContext): Deployment | undefined {
  return (
    findLive(context.state, context.plan.subject as Ref<'Deployment'>) ?? manifestOf(context, 'Deployment')
  );
}

function workloadsOf(context: RecoveryContext): Workloads | undefined {
  const [deployment, manifest] = [deploymentOf(context), manifestOf(context, 'StatefulSet')];
  const { live, unrelated } = statefulSetOf(context);
  return deployment && manifest && !unrelated
    ? { deployment, statefulSet: refOf(manifest), live }
    : undefined;
}

function retarget(revised: RevisedPlan, workload: Workload): void {
  const target = targetOf(workload);
  revised.steps = revised.steps.map((step) =>
    mapTargets(step, (one) => (sameRef(one, target) ? target : one)),
  );
}

/** A Deployment that has been created again just as it was is still the one that the StatefulSet was planned from. */
function resumeMigration(context: RecoveryContext, revised: RevisedPlan): void {
  const { plan, state } = context;
  const deployment = findLive(state, plan.subject as Ref<'Deployment'>);
  const { live, unrelated } = statefulSetOf(context);
  const stop = plan.steps.find((step) => step.action === 'stop');
  if (deployment && stop?.fingerprint === fingerprint(deployment)) retarget(revised, deployment);
  if (live) retarget(revised, live);
  if (!unrelated) return;
  const message = 'Someone else has created a StatefulSet of this name.';
  revised.findings.push(error('name-taken', kindName(unrelated), message, 'Delete it, or roll back.'));
}

/**
 * The Deployment's replica count after a rollback. With claim templates only replica 0 has the old data, so replicas
 * that were added since are not kept.
 */
function replicasAfterRollback(
  context: RecoveryContext,
  start: Start,
  statefulSet: StatefulSet | undefined,
): number {
  const { plan, replicasToRestore, reached } = context;
  const recorded = replicasToRestore[workloadKey(start.workload)];
  const isInCharge =
    statefulSet && (isRunning(statefulSet) || (recorded === undefined && !isBefore(reached, 'cleanup')));
  if (!isInCharge || isBefore(reached, 'start')) return recorded ?? start.replicas;
  const today = isRunning(statefulSet)
    ? (statefulSet.spec.replicas ?? 1)
    : (stoppedReplicas(statefulSet) ?? 0);
  if (today === plan.steps.find((step) => step.action === 'start')?.replicas) return start.replicas;
  return statefulSet.spec.volumeClaimTemplates?.length ? Math.min(today, Math.max(start.replicas, 1)) : today;
}

function isValid(
  { selector }: Deployment['spec'],
  { metadata, spec }: Deployment['spec']['template'],
): boolean {
  const uses = containersOf(spec).flatMap(({ volumeMounts = [], volumeDevices = [] }) => [
    ...volumeMounts,
    ...volumeDevices,
  ]);
  return (
    selects(selector, metadata?.labels) &&
    uses.every((use) => spec.volumes?.some(({ name }) => name === use.name))
  );
}

/** The step that copies the StatefulSet's later edits to the Deployment; `cannot` if they do not apply to it. */
function carryEditsBack(
  context: RecoveryContext,
  live: StatefulSet,
  deployment: Deployment,
): Edit | 'cannot' | undefined {
  const { plan, state, labels } = context;
  const manifest = manifestOf<StatefulSet>(context, 'StatefulSet');
  // If a chart or repository defines the Deployment, that definition wins.
  const hasSource = plan.request.fromManifests || allSourcesOf(state, deployment).length > 0;
  if (!manifest || hasSource || isRunning(deployment)) return 'cannot';
  const template = carryChanges(manifest.spec.template, live.spec.template, deployment.spec.template);
  if (!isValid(deployment.spec, template)) return 'cannot';
  const [before, after] = [
    copyableMarks(withLabels(manifest, labels).metadata),
    copyableMarks(live.metadata),
  ];
  const marks = (['labels', 'annotations'] as const).flatMap((field) =>
    Object.keys({ ...before[field], ...after[field] })
      .filter((key) => !sameJson(before[field]?.[key], after[field]?.[key]))
      .map((key): [Path, unknown] => [['metadata', field, key], after[field]?.[key]]),
  );
  return editOf(deployment, `Copy the edits of ${kindName(live)} to ${kindName(deployment)}`, [
    [['spec', 'template'], template],
    ...marks,
  ]);
}

function keepEdits(
  context: RecoveryContext,
  revised: RevisedPlan,
  live: StatefulSet,
  wasEdited: boolean,
): void {
  const deployment = deploymentOf(context);
  const edit = deployment ? carryEditsBack(context, live, deployment) : 'cannot';
  if (edit && edit !== 'cannot') revised.steps.push({ ...edit, stage: 'prepare' });
  if (!wasEdited) return;
  const mapping =
    edit === 'cannot'
      ? 'the rollback does not carry that back'
      : 'only its pod template, labels and annotations carry back';
  const fix = ['To keep a copy:', shell`kubectl get ${kubectlArgs(live)} -o yaml`];
  revised.findings.push(
    warning('edited-since', kindName(live), `It has been edited since it was started, and ${mapping}.`, fix),
  );
}

/** `started` is the StatefulSet's fingerprint when it had started. */
function rollBackMigration(
  context: RecoveryContext,
  revised: RevisedPlan,
  started: string | undefined,
): void {
  const { plan, state } = context;
  const deployment = findLive(state, plan.subject as Ref<'Deployment'>);
  const { live, unrelated } = statefulSetOf(context);
  for (const workload of [deployment, live]) if (workload) retarget(revised, workload);
  const start = revised.steps.find((step) => step.action === 'start');
  if (!start) return;
  const replicas =
    deployment && isRunning(deployment)
      ? (deployment.spec.replicas ?? 1)
      : replicasAfterRollback(context, start, live);
  revised.replicasToRestore[workloadKey(start.workload)] = replicas;
  const awaitReady = start.awaitReady || (live !== undefined && isRunning(live) && isAllReady(live));
  revised.steps = revised.steps.map((step): PlannedStep => {
    if (step === start)
      return { ...start, replicas, awaitReady, replaces: unrelated ? undefined : start.replaces };
    // The StatefulSet will be deleted, so the steps must notice any change to it after this plan.
    const asItIs = live && { fingerprint: fingerprintToStop(live), replicas: live.spec.replicas };
    if (step.action === 'stop') return { ...step, ...asItIs };
    return step.action === 'delete' && step.object.kind === 'StatefulSet' && asItIs
      ? { ...step, ...asItIs, replicas: 0 }
      : step;
  });
  if (!live) return;
  revised.locks.push(targetOf(live));
  keepEdits(context, revised, live, started !== undefined && fingerprint(live) !== started);
}

/** Applying an old manifest starts the Deployment on an empty claim. Stop it, so that the claim can be replaced. */
function stopReturnedDeployment({ plan, state }: RecoveryContext, revised: RevisedPlan): void {
  const deployment = findLive(state, plan.subject as Ref<'Deployment'>);
  const start = revised.steps.find((step) => step.action === 'start');
  if (!deployment || !isRunning(deployment) || !start) return;
  revised.steps = [
    { action: 'stop', stage: 'stop', workload: targetOf(deployment), disks: start.disks },
    ...revised.steps.map((step) =>
      step.action === 'await-release' ? { ...step, unlessRunning: undefined } : step,
    ),
  ];
}

/** What the migration created for the new pod stays, if another workload has come to need it. */
function keepWhatOthersNeed(context: RecoveryContext, revised: RevisedPlan): void {
  const { live } = statefulSetOf(context);
  revised.steps = revised.steps.filter((step) => {
    if (step.action !== 'delete' || step.object.kind === 'PersistentVolumeClaim') return true;
    const users = workloadsWhere(context.state, (pod) => refersTo(pod, step.object)).filter(
      (one) => one !== live,
    );
    const message = `It is kept, since it is used by ${users.map(kindName).join(', ')}.`;
    if (users.length > 0) revised.findings.push(info('still-used', kindName(step.object), message));
    return users.length === 0;
  });
}

export const recoverMigration: WorkloadRecovery = async (context, revised, inputs) => {
  if (context.rollingBack) rollBackMigration(context, revised, inputs.fingerprint);
  else resumeMigration(context, revised);
  if (context.rollingBack) {
    keepWhatOthersNeed(context, revised);
    const workloads = workloadsOf(context);
    if (workloads) await holdSourceBack(context, revised, workloads, inputs.sources);
  }
  const swaps = await inputs.hasSwapWork(revised.steps);
  if (context.rollingBack && swaps) stopReturnedDeployment(context, revised);
  return swaps;
};
