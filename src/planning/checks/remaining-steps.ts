import { definitionToStart, volumeAsReplaced } from '../../engine/plan/objects.ts';
import { bindingsOf, startingSteps, storageOf } from '../../engine/plan/outcome.ts';
import { isDowntime, type PlannedStep } from '../../engine/plan/plan.ts';
import { all, allWorkloads, type ClusterState, named } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef } from '../../kube/objects/kinds.ts';
import { belongsTo, isParked, isReady, isUp } from '../../kube/objects/pods.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Disk } from '../../kube/objects/release.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import type { KubeObject, Volume, Workload, Claim } from '../../kube/objects/types.ts';
import { templateClaims, areBound, requestOf } from '../../kube/objects/volumes.ts';
import {
  claimNamed,
  isOfAbsentReplica,
  isRunning,
  isWorkload,
  mountsDisks,
  podSpecOf,
} from '../../kube/objects/workloads.ts';
import { asWarning, error, errorsAmong, type Finding, warning } from '../../lib/findings.ts';
import { sameJson } from '../../lib/json.ts';
import { manifestKey } from '../builder.ts';
import { isFinalPass } from '../../steps/index.ts';
import { differenceFromPlan, RESUME_TO_REPLAN } from '../../storage/fingerprint.ts';
import { isPlaceholder } from '../../storage/placeholders.ts';
import { retirementOf } from '../../storage/retirement.ts';
import { isTarget, stampOf, type Stamp } from '../../storage/stamp.ts';
import { claimDeletable, pinnedByPods } from './claim-deletion.ts';
import { volumeHasUsableNode } from './claims.ts';
import { claimsToKeepFree, noJobsAhead, cronJobsAsPlanned } from './cron-jobs.ts';
import { operatorsStayPaused } from './operators.ts';
import { claimsStaying, disksToRelease, planAgainAdvice, type Remainder } from './remainder.ts';
import { checkSharedStorage } from './shared-storage.ts';
import { otherUsers } from './users.ts';
import { referencesExist } from './workload.ts';

/** Whether any of the steps takes down a workload that is up. */
export function stopsRunning(state: ClusterState, steps: PlannedStep[]): boolean {
  const next = steps.find(({ stage }) => isDowntime(stage));
  if (next?.action === 'evict') return isUp(named(state, 'Pod', next.pod.name));
  return steps.some(
    (step) => step.action === 'stop' && isRunning(named(state, step.workload.kind, step.workload.name)),
  );
}

function workloadsAsPlanned(state: ClusterState, { steps, stamp, rollingBack }: Remainder): Finding[] {
  return steps.flatMap((step) => {
    if (step.action !== 'stop' && !(step.action === 'delete' && step.fingerprint && !step.orphan)) return [];
    const target = step.action === 'stop' ? step.workload : step.object;
    const live = named(state, target.kind, target.name);
    if (!live || !isWorkload(live) || live.metadata.deletionTimestamp) return [];
    const isStop = step.action === 'stop';
    const isReplaced = !isTarget(live, target, stamp);
    if (isReplaced && (!isStop || target.uid === undefined)) return [];
    const departure = isReplaced
      ? 'has been replaced since the plan was made'
      : differenceFromPlan(live, isStop ? step : { fingerprint: step.fingerprint });
    if (!departure) return [];
    const object = kindName(live);
    const message = `It ${departure}.`;
    return step.fingerprint && !rollingBack
      ? [error('plan-outdated', object, message, planAgainAdvice(stamp))]
      : [error('changed-since-plan', object, message, RESUME_TO_REPLAN)];
  });
}

/** A replica that ran for a while after the plan was made has left a claim that the plan would not carry over. */
function noNewClaims(state: ClusterState, { steps, stamp }: Remainder): Finding[] {
  return steps.flatMap((step) => {
    if (step.action !== 'stop' || !step.claims) return [];
    const live = named(state, 'StatefulSet', step.workload.name);
    if (!live || isParked(live.spec.template.spec)) return [];
    const fix = planAgainAdvice(stamp);
    return templateClaims(live, all(state, 'PersistentVolumeClaim'))
      .filter(({ claim }) => claim.spec.volumeName && !step.claims?.includes(claim.metadata.name))
      .map(({ claim }) =>
        error(
          'plan-outdated',
          kindName(claim),
          'It was bound to a volume after the plan was made, so the plan leaves it out.',
          fix,
        ),
      );
  });
}

/**
 * Hides the pods that do not count as other users of a claim: those that the operation created, the replicas that it
 * evicts, and the pods of a workload that it has deleted.
 */
function withoutOwnPods(state: ClusterState, { plan, steps, stamp }: Remainder): ClusterState {
  const own = [
    ...plan.locks,
    ...steps.flatMap((step) => (step.action === 'start' && step.replaces ? [step.replaces] : [])),
  ];
  const gone = own.filter(({ kind, name }) => !named(state, kind, name));
  // The replicas of a rolling move have no owner while their StatefulSet is being created again.
  const replicas = plan.steps.flatMap((step) => (step.action === 'evict' ? step.pod.name : []));
  const Pod = all(state, 'Pod').filter(
    (pod) =>
      !stampOf(pod, stamp)?.made &&
      !replicas.includes(pod.metadata.name) &&
      !gone.some((workload) => belongsTo(pod, workload)),
  );
  return { ...state, objects: { ...state.objects, Pod } };
}

function noNewUsers(state: ClusterState, remainder: Remainder, disks: Disk[]): Finding[] {
  const { plan, steps, stamp } = remainder;
  const handled = steps.flatMap((step) => {
    if (step.action === 'start') return [step.workload, step.replaces ?? []].flat();
    if ('workload' in step) return [step.workload];
    return step.action === 'create' ? [step.object] : [];
  });
  const isAccountedFor = (workload: Workload): boolean =>
    handled.some((one) => sameRef(one, refOf(workload))) ||
    (workload.kind === 'StatefulSet' && !mountsDisks(workload, disks)) ||
    (!isRunning(workload) && stampOf(workload, stamp) !== undefined);
  const accounted: KubeObject[] = allWorkloads(state).filter(isAccountedFor);
  const staying = claimsStaying(remainder);
  return disks
    .flatMap(({ claims, onlyPodsOf }) => (onlyPodsOf ? [] : claims))
    .map((name) => named(state, 'PersistentVolumeClaim', name) ?? claimNamed(name, plan.namespace))
    .flatMap((claim) =>
      otherUsers(state, claim, accounted, { keepsName: staying.includes(claim.metadata.name) }),
    );
}

function podsCanStart(state: ClusterState, { plan, steps, rollingBack }: Remainder): Finding[] {
  const provided = [
    ...[...storageOf(plan).claims].map((name) => `pvc/${name}`),
    ...steps.flatMap((step) => (step.action === 'create' ? kindName(step.object) : [])),
  ];
  return startingSteps(steps).flatMap((step) => {
    if (step.replicas === 0) return [];
    const live = named(state, step.workload.kind, step.workload.name);
    const workload = definitionToStart(step.workload, live, steps, plan.objects) as Workload | undefined;
    if (!workload) return [];
    const pod = podSpecOf(workload);
    const own = bindingsOf(plan, rollingBack)
      .filter(({ claim }) => !isOfAbsentReplica(workload, claim.name, step.replicas))
      .filter(({ volume }) => step.action === 'start' || Object.values(step.claims).includes(volume))
      .flatMap(
        ({ volume }) =>
          volumeAsReplaced(volume, steps, plan.objects) ?? named(state, 'PersistentVolume', volume) ?? [],
      );
    return [
      ...referencesExist(state, pod, provided),
      ...own.flatMap((volume) => volumeHasUsableNode(state, volume, pod)),
    ];
  });
}

function stillUnbound(state: ClusterState, { steps }: Remainder): Finding[] {
  return steps.flatMap((step) => {
    const claim =
      step.action === 'delete' &&
      step.onlyIfUnbound &&
      named(state, 'PersistentVolumeClaim', step.object.name);
    if (!claim || !claim.spec.volumeName || claim.metadata.uid !== step.object.uid) return [];
    return error(
      'changed-since-plan',
      kindName(claim),
      'It has got a volume since the plan was made.',
      RESUME_TO_REPLAN,
    );
  });
}

function claimsCanBeDeleted(state: ClusterState, { steps }: Remainder): Finding[] {
  return steps.flatMap((step) => {
    const isDeletion =
      step.action === 'delete' && step.stage === 'swap' && step.object.kind === 'PersistentVolumeClaim';
    const claim = isDeletion ? named(state, 'PersistentVolumeClaim', step.object.name) : undefined;
    return claim ? [...pinnedByPods(state, claim, true, steps), ...claimDeletable(state, claim, true)] : [];
  });
}

export function claimReplaced(claim: Claim, stamp: Stamp): Finding {
  const message = 'It has been deleted and created again since the plan was made, and may have newer data.';
  return error('plan-outdated', kindName(claim), message, planAgainAdvice(stamp));
}

/** A claim that is replaced while a run prepares is not the one whose data the plan is about. */
function claimsNotReplaced(state: ClusterState, { steps, stamp }: Remainder): Finding[] {
  const deletions = steps.filter((step) => step.action === 'delete');
  return deletions.flatMap(({ object, carriesEdits }) => {
    if (!carriesEdits || !object.uid || object.namespace !== state.namespace) return [];
    const claim = named(state, 'PersistentVolumeClaim', object.name);
    if (!claim || stampOf(claim, stamp)?.made) return [];
    const isPlanned = deletions.some((step) => step.object.uid === claim.metadata.uid);
    return isPlanned ? [] : claimReplaced(claim, stamp);
  });
}

/** A Terminating claim disappears as soon as its pod has stopped: before it could be copied, or the pod start again. */
function claimsNotDeleted(state: ClusterState, { steps, rollingBack }: Remainder): Finding[] {
  const replaced = steps.flatMap((step) =>
    step.action === 'create' || step.action === 'delete' ? kindName(step.object) : [],
  );
  const copied = steps.flatMap((step) =>
    step.action === 'copy' || step.action === 'copy-by-snapshot' ? step.from.name : [],
  );
  const released = rollingBack ? [] : disksToRelease(steps).flatMap(({ claims }) => claims);
  const fix = 'Roll back. Then run kubectl storage audit to see how to keep the claim.';
  return [...copied, ...released.filter((name) => !replaced.includes(`pvc/${name}`))]
    .flatMap((name) => named(state, 'PersistentVolumeClaim', name) ?? [])
    .filter(({ metadata }) => metadata.deletionTimestamp)
    .map((claim) => error('being-deleted', kindName(claim), 'It is being deleted.', fix));
}

/** A claim that has outgrown the volume that was made for it would shrink, and its data might not fit. */
function newVolumesLargeEnough(state: ClusterState, { plan, steps, stamp }: Remainder): Finding[] {
  const passes = steps.filter(isFinalPass);
  // A rollback would cost the replicas that have moved their newest data.
  const hasMovedSome = passes.length < plan.steps.filter(isFinalPass).length;
  return passes.flatMap(({ from }) => {
    const claim = named(state, 'PersistentVolumeClaim', from.name);
    const planned = plan.objects[manifestKey(from, 'original')] as Claim | undefined;
    const size = plan.mounts.find(({ before }) => before.claim === kindName(from))?.after.size;
    if (!claim || !planned || !size) return [];
    if (quantity(requestOf(claim)) <= Math.max(quantity(requestOf(planned)), quantity(size))) return [];
    const message = `It has grown to ${requestOf(claim)} since the plan was made, and its new volume has ${size}.`;
    const fix = planAgainAdvice(stamp);
    return hasMovedSome
      ? warning('claim-outgrown', kindName(claim), message, 'Resize it again after the move.')
      : error('plan-outdated', kindName(claim), message, fix);
  });
}

/** Checks that one node can mount both volumes of a copy. A provisioner may ignore the node that it was asked for. */
function copiesCanRun(state: ClusterState, { steps }: Remainder): Finding[] {
  const nodes = all(state, 'Node').filter(isReady);
  return steps.flatMap((step) => {
    if (step.action !== 'copy' || step.pass !== 'final' || step.sender) return [];
    const volumes = [step.disk.volume, step.volume].flatMap(
      (name) => named(state, 'PersistentVolume', name) ?? [],
    );
    const isReachedBy = (some: Volume[]): boolean =>
      nodes.some((node) => some.every((one) => matchesNodeAffinity(node, one)));
    // If one of the volumes has no Ready node at all, an autoscaler may still add a node that can mount both.
    if (isReachedBy(volumes) || !volumes.every((volume) => isReachedBy([volume]))) return [];
    const fix = 'Roll back, and choose a class that has volumeBindingMode: WaitForFirstConsumer.';
    return [
      error(
        'no-common-node',
        `pv/${step.volume}`,
        `It was made where no node can mount pv/${step.disk.volume} too.`,
        fix,
      ),
    ];
  });
}

/** Checks that each volume to rebind still exists, and that no claim outside the plan has taken it. */
function volumesAsPlanned(state: ClusterState, { plan, steps, rollingBack }: Remainder): Finding[] {
  const giveUp = rollingBack
    ? 'If that cannot be changed, the operation cannot be rolled back.'
    : 'If that cannot be changed, roll back.';
  return steps.flatMap((step) => {
    if (step.action !== 'rebind' || isPlaceholder(step.volume)) return [];
    const volume = named(state, 'PersistentVolume', step.volume);
    // The plan's own step deletes such a volume, but only once it has lost its claim.
    const isBetween =
      !volume ||
      (volume.metadata.deletionTimestamp &&
        !all(state, 'PersistentVolumeClaim').some((claim) => areBound(volume, claim)));
    if (isBetween && volumeAsReplaced(step.volume, steps, plan.objects)) return [];
    if (volume ? retirementOf(volume)?.deleting : !state.unreadable.includes('PersistentVolume'))
      return [
        error(
          'volume-gone',
          `pv/${step.volume}`,
          `It ${volume ? 'is being' : 'has been'} deleted.`,
          rollingBack ? 'The operation cannot be rolled back without it.' : 'Roll back.',
        ),
      ];
    if (!volume) return [];
    const { name, namespace } = volume.spec.claimRef ?? {};
    if (volume.metadata.deletionTimestamp)
      return [error('being-deleted', kindName(volume), 'It is being deleted.', giveUp)];
    if ([step.from, step.to].some((claim) => claim?.name === name && claim?.namespace === namespace))
      return [];
    const where = namespace === plan.namespace ? '' : ` in ${namespace}`;
    const message = `It now belongs to ${name ? `pvc/${name}${where}` : 'no claim'}.`;
    return [error('volume-taken', kindName(volume), message, giveUp)];
  });
}

/**
 * Repeats, for the remaining steps, the checks whose result can change over time. Runs before every resume and
 * rollback, and again just before the first stop.
 */
export function checkRemainder(live: ClusterState, remainder: Remainder): Finding[] {
  const { steps } = remainder;
  const state = withoutOwnPods(live, remainder);
  const disks = disksToRelease(steps);
  const workloads = noNewUsers({ ...state, objects: { ...state.objects, Pod: [] } }, remainder, disks);
  const pods = noNewUsers(state, remainder, disks).filter(
    (user) => !workloads.some((one) => sameJson(one, user)),
  );
  const kept = claimsToKeepFree(state, disks);
  const risks = [
    ...pods,
    ...noJobsAhead(state, remainder, kept),
    ...errorsAmong(checkSharedStorage(state, steps, remainder.rollingBack)),
    ...[
      podsCanStart,
      claimsCanBeDeleted,
      claimsNotReplaced,
      claimsNotDeleted,
      newVolumesLargeEnough,
      copiesCanRun,
    ].flatMap((check) => check(state, remainder)),
  ];
  return [
    ...workloadsAsPlanned(state, remainder),
    ...noNewClaims(state, remainder),
    ...stillUnbound(state, remainder),
    ...volumesAsPlanned(state, remainder),
    ...workloads,
    ...cronJobsAsPlanned(state, remainder, kept),
    ...operatorsStayPaused(state, steps),
    // If the application is already down, these risks are only warnings, because refusing would keep it down. The run
    // still waits for any pod that uses a disk.
    ...(stopsRunning(live, steps) ? risks : risks.map(asWarning)),
  ];
}
