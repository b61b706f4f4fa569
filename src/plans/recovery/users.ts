// The workloads that `rename`, `rebind` and `move` stop are those that use the disks today, by whatever uid.
import { error, warning } from '../../model/findings.ts';
import { refOf, sameRef, spell } from '../../model/kinds.ts';
import type { StatefulSet, Workload } from '../../model/objects.ts';
import { bindingsOf, claimIn, mountsGoing, retiredClaims } from '../../model/outcome.ts';
import type { PlannedStep } from '../../model/plan.ts';
import { workloadKey, type Disk } from '../../model/release.ts';
import { all } from '../../model/snapshot.ts';
import { allSourcesOf } from '../../model/sources.ts';
import { replicaClaims } from '../../model/volumes.ts';
import {
  isAllReady,
  isRunning,
  isWorkload,
  mountsDisks,
  stoppedReplicas,
  usesClaim,
} from '../../model/workloads.ts';
import { autoscalersOf } from '../autoscalers.ts';
import { targetOf } from '../draft.ts';
import { repointing } from '../repoint.ts';
import { living, type Revision, type Situation } from './situation.ts';

export interface User {
  /** Its manifest, with no uid, if the operation has deleted it in order to create it again. */
  workload: Workload;
  /** What it is to run with in the end. */
  replicas: number;
}

function isRepointing(step: PlannedStep): boolean {
  return step.action === 'edit' && step.stage === 'swap' && isWorkload(step.object);
}

function isPlanned({ plan }: Situation, workload: Workload): boolean {
  return plan.locks.some((lock) => sameRef(lock, refOf(workload)));
}

function disksOf({ plan }: Situation): Disk[] {
  return plan.steps.flatMap((step) => (step.action === 'await-release' ? step.disks : []));
}

function replicasFor({ isOpen, owed }: Situation, workload: Workload): number {
  if (isRunning(workload)) return workload.spec.replicas ?? 1;
  const isOursToStart = isOpen || workload.metadata.uid === undefined;
  return (isOursToStart ? (stoppedReplicas(workload) ?? owed[workloadKey(refOf(workload))]) : undefined) ?? 0;
}

/** A workload that has come since the plan is taken along, unless that needs a pause or leaves it without a claim. */
function canTakeAlong(situation: Situation, workload: Workload): boolean {
  const { snapshot, plan, undoing } = situation;
  return (
    bindingsOf(plan, undoing).some(({ claim }) => claim.namespace === plan.namespace) &&
    allSourcesOf(snapshot, workload).every(({ kind }) => kind === 'Helm') &&
    !autoscalersOf(snapshot, workload).some(({ kind }) => kind === 'ScaledObject') &&
    !workload.metadata.ownerReferences?.some(({ controller }) => controller)
  );
}

export function usersToday(situation: Situation, { steps }: Revision): User[] {
  const { snapshot, plan } = situation;
  const disks = disksOf(situation);
  const present = [...all(snapshot, 'Deployment'), ...all(snapshot, 'StatefulSet')].filter(
    ({ metadata }) => !metadata.deletionTimestamp,
  );
  const awaited = steps
    .flatMap((step) =>
      step.action === 'create' && !living(snapshot, step.object) ? (plan.objects[step.manifest] ?? []) : [],
    )
    .filter((object): object is Workload => isWorkload(object));
  return [...present, ...awaited]
    .map((workload) => ({ workload, replicas: replicasFor(situation, workload) }))
    .filter(({ workload, replicas }) => {
      const usesDisks = mountsDisks(workload, disks, replicas);
      if (isPlanned(situation, workload)) return usesDisks || (replicas > 0 && !isRunning(workload));
      return usesDisks && canTakeAlong(situation, workload);
    });
}

/** Plans a rename's edits from the pod templates as they are, in which a volume may have another place. */
export function repointUsers(situation: Situation, revision: Revision, users: User[]): void {
  const { plan, undoing } = situation;
  const [mount, displaced] = mountsGoing(plan, undoing);
  const [from, to] = [mount?.from, mount?.to].map((one) => one && claimIn(one, plan.namespace));
  revision.steps = revision.steps.filter((step) => !isRepointing(step));
  if (plan.request.command !== 'rename' || !from || !to || from.namespace !== to.namespace) return;
  for (const { workload, replicas } of users) {
    const wasRepointed = plan.steps.some(
      (step) => isRepointing(step) && 'object' in step && sameRef(step.object, refOf(workload)),
    );
    // Any other has named the new claim all along, or means the claim that gets its own volume back.
    const follows = !undoing || wasRepointed || (!displaced && !isPlanned(situation, workload));
    const edit = follows ? repointing(workload, from.name, to.name) : undefined;
    if (edit) revision.steps.push({ ...edit, stage: 'swap' });
    const templated = replicaClaims({ ...workload, spec: { ...workload.spec, replicas } } as StatefulSet);
    if (follows && templated.includes(from.name)) {
      const message = `It belongs to a claim template of ${spell(workload)}, which would start on a new, empty claim of this name.`;
      revision.findings.push(error('claim-of-template', spell(from), message, 'Scale that down first.'));
    }
  }
}

function awaitsReady(situation: Situation, workload: Workload): boolean {
  const { plan, undoing, isOpen } = situation;
  const bindings = bindingsOf(plan, undoing);
  const isLeftWithoutClaim =
    undoing &&
    !bindings.some(({ claim }) => usesClaim(workload, claim.name)) &&
    retiredClaims(plan, true).length === 0;
  const planned = plan.steps.find(
    (step) => step.action === 'start' && sameRef(step.workload, refOf(workload)),
  );
  if (isLeftWithoutClaim) return false;
  if (planned?.action !== 'start') return !isRunning(workload) || isAllReady(workload);
  return planned.awaitReady || (!isOpen && isRunning(workload) && isAllReady(workload));
}

function startsOf(situation: Situation, users: User[]): PlannedStep[] {
  const { plan, undoing } = situation;
  const bindings = bindingsOf(plan, undoing).filter(({ claim }) => claim.namespace === plan.namespace);
  return users.map(({ workload, replicas }) => ({
    action: 'start',
    stage: 'start',
    workload: targetOf(workload),
    replicas,
    disks: disksOf(situation),
    claims: Object.fromEntries(bindings.map(({ claim, volume }) => [claim.name, volume])),
    alongside: users
      .filter((other) => other.workload !== workload)
      .map((other) => workloadKey(refOf(other.workload))),
    awaitReady: awaitsReady(situation, workload),
  }));
}

/** The application is stopped only for a swap that has work, or to see its pods go before it is started again. */
export function restartUsers(
  situation: Situation,
  revision: Revision,
  users: User[],
  hasSwapWork: boolean,
): void {
  const { plan, snapshot, undoing, isOpen, entered } = situation;
  const disks = disksOf(situation);
  const toRun = users.filter(({ replicas }) => replicas > 0);
  const down = toRun.filter(({ workload }) => !isRunning(workload));
  const isHalfStarted = entered === 'start' && down.length < toRun.length;
  // One that ran on would hide whether the pods of the others have let go of the disks that they share.
  const stops = hasSwapWork || (down.length > 0 && !isHalfStarted);
  const existing = users.filter(({ workload }) => workload.metadata.uid !== undefined);
  const stopping = existing.map(({ workload, replicas }): PlannedStep => {
    return {
      action: 'stop',
      stage: 'stop',
      workload: targetOf(workload),
      disks,
      replicas,
      owed: isRunning(workload) ? undefined : replicas,
    };
  });
  const release: PlannedStep = {
    action: 'await-release',
    stage: 'stop',
    disks,
    podsOnly: undoing && !hasSwapWork,
  };
  revision.steps = [
    ...(stops ? [...stopping, release] : []),
    ...revision.steps.filter(
      ({ action, stage }) =>
        !['stop', 'await-release', 'start'].includes(action) &&
        (hasSwapWork || stage !== 'swap' || action === 'create'),
    ),
    ...(stops || isOpen ? startsOf(situation, toRun) : []),
  ];
  for (const { workload } of stops ? existing : [])
    if (!revision.locks.some(({ uid }) => uid === workload.metadata.uid))
      revision.locks.push(targetOf(workload));
  const gone = plan.locks.filter(
    (lock) => !living(snapshot, lock) && !users.some(({ workload }) => sameRef(lock, refOf(workload))),
  );
  for (const lock of gone)
    revision.findings.push(
      warning('workload-gone', spell(lock), 'It has been deleted since, and is not started.'),
    );
}
