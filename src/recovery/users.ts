// A resume or rollback of `rename`, `rebind` or `move` stops the workloads that use the disks now, whatever their uid.
import { isRepointing } from '../engine/plan/intent.ts';
import { claimIn } from '../engine/plan/outcome.ts';
import type { PlannedStep, PlannedStepOf } from '../engine/plan/plan.ts';
import { allWorkloads } from '../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef, targetOf } from '../kube/objects/kinds.ts';
import { workloadKey, type Disk } from '../kube/objects/release.ts';
import type { StatefulSet, Workload } from '../kube/objects/types.ts';
import { replicaClaims } from '../kube/objects/volumes.ts';
import {
  isAllReady,
  isRunning,
  isWorkload,
  mountsDisks,
  stoppedReplicas,
  usesClaim,
  servingOf,
} from '../kube/objects/workloads.ts';
import { error, warning } from '../lib/findings.ts';
import { autoscalersOf } from '../planning/autoscalers.ts';
import { repointing } from '../planning/repoint.ts';
import { operatingOwnerOf } from '../storage/owners/operators.ts';
import { allSourcesOf } from '../storage/owners/sources.ts';
import { traitsOf } from '../storage/traits.ts';
import {
  findLive,
  type RecoveryContext,
  type RevisedPlan,
  undoesOnlyPreparation,
  wantedMoves,
  type WorkloadRecovery,
  wantedBindings,
} from './context.ts';

interface User {
  /** The live workload; or its manifest, with no uid, if the operation has deleted it in order to create it again. */
  workload: Workload;
  /** The replica count that the workload must have at the end. */
  replicas: number;
}

function isPlanned({ plan }: RecoveryContext, workload: Workload): boolean {
  return plan.locks.some((lock) => sameRef(lock, refOf(workload)));
}

/**
 * The disks that must be unmounted. A rollback may take a volume back from a claim in another namespace, so it also
 * waits for the pods of that claim.
 */
function disksOf({ intent, plan, rollingBack }: RecoveryContext): Disk[] {
  const { disks, bindings } = intent.storage;
  const elsewhere = (rollingBack ? bindings.forward : []).filter(
    ({ claim }) => claim.namespace !== plan.namespace,
  );
  return disks.map((whole) => {
    const { others = [], ...disk } = whole;
    const { name, namespace } = elsewhere.find(({ volume }) => volume === disk.volume)?.claim ?? {};
    return name && namespace
      ? { ...disk, others: [...others, { namespace, disk: { ...disk, claims: [name] } }] }
      : whole;
  });
}

function replicasFor({ isOpen, replicasToRestore }: RecoveryContext, workload: Workload): number {
  if (isRunning(workload)) return workload.spec.replicas ?? 1;
  const isOursToStart = isOpen || workload.metadata.uid === undefined;
  if (!isOursToStart) return 0;
  return stoppedReplicas(workload) ?? replicasToRestore[workloadKey(refOf(workload))] ?? 0;
}

/**
 * Whether the run can also stop and start a workload that is not in the plan. It can if a claim stays in the namespace,
 * and nothing would restart the workload: no source other than Helm, no KEDA, and no controller that owns it.
 */
function canAlsoRestart(context: RecoveryContext, workload: Workload): boolean {
  const { state, plan } = context;
  return (
    wantedBindings(context).some(({ claim }) => claim.namespace === plan.namespace) &&
    allSourcesOf(state, workload).every(({ kind }) => kind === 'Helm') &&
    !autoscalersOf(state, workload).some(({ kind }) => kind === 'ScaledObject') &&
    !operatingOwnerOf(workload)
  );
}

function usersToday(context: RecoveryContext, { steps }: RevisedPlan): User[] {
  const { state, plan } = context;
  const disks = disksOf(context);
  const present = allWorkloads(state).filter(({ metadata }) => !metadata.deletionTimestamp);
  const awaited = steps
    .flatMap((step) =>
      step.action === 'create' && !findLive(state, step.object) ? (plan.objects[step.manifest] ?? []) : [],
    )
    .filter(isWorkload);
  return [...present, ...awaited]
    .map((workload) => ({ workload, replicas: replicasFor(context, workload) }))
    .filter(({ workload, replicas }) => {
      const usesDisks = mountsDisks(workload, disks, replicas);
      if (isPlanned(context, workload)) return usesDisks || (replicas > 0 && !isRunning(workload));
      return usesDisks && canAlsoRestart(context, workload);
    });
}

/** Plans a rename's edits again from the live pod templates, in which a volume's index may have changed. */
function repointUsers(context: RecoveryContext, revised: RevisedPlan, users: User[]): void {
  const { intent, plan, rollingBack } = context;
  const [mount, replacedMount] = wantedMoves(context);
  const from = mount && claimIn(mount.from, plan.namespace);
  const to = mount && claimIn(mount.to, plan.namespace);
  revised.steps = revised.steps.filter((step) => !isRepointing(step));
  if (!traitsOf(plan.request).renamesClaim || !from || !to || from.namespace !== to.namespace) return;
  for (const { workload, replicas } of users) {
    const wasRepointed = intent.workloads.repointed.some((one) => sameRef(one, refOf(workload)));
    // A rollback edits the workloads that the rename edited, and those that have appeared since. It leaves alone:
    // - a planned workload that named the new claim from the start;
    // - after `--replace`, any other workload, which expects the claim that was replaced.
    const follows = !rollingBack || wasRepointed || (!replacedMount && !isPlanned(context, workload));
    const edit = follows ? repointing(workload, from.name, to.name) : undefined;
    if (edit) revised.steps.push({ ...edit, stage: 'swap' });
    const templated = replicaClaims({ ...workload, spec: { ...workload.spec, replicas } } as StatefulSet);
    if (follows && templated.includes(from.name)) {
      const message = `It belongs to a claim template of ${kindName(workload)}, which would start on a new, empty claim of this name.`;
      revised.findings.push(
        error('claim-of-template', kindName(from), message, `Scale ${kindName(workload)} down first.`),
      );
    }
  }
}

function isLeftWithoutClaim(context: RecoveryContext, workload: Workload): boolean {
  const keepsClaim = wantedBindings(context).some(({ claim }) => usesClaim(workload, claim.name));
  return context.rollingBack && !keepsClaim && !context.intent.storage.renamesBack;
}

function plannedStart(
  { intent, rollingBack }: RecoveryContext,
  workload: Workload,
): PlannedStepOf<'start'> | undefined {
  const { starts } = intent.workloads;
  return [...(rollingBack ? starts.rollback : []), ...starts.forward].find((start) =>
    sameRef(start.workload, refOf(workload)),
  );
}

/** While the operation is open, the replicas that serve now may be only those that it has started so far. */
function servingBefore(context: RecoveryContext, workload: Workload): number | undefined {
  if (isLeftWithoutClaim(context, workload)) return 0;
  const now = isRunning(workload) ? servingOf(workload) : undefined;
  return context.isOpen ? (plannedStart(context, workload)?.serving ?? now) : now;
}

function awaitsReady(context: RecoveryContext, workload: Workload): boolean {
  const { isOpen } = context;
  const planned = plannedStart(context, workload);
  if (isLeftWithoutClaim(context, workload)) return false;
  if (!planned) return !isRunning(workload) || isAllReady(workload);
  return planned.awaitReady || (!isOpen && isRunning(workload) && isAllReady(workload));
}

function startsOf(context: RecoveryContext, users: User[]): PlannedStep[] {
  const { plan } = context;
  const bindings = wantedBindings(context).filter(({ claim }) => claim.namespace === plan.namespace);
  return users.map(({ workload, replicas }) => ({
    action: 'start',
    stage: 'start',
    workload: targetOf(workload),
    replicas,
    disks: disksOf(context),
    claims: Object.fromEntries(bindings.map(({ claim, volume }) => [claim.name, volume])),
    alongside: users
      .filter((other) => other.workload !== workload)
      .map((other) => workloadKey(refOf(other.workload))),
    awaitReady: awaitsReady(context, workload),
    serving: servingBefore(context, workload),
  }));
}

/** Stops the application only if the swap has work left, or to check that its pods are gone before it starts again. */
function restartUsers(
  context: RecoveryContext,
  revised: RevisedPlan,
  users: User[],
  hasSwapWork: boolean,
): void {
  const { plan, state, rollingBack, isOpen, entered } = context;
  const disks = disksOf(context);
  const toRun = users.filter(({ replicas }) => replicas > 0);
  const down = toRun.filter(({ workload }) => !isRunning(workload));
  const isHalfStarted = entered === 'start' && down.length < toRun.length;
  // Stop every workload: while one runs, we cannot prove that the others have unmounted the disks that they share.
  const stops = hasSwapWork || (down.length > 0 && !isHalfStarted);
  const existing = users.filter(({ workload }) => workload.metadata.uid !== undefined);
  const stopping = existing.map(({ workload, replicas }): PlannedStep => {
    const owed = isRunning(workload) ? undefined : replicas;
    return { action: 'stop', stage: 'stop', workload: targetOf(workload), disks, replicas, owed };
  });
  const podsOnly = rollingBack && !hasSwapWork;
  const release: PlannedStep = { action: 'await-release', stage: 'stop', disks, podsOnly };
  revised.steps = [
    ...(stops ? [...stopping, release] : []),
    ...revised.steps.filter(
      ({ action, stage }) =>
        !['stop', 'await-release', 'start'].includes(action) &&
        (hasSwapWork || stage !== 'swap' || action === 'create'),
    ),
    ...(stops || isOpen ? startsOf(context, toRun) : []),
  ];
  for (const { workload } of stops ? existing : [])
    if (!revised.locks.some(({ uid }) => uid === workload.metadata.uid))
      revised.locks.push(targetOf(workload));
  const gone = plan.locks.filter(
    (lock) => !findLive(state, lock) && !users.some(({ workload }) => sameRef(lock, refOf(workload))),
  );
  for (const lock of gone)
    revised.findings.push(
      warning('workload-gone', kindName(lock), 'It has been deleted since, and is not started.'),
    );
}

export const recoverUsers: WorkloadRecovery = async (context, revised, { hasSwapWork }) => {
  if (undoesOnlyPreparation(context) || !context.intent.storage.movesData) return hasSwapWork(revised.steps);
  const users = usersToday(context, revised);
  repointUsers(context, revised, users);
  const swaps = await hasSwapWork(revised.steps);
  restartUsers(context, revised, users, swaps);
  return swaps;
};
