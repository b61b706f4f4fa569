import { volumeIn } from '../../engine/plan/outcome.ts';
import type { PlannedStep, PlannedStepOf, Plan } from '../../engine/plan/plan.ts';
import { all, allWorkloads, named, volumeOf, allObjects } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, targetOf, ref, sameRef } from '../../kube/objects/kinds.ts';
import { isHeld } from '../../kube/objects/pods.ts';
import type { Claim, Workload } from '../../kube/objects/types.ts';
import { areBound, policyOf } from '../../kube/objects/volumes.ts';
import { STOPPED, isWorkload } from '../../kube/objects/workloads.ts';
import { groupBy } from '../../lib/lists.ts';
import { editOf } from '../../planning/builder.ts';
import { followClaims } from '../../recovery/claims.ts';
import { findLive, type RecoveryContext } from '../../recovery/context.ts';
import { type Step, definitionOf } from '../../steps/index.ts';
import { isHeldBy } from '../../storage/owners/pause.ts';
import { originalPolicy } from '../../storage/protection.ts';
import { stampOf } from '../../storage/stamp.ts';

/** Includes the whole plan, because abandoning reuses some of its stored steps. */
export type AbandonContext = RecoveryContext & { plan: Plan };

/** Abandoning runs every step in one stage, whatever stage and phase it was stored with. */
function inPrepareStage(step: Step): PlannedStep {
  return { ...step, stage: 'prepare', phase: undefined };
}

export function madeClaims({ state, stamp }: RecoveryContext): Claim[] {
  return all(state, 'PersistentVolumeClaim').filter((claim) => stampOf(claim, stamp)?.made);
}

export function workloadsOf({ state, stamp, plan }: RecoveryContext): Workload[] {
  return allWorkloads(state).filter(
    (workload) =>
      !workload.metadata.deletionTimestamp &&
      (stampOf(workload, stamp) ?? plan.locks.some((lock) => kindName(lock) === kindName(workload))),
  );
}

/**
 * The step that recreates a workload which the operation deleted to change its immutable fields. Only the journal still
 * has its manifest.
 */
export function stepToRestore(
  { plan, state, rollingBack }: AbandonContext,
  willBeDeleted: boolean,
): PlannedStepOf<'create'> | undefined {
  return (rollingBack ? plan.undo : plan.steps)
    .filter((step) => step.action === 'create')
    .find(
      ({ object, replaces }) => isWorkload(object) && replaces && (willBeDeleted || !findLive(state, object)),
    );
}

/** The steps that give a StatefulSet which has been created again its owners back, such as an operator's resource. */
export function stepsToRestoreOwners({ plan }: AbandonContext): PlannedStep[] {
  return plan.undo
    .filter(
      (step) => step.action === 'set-owners' && step.object.kind === 'StatefulSet' && step.add.length > 0,
    )
    .map(inPrepareStage);
}

/** The steps that create the Services which the operation has deleted, and not yet created again. */
function stepsToRestoreServices({ intent, plan, state, rollingBack }: AbandonContext): PlannedStep[] {
  const gone = intent.workloads.services.filter((service) => !findLive(state, service));
  return (rollingBack ? plan.undo : plan.steps).filter(
    (step) => step.action === 'create' && gone.some((service) => sameRef(service, step.object)),
  );
}

/** Whether a replica is down, and has neither all its old volumes nor all its new ones. `steps` roll it back. */
function isHalfSwapped({ intent, state, stamp }: AbandonContext, steps: PlannedStep[]): boolean {
  const pod = named(state, 'Pod', steps.find((step) => step.action === 'evict')?.pod.name);
  const own = intent.storage.volumes;
  const areOld = steps
    .filter((step) => step.action === 'rebind')
    .map(({ to, volume: old }) => {
      const claim = findLive(state, to);
      const volume = claim && volumeOf(state, claim);
      return volume && areBound(volume, claim) && own.has(volume.metadata.name)
        ? volume.metadata.name === old
        : undefined;
    });
  return (!pod || !!stampOf(pod, stamp)?.made) && (areOld.includes(undefined) || new Set(areOld).size > 1);
}

/**
 * Steps that put a half-swapped replica of a rolling move back on its old volumes. Otherwise the recreated
 * StatefulSet would start that replica on an empty claim, or on a mix of old and new volumes.
 * `first` deletes the live StatefulSet, if there is one, so that it cannot interfere.
 */
export function stepsToMendClaims(context: AbandonContext): { first: PlannedStep[]; rest: PlannedStep[] } {
  const phases = [
    ...groupBy(context.plan.undo, ({ phase }) => (phase === undefined ? [] : [phase])).values(),
  ];
  const stored = phases.filter((steps) => isHalfSwapped(context, steps)).flat();
  const steps = stored.filter(
    (step) => step.action === 'rebind' || ('object' in step && step.object.kind === 'PersistentVolumeClaim'),
  );
  const revised = { steps, findings: [], locks: [], replicasToRestore: {} };
  followClaims({ ...context, rollingBack: true }, revised);
  const deletions = stored.flatMap((step) => {
    const live = step.action === 'delete' && step.orphan && findLive(context.state, step.object);
    return live ? [{ ...step, object: targetOf(live) }] : [];
  });
  return { first: deletions.slice(0, 1).map(inPrepareStage), rest: revised.steps.map(inPrepareStage) };
}

/** Creates again each volume that `modify` had deleted, which only its twin still describes, and then removes the twins. */
function stepsToDropTwins({ plan, state, intent, rollingBack }: AbandonContext): Step[] {
  const goesBack = rollingBack || intent.workloads.isRolling;
  const missing = (goesBack ? plan.undo : plan.steps).filter(
    (step) => step.action === 'replace-volume' && !findLive(state, ref('PersistentVolume', step.volume)),
  );
  return [...missing, ...plan.undo.filter(({ action }) => action === 'remove-twin')];
}

/** Sets every volume to Retain, and deletes the copy pods and a move's other tools. The application is neither stopped nor started. */
export function stepsToAbandon(context: AbandonContext): PlannedStep[] {
  const { plan, state, stamp } = context;
  const volumes = new Set([
    ...plan.mounts
      .flatMap(({ before, after }) => [before, after])
      .map((mount) => named(state, 'PersistentVolume', volumeIn(mount))),
    ...madeClaims(context).map((claim) => volumeOf(state, claim)),
  ]);
  const retained = [...volumes].flatMap((volume): Step[] => {
    if (!volume || policyOf(volume) === 'Retain') return [];
    const original = originalPolicy(volume) ?? policyOf(volume);
    return [{ action: 'set-policy', volume: volume.metadata.name, policy: 'Retain', original }];
  });
  const senders = plan.steps.flatMap((step) => (step.action === 'copy' && step.sender?.pod.name) || []);
  const secrets = all(state, 'Secret').filter(({ metadata }) => senders.includes(metadata.name));
  const copies = [...all(state, 'Pod'), ...secrets].flatMap((object): Step[] => {
    const made = stampOf(object, stamp)?.made;
    return made ? [{ action: 'delete', object: refOf(object), made, wait: object.kind === 'Pod' }] : [];
  });
  const annotationRemovals = workloadsOf(context).flatMap(
    (workload) =>
      editOf(workload, `Remove the recorded replica count from ${kindName(workload)}`, [
        [['metadata', 'annotations', STOPPED], null],
      ]) ?? [],
  );
  const holds = all(state, 'Pod')
    .filter(
      (pod) =>
        isHeld(pod) &&
        plan.steps.some((step) => step.action === 'evict' && step.pod.name === pod.metadata.name),
    )
    .map((pod): Step => ({ action: 'release-pod', pod: refOf(pod) }));
  const pauses = allObjects(state)
    .filter((object) => isHeldBy(object, stamp.journal))
    .map((object): Step => ({ action: 'leave-paused', object: refOf(object) }));
  const tools = plan.undo.filter((step) => definitionOf(step).clearsUp);
  return [
    ...retained,
    ...copies,
    ...stepsToDropTwins(context),
    ...holds,
    ...annotationRemovals,
    ...pauses,
    ...tools,
    ...stepsToRestoreServices(context),
  ].map(inPrepareStage);
}
