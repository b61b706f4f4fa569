import { checkRestart } from '../checks/restart.ts';
import { refOf } from '../model/kinds.ts';
import type { Claim, Volume, Workload } from '../model/objects.ts';
import { workloadKey, type Disk } from '../model/release.ts';
import { workloadsUsing, type Snapshot } from '../model/snapshot.ts';
import { isAllReady, mountsDisks } from '../model/workloads.ts';
import type { Step } from '../steps/index.ts';
import { autoscalersOf, pauseKeda } from './autoscalers.ts';
import { targetOf, type Draft } from './draft.ts';
import { pauseSources, type PauseOptions } from './pause.ts';
import { takeCharge } from './retention.ts';

export interface Restart extends PauseOptions {
  /** From `usersOf`. */
  workloads: Workload[];
  /** The claims and volumes that exist now, and that the caller will change. */
  claims: Claim[];
  volumes: Volume[];
  /** What must be released before the `swap` stage, and before a rollback's. */
  disks: Disk[];
  /** For each claim, the volume that it must be bound to when the workloads start again. */
  bindings: Record<string, string>;
}

/** The Deployments and StatefulSets that use any of these claims, which need not exist yet. */
export function usersOf(snapshot: Snapshot, claims: Claim[]): Workload[] {
  return [...new Set(claims.flatMap((claim) => workloadsUsing(snapshot, claim)))].filter(
    (user): user is Workload => user.kind === 'Deployment' || user.kind === 'StatefulSet',
  );
}

function startOf(workload: Workload, running: Workload[], disks: Disk[], claims: Restart['bindings']): Step {
  return {
    action: 'start',
    workload: targetOf(workload),
    replicas: workload.spec.replicas ?? 1,
    disks,
    claims,
    alongside: running.filter((other) => other !== workload).map((other) => workloadKey(refOf(other))),
    awaitReady: isAllReady(workload),
  };
}

/** The undo steps are for `status` to show. A rollback plans its own, for the workloads that there are by then. */
function stopAndStart(draft: Draft, stopped: Workload[], restart: Restart): void {
  const { disks, claims, bindings } = restart;
  const running = stopped.filter(({ spec }) => spec.replicas !== 0);
  const unlessRunning = running.map((workload) => targetOf<'Deployment' | 'StatefulSet'>(workload));
  const before = Object.fromEntries(
    claims.map(({ metadata, spec }) => [metadata.name, spec.volumeName ?? '']),
  );
  for (const workload of stopped) {
    const stop: Step = { action: 'stop', workload: targetOf(workload), disks };
    draft.add('stop', { ...stop, replicas: workload.spec.replicas });
    // One that runs on would hide whether the pods of the others have let go of the disks that they share.
    if (running.length > 1)
      draft.onUndo('stop', { ...stop, unlessRunning }, { since: 'stop', before: 'swap' });
    draft.onUndo('stop', stop, { since: 'swap' });
  }
  const release: Step = { action: 'await-release', disks };
  draft.add('stop', release);
  if (running.length > 0)
    draft.onUndo('stop', { ...release, podsOnly: true, unlessRunning }, { since: 'stop', before: 'swap' });
  draft.onUndo('stop', release, { since: 'swap' });
  for (const workload of running) {
    draft.add('start', startOf(workload, running, disks, bindings));
    draft.onUndo('start', startOf(workload, running, disks, before), { since: 'stop' });
  }
}

/**
 * Stops the workloads until the disks are released, and starts them again. Call it first; then protect the claims,
 * and change them in the `swap` stage, with undo steps in that stage too. Returns the workloads that it stops.
 */
export function restartAround(draft: Draft, snapshot: Snapshot, restart: Restart): Workload[] {
  const { workloads, claims, volumes, disks } = restart;
  const stopped = workloads.filter((workload) => mountsDisks(workload, disks));
  draft.findings.push(...checkRestart(snapshot, restart, stopped));
  pauseSources(draft, snapshot, [...workloads, ...claims, ...volumes], restart);
  for (const workload of workloads) {
    pauseKeda(draft, autoscalersOf(snapshot, workload));
    takeCharge(
      draft,
      snapshot,
      workload,
      volumes.map(({ metadata }) => metadata.name),
    );
  }
  stopAndStart(draft, stopped, restart);
  return stopped;
}
