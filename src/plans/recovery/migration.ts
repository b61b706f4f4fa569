import { error, warning } from '../../model/findings.ts';
import { fingerprint, fingerprintToStop } from '../../model/fingerprint.ts';
import { sameJson, type Path } from '../../model/json.ts';
import { address, refOf, sameRef, spell, type Ref } from '../../model/kinds.ts';
import { ownMarks, withLabels } from '../../model/marks.ts';
import { carryChanges } from '../../model/merge.ts';
import type { Deployment, StatefulSet, Workload } from '../../model/objects.ts';
import { bindingsOf } from '../../model/outcome.ts';
import { isBefore, type PlannedStep } from '../../model/plan.ts';
import { containersOf } from '../../model/pods.ts';
import { workloadKey } from '../../model/release.ts';
import { selects } from '../../model/selectors.ts';
import { shell } from '../../model/shell.ts';
import { allSourcesOf } from '../../model/sources.ts';
import { stampOf } from '../../model/stamp.ts';
import { isAllReady, isRunning, stoppedReplicas, usesClaim } from '../../model/workloads.ts';
import type { Edit } from '../../steps/edit.ts';
import { mapTargets } from '../../steps/references.ts';
import { editOf, targetOf } from '../draft.ts';
import { living, type Revision, type Situation } from './situation.ts';

type Start = Extract<PlannedStep, { action: 'start' }>;

function manifestOf<T extends Workload>(
  { plan }: Situation,
  kind: 'Deployment' | 'StatefulSet',
): T | undefined {
  return Object.values(plan.objects).find((object): object is T => object.kind === kind);
}

/** The migration's StatefulSet: the one that it created, or one that has since taken its name and its claims. */
function statefulSetOf(situation: Situation): { live?: StatefulSet; stranger?: StatefulSet } {
  const { plan, snapshot, stamp, reached } = situation;
  const manifest = manifestOf(situation, 'StatefulSet');
  const live = manifest && living(snapshot, refOf<'StatefulSet'>(manifest));
  if (!live || stampOf(live, stamp)?.made) return { live };
  const isHeir =
    !isBefore(reached, 'start') && bindingsOf(plan, false).some(({ claim }) => usesClaim(live, claim.name));
  return isHeir ? { live } : { stranger: live };
}

function retarget(revision: Revision, workload: Workload): void {
  const target = targetOf(workload);
  revision.steps = revision.steps.map((step) =>
    mapTargets(step, (one) => (sameRef(one, target) ? target : one)),
  );
}

/** A Deployment that has been created again just as it was is still the one that the StatefulSet was planned from. */
export function resumeMigration(situation: Situation, revision: Revision): void {
  const { plan, snapshot } = situation;
  const deployment = living(snapshot, plan.subject as Ref<'Deployment'>);
  const { live, stranger } = statefulSetOf(situation);
  const stop = plan.steps.find((step) => step.action === 'stop');
  if (deployment && stop?.fingerprint === fingerprint(deployment)) retarget(revision, deployment);
  if (live) retarget(revision, live);
  if (!stranger) return;
  const message = 'Someone else has created a StatefulSet of this name.';
  revision.findings.push(error('name-taken', spell(stranger), message, 'Delete it, or roll back.'));
}

/** Only replica 0 has the data of a claim that became a template, so further replicas have nothing to go back to. */
function replicasBack(situation: Situation, start: Start, statefulSet: StatefulSet | undefined): number {
  const { plan, owed, reached } = situation;
  const recorded = owed[workloadKey(start.workload)];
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

/** The step that makes in the Deployment the edits that its StatefulSet has had; `cannot` if they would not fit. */
function carryEditsBack(
  situation: Situation,
  live: StatefulSet,
  deployment: Deployment,
): Edit | 'cannot' | undefined {
  const { plan, snapshot, labels } = situation;
  const manifest = manifestOf<StatefulSet>(situation, 'StatefulSet');
  const isGenerated = plan.request.command === 'migrate' && !plan.request.fromManifests;
  // A chart or a repository has its own idea of the Deployment.
  if (!manifest || !isGenerated || isRunning(deployment) || allSourcesOf(snapshot, deployment).length > 0)
    return 'cannot';
  const template = carryChanges(manifest.spec.template, live.spec.template, deployment.spec.template);
  if (!isValid(deployment.spec, template)) return 'cannot';
  const [before, after] = [ownMarks(withLabels(manifest, labels).metadata), ownMarks(live.metadata)];
  const marks = (['labels', 'annotations'] as const).flatMap((field) =>
    Object.keys({ ...before[field], ...after[field] })
      .filter((key) => !sameJson(before[field]?.[key], after[field]?.[key]))
      .map((key): [Path, unknown] => [['metadata', field, key], after[field]?.[key]]),
  );
  return editOf(deployment, `Make in ${spell(deployment)} the edits that ${spell(live)} has had`, [
    [['spec', 'template'], template],
    ...marks,
  ]);
}

function keepEdits(situation: Situation, revision: Revision, live: StatefulSet, wasEdited: boolean): void {
  const deployment =
    living(situation.snapshot, situation.plan.subject as Ref<'Deployment'>) ??
    manifestOf<Deployment>(situation, 'Deployment');
  const edit = deployment ? carryEditsBack(situation, live, deployment) : 'cannot';
  if (edit && edit !== 'cannot') revision.steps.push({ ...edit, stage: 'prepare' });
  if (!wasEdited) return;
  const fate =
    edit === 'cannot'
      ? 'the rollback does not carry that back'
      : 'only its pod template, labels and annotations carry back';
  const fix = ['To keep a copy:', shell`kubectl get ${address(live)} -o yaml`];
  revision.findings.push(
    warning('edited-since', spell(live), `It has been edited since it was started, and ${fate}.`, fix),
  );
}

/** `started` is the StatefulSet's fingerprint when it had started. */
export function rollBackMigration(
  situation: Situation,
  revision: Revision,
  started: string | undefined,
): void {
  const { plan, snapshot } = situation;
  const deployment = living(snapshot, plan.subject as Ref<'Deployment'>);
  const { live, stranger } = statefulSetOf(situation);
  for (const workload of [deployment, live]) if (workload) retarget(revision, workload);
  const start = revision.steps.find((step) => step.action === 'start');
  if (!start) return;
  const replicas =
    deployment && isRunning(deployment)
      ? (deployment.spec.replicas ?? 1)
      : replicasBack(situation, start, live);
  revision.owed[workloadKey(start.workload)] = replicas;
  const awaitReady = start.awaitReady || (live !== undefined && isRunning(live) && isAllReady(live));
  revision.steps = revision.steps.map((step): PlannedStep => {
    if (step === start)
      return { ...start, replicas, awaitReady, replaces: stranger ? undefined : start.replaces };
    // It is about to be deleted, so a change to it after this plan must not go unseen.
    const asItIs = live && { fingerprint: fingerprintToStop(live), replicas: live.spec.replicas };
    if (step.action === 'stop') return { ...step, ...asItIs };
    return step.action === 'delete' && step.object.kind === 'StatefulSet' && asItIs
      ? { ...step, ...asItIs, replicas: 0 }
      : step;
  });
  if (live) revision.locks.push(targetOf(live));
  if (live) keepEdits(situation, revision, live, started !== undefined && fingerprint(live) !== started);
}

/** An old manifest that is applied again starts the Deployment, on a blank claim, which it must let go of. */
export function stopReturnedDeployment({ plan, snapshot }: Situation, revision: Revision): void {
  const deployment = living(snapshot, plan.subject as Ref<'Deployment'>);
  const start = revision.steps.find((step) => step.action === 'start');
  if (!deployment || !isRunning(deployment) || !start) return;
  const stop: PlannedStep = {
    action: 'stop',
    stage: 'stop',
    workload: targetOf(deployment),
    disks: start.disks,
  };
  revision.steps = [
    stop,
    ...revision.steps.map((step) =>
      step.action === 'await-release' ? { ...step, unlessRunning: undefined } : step,
    ),
  ];
}
