import { warning, type Finding } from '../model/findings.ts';
import { address, spell } from '../model/kinds.ts';
import type { StatefulSet, Volume, Workload } from '../model/objects.ts';
import { shell } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Restart } from '../plans/restart.ts';
import { claimBeingDeleted, claimsBeingDeleted } from './being-deleted.ts';
import { claimSettled, releaseEvidence, volumeReachable } from './claims.ts';
import { otherUsers, podsCanBeSeenToStop } from './users.ts';
import { oursToStop, referencesExist, restartEffects } from './workload.ts';

/** A StatefulSet that is stopped, or created again, forgets the revision that its older pods have. */
export function revisionHeldBack(workload: Workload): Finding[] {
  const { status } = workload as StatefulSet;
  const isHeld = workload.kind === 'StatefulSet' && (status?.updatedReplicas ?? 0) < (status?.replicas ?? 0);
  if (!isHeld) return [];
  const message = 'Not every pod has its latest template. A pod that starts from now on will have it.';
  const fix = ['Finish or undo the rollout first:', shell`kubectl rollout status ${address(workload)}`];
  return [warning('rollout-unfinished', spell(workload), message, fix)];
}

function canStartAgain(
  snapshot: Snapshot,
  workload: Workload,
  volumes: Volume[],
  claims: string[],
): Finding[] {
  const pod = workload.spec.template.spec;
  const findings = oursToStop(snapshot, workload, volumes);
  if (workload.spec.replicas === 0) return findings;
  return [
    ...findings,
    ...claimsBeingDeleted(snapshot, workload)
      .filter(({ metadata }) => !claims.includes(metadata.name))
      .map((claim) => claimBeingDeleted(snapshot, claim)),
    ...revisionHeldBack(workload),
    ...referencesExist(snapshot, pod, claims),
    ...restartEffects(spell(workload), pod, volumes),
    ...volumes.flatMap((volume) => volumeReachable(snapshot, volume, pod)),
  ];
}

/** What holds for any operation that stops the users of some claims and starts them again. */
export function checkRestart(snapshot: Snapshot, restart: Restart, stopped: Workload[]): Finding[] {
  const { workloads, claims, volumes, bindings } = restart;
  const judged = [...Object.keys(bindings), ...claims.map(({ metadata }) => metadata.name)];
  return [
    ...claims.flatMap((claim) => [
      // The manifest of a claim that is to be created again has no state to judge.
      ...(claim.metadata.uid ? claimSettled(snapshot, claim) : []),
      ...otherUsers(snapshot, claim, workloads, true),
      ...podsCanBeSeenToStop(snapshot, claim),
    ]),
    ...stopped.flatMap((workload) => canStartAgain(snapshot, workload, volumes, judged)),
    ...(stopped.length > 0 ? volumes.flatMap((volume) => releaseEvidence(snapshot, volume)) : []),
  ];
}
