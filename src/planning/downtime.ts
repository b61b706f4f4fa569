import { all, named, type ClusterState } from '../kube/objects/cluster-state.ts';
import { refOf, sameRef, targetOf } from '../kube/objects/kinds.ts';
import { isUp, claimsOf } from '../kube/objects/pods.ts';
import { workloadKey, type Disk } from '../kube/objects/release.ts';
import { serviceSelects } from '../kube/objects/selectors.ts';
import { isStatefulSet } from '../kube/objects/statefulsets.ts';
import type { Custom, Service, Workload, StatefulSet, ClaimTemplate } from '../kube/objects/types.ts';
import { templateClaims } from '../kube/objects/volumes.ts';
import { isAllReady, mountsDisks, servingOf, podSpecOf } from '../kube/objects/workloads.ts';
import type { Step, StepOf } from '../steps/index.ts';
import { fingerprintToStop } from '../storage/fingerprint.ts';
import { autoscalersOf, pauseKeda } from './autoscalers.ts';
import type { PlanBuilder } from './builder.ts';
import { claimsToKeepFree } from './checks/cron-jobs.ts';
import { notOperated } from './checks/operators.ts';
import { checkRestart, type Restart } from './checks/restart.ts';
import { type ClaimChanges, holdCronJobs } from './cron-jobs.ts';
import { removeFinishedPods } from './finished-pods.ts';
import { pauseOperator } from './operators.ts';
import { pauseSources, type PauseOptions } from './pause.ts';
import { onlyReplicaOn, addOutageOfReplica, replicasOwning } from './replica-outage.ts';
import { lockWorkload } from './retention.ts';
import { takeSnapshots, type SnapshotOptions } from './snapshots.ts';

type Start = StepOf<'start'>;
const workloadTarget = targetOf<'Deployment' | 'StatefulSet'>;

export interface Downtime extends Restart, PauseOptions {
  /** The disks that must be unmounted before the volumes change, in the operation and in its rollback. */
  disks: Disk[];
  /** Starts in place of the only workload, which stays parked. The operation then makes its own restart checks. */
  replacement?: Workload;
  /** The Services that the operation points at the replacement, in their original state. */
  services?: Service[];
  /** The stage that ends by waiting until the disks are unmounted; `stop` by default. */
  releaseAt?: 'stop' | 'swap';
  snapshots?: SnapshotOptions;
  /**
   * The workloads that the operation is run to bring back, by giving them other data, a missing claim, or volumes that
   * a node can reach. It waits for them even if they are down now, and fails if they stay down.
   */
  mends?: Workload[];
  /** The volumes go to claims in another namespace, which `bindings` then names. */
  leavesNamespace?: boolean;
  /** All replicas stop, even if the disks are those of one. */
  stopsAllReplicas?: boolean;
  /**
   * The claims are created again although their volumes keep their names. If only one replica stops, its StatefulSet is
   * created again too, with the `templates` that this gives.
   */
  recreatesClaims?: { templates: (statefulSet: StatefulSet) => ClaimTemplate[] };
  /** Adds the operation's steps that can run while the disks are still mounted. */
  beforeRelease?(): void;
}

function stopOf(state: ClusterState, workload: Workload, { disks, replacement }: Downtime): Step {
  const stop = { action: 'stop', workload: workloadTarget(workload), disks } as const;
  if (!replacement) return { ...stop, replicas: workload.spec.replicas };
  const parking = { ...stop, park: true, fingerprint: fingerprintToStop(workload) };
  if (!isStatefulSet(workload))
    return {
      ...parking,
      replicas: autoscalersOf(state, workload).length > 0 ? undefined : workload.spec.replicas,
    };
  const claims = templateClaims(workload, all(state, 'PersistentVolumeClaim')).flatMap(({ claim }) =>
    claim.spec.volumeName ? claim.metadata.name : [],
  );
  return { ...parking, replicas: workload.spec.replicas, claims };
}

function startOf(workload: Workload, { disks }: Downtime, claims: Start['claims']): Start {
  return {
    action: 'start',
    workload: workloadTarget(workload),
    replicas: workload.spec.replicas ?? 1,
    disks,
    claims,
    awaitReady: isAllReady(workload),
    serving: servingOf(workload),
  };
}

/** Whether the disks are only those of replicas that serve. The operation then mends none that is down. */
function touchesOnlyServing(state: ClusterState, workload: Workload, { disks }: Downtime): boolean {
  const pods = isStatefulSet(workload) ? replicasOwning(workload, disks) : [];
  return pods.length > 0 && pods.every((name) => isUp(named(state, 'Pod', name)));
}

function bindingsToday({ claims }: Downtime): Start['claims'] {
  return Object.fromEntries(claims.map(({ metadata, spec }) => [metadata.name, spec.volumeName ?? '']));
}

/**
 * The rollback's stops and starts are stored for `status` to show. When a rollback is asked for,
 * `recovery/users.ts` replaces them with those of the workloads that exist by then.
 */
function startAgain(
  builder: PlanBuilder,
  state: ClusterState,
  stopped: Workload[],
  downtime: Downtime,
): void {
  const { disks, bindings } = downtime;
  const running = stopped.filter(({ spec }) => spec.replicas !== 0);
  const unlessRunning = running.map(workloadTarget);
  const beforeSwap = { since: 'stop', before: 'swap' } as const;
  for (const workload of stopped) {
    const stop: Step = { action: 'stop', workload: targetOf(workload), disks };
    // Stop every workload: while one runs, we cannot prove that the others have unmounted the disks that they share.
    if (running.length > 1) builder.addRollback('stop', { ...stop, unlessRunning }, beforeSwap);
    builder.addRollback('stop', stop, { since: 'swap' });
  }
  const release: Step = { action: 'await-release', disks };
  if (running.length > 0)
    builder.addRollback('stop', { ...release, podsOnly: true, unlessRunning }, beforeSwap);
  builder.addRollback('stop', release, { since: 'swap' });
  for (const workload of running) {
    const alongside = running.filter((other) => other !== workload).map((other) => workloadKey(refOf(other)));
    const start = { ...startOf(workload, downtime, bindings), alongside };
    const mends =
      downtime.mends?.includes(workload) === true && !touchesOnlyServing(state, workload, downtime);
    builder.add('start', { ...start, awaitReady: start.awaitReady || mends });
    builder.addRollback('start', { ...start, claims: bindingsToday(downtime) }, { since: 'stop' });
  }
}

function startReplacement(
  builder: PlanBuilder,
  old: Workload,
  replacement: Workload,
  downtime: Downtime,
): void {
  const namesOf = (services: Service[] = []): string[] | undefined =>
    services.length > 0 ? services.map(({ metadata }) => metadata.name) : undefined;
  const ofOld = downtime.services?.filter((one) => serviceSelects(one, old.spec.template.metadata?.labels));
  const forth = {
    ...startOf(replacement, downtime, downtime.bindings),
    services: namesOf(downtime.services),
  };
  const back = { ...startOf(old, downtime, bindingsToday(downtime)), services: namesOf(ofOld) };
  // A replacement of the same name exists only once the old workload is gone.
  const other = ({ workload }: Start) => (sameRef(forth.workload, back.workload) ? undefined : workload);
  // A StatefulSet's replica that is ill keeps its own data, and may stay ill. A Deployment's may only have lacked the volume.
  const serving = isStatefulSet(old) ? servingOf(old) : undefined;
  if (forth.replicas > 0)
    builder.add('start', { ...forth, replaces: other(back), awaitReady: !serving, serving });
  const release: Step = { action: 'await-release', disks: downtime.disks, unlessRunning: [back.workload] };
  builder.addRollback('stop', { ...release, podsOnly: true }, { before: 'start' });
  builder.addRollback('stop', release, { since: 'start' });
  // A Deployment in the middle of a rollout may never have been Ready on its present template.
  const wasReady = back.awaitReady && back.replicas > 0 && old.status?.replicas === back.replicas;
  builder.addRollback('start', {
    ...back,
    replaces: other(forth),
    unpark: isStatefulSet(old) || undefined,
    awaitReady: wasReady,
  });
}

interface Prepared {
  /** The workloads that have pods on the disks. */
  stopped: Workload[];
  /** The Argo CD and Flux objects involved. */
  reconcilers: Custom[];
  /** The StatefulSet of which only one replica stops. */
  spared?: StatefulSet;
}

function claimChangesOf(
  state: ClusterState,
  { claims, disks, bindings, leavesNamespace }: Downtime,
): ClaimChanges {
  const after = leavesNamespace ? [] : Object.entries(bindings);
  const staying = after.map(([name]) => name);
  const renames = claims.flatMap(({ metadata: { name }, spec }): [string, string][] => {
    const successor = after.find(([, volume]) => volume === spec.volumeName)?.[0];
    return successor && !staying.includes(name) ? [[name, successor]] : [];
  });
  return { claims: claimsToKeepFree(state, disks), staying, renames: new Map(renames) };
}

/** Keeps CronJobs, operators and finished pods out of the way. */
function holdOtherUsers(
  builder: PlanBuilder,
  state: ClusterState,
  downtime: Downtime,
  stopped: Workload[],
): void {
  const changes = claimChangesOf(state, downtime);
  // An operation that replaces its workload refuses an operator by itself.
  for (const workload of downtime.replacement ? [] : stopped) {
    const isRepointed = claimsOf(podSpecOf(workload)).some((claim) => changes.renames.has(claim));
    if (isRepointed) builder.findings.push(...notOperated(workload));
    else pauseOperator(builder, state, workload);
  }
  holdCronJobs(builder, state, changes, downtime.sourcePaused);
  removeFinishedPods(builder, state);
}

/** Adds the checks, pauses and locks that come before any pod is stopped. */
export function prepareDowntime(builder: PlanBuilder, state: ClusterState, downtime: Downtime): Prepared {
  const { workloads, claims, volumes, disks, replacement } = downtime;
  const stopped = workloads.filter((workload) => replacement ?? mountsDisks(workload, disks));
  if (!replacement) builder.findings.push(...checkRestart(state, downtime, stopped));
  const reconcilers = pauseSources(builder, state, [...workloads, ...claims, ...volumes], downtime);
  holdOtherUsers(builder, state, downtime, stopped);
  const volumeNames = volumes.map(({ metadata }) => metadata.name);
  for (const workload of workloads) {
    pauseKeda(builder, autoscalersOf(state, workload));
    lockWorkload(builder, state, workload, { planned: volumeNames, isReplaced: replacement !== undefined });
  }
  return { stopped, reconcilers };
}

/**
 * Adds the steps that every operation with downtime shares: pause, lock, stop, wait until the disks are unmounted, and
 * start. The caller then adds the steps that change the volumes.
 */
export function addDowntime(builder: PlanBuilder, state: ClusterState, downtime: Downtime): Prepared {
  const { disks, replacement, releaseAt = 'stop', snapshots } = downtime;
  const { stopped, reconcilers } = prepareDowntime(builder, state, downtime);
  const replica = replacement || downtime.stopsAllReplicas ? undefined : onlyReplicaOn(state, stopped, disks);
  if (replica) {
    const claims = { forward: downtime.bindings, rollback: bindingsToday(downtime) };
    const awaitsReady = downtime.mends?.includes(replica.statefulSet) === true;
    const templates = downtime.recreatesClaims?.templates(replica.statefulSet);
    addOutageOfReplica(builder, state, { ...replica, disks, claims, awaitsReady, templates }, () => {
      if (snapshots) takeSnapshots(builder, state, snapshots);
    });
    return { stopped, reconcilers, spared: replica.statefulSet };
  }
  for (const workload of stopped) builder.add('stop', stopOf(state, workload, downtime));
  downtime.beforeRelease?.();
  builder.add(releaseAt, { action: 'await-release', disks });
  if (snapshots) takeSnapshots(builder, state, snapshots);
  if (replacement) for (const old of stopped) startReplacement(builder, old, replacement, downtime);
  else startAgain(builder, state, stopped, downtime);
  return { stopped, reconcilers };
}
