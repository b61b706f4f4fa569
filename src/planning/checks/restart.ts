import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Claim, StatefulSet, Volume, Workload } from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { asWarning, warning, type Finding } from '../../lib/findings.ts';
import { claimBeingDeleted, claimsBeingDeleted } from './being-deleted.ts';
import { claimSettled, releaseEvidence, volumeHasUsableNode } from './claims.ts';
import { otherUsers, podNodesReady } from './users.ts';
import { finishRolloutFirst, referencesExist, restartEffects, workloadCanBeStopped } from './workload.ts';

export interface Restart {
  /** From `usersOf`. */
  workloads: Workload[];
  /** The claims and volumes that exist now, and that the operation changes. */
  claims: Claim[];
  volumes: Volume[];
  /** For each claim, the volume that it must be bound to when pods start again. */
  bindings: Record<string, string>;
  /** The pods will start on other volumes. The operation itself checks that a node can mount those. */
  leavesVolumes?: boolean;
}

/**
 * Warns of an unfinished rollout. Once a StatefulSet is stopped or created again, all its pods get the new template.
 */
export function rolloutUnfinished(workload: Workload): Finding[] {
  const { spec, status } = workload as StatefulSet;
  const isHeld = workload.kind === 'StatefulSet' && (status?.updatedReplicas ?? 0) < (status?.replicas ?? 0);
  if (!isHeld) return [];
  const message = 'Not every pod has its latest template. A pod that starts from now on will have it.';
  const fix =
    spec.updateStrategy?.type === 'OnDelete'
      ? 'Its strategy is OnDelete: first delete its older pods one by one, or put the old template back.'
      : finishRolloutFirst(workload);
  return [warning('rollout-unfinished', kindName(workload), message, fix)];
}

function forRollbackOnly({ id, object }: Finding): Finding[] {
  const message =
    'No node can run the pod on it just now, so after a rollback or a failed copy the pod would be Pending.';
  return id === 'node-unavailable' ? [warning('rollback-needs-node', object, message)] : [];
}

function canStartAgain(
  state: ClusterState,
  workload: Workload,
  { volumes, leavesVolumes, bindings }: Restart,
  claims: string[],
): Finding[] {
  const pod = podSpecOf(workload);
  const findings = workloadCanBeStopped(state, workload, volumes);
  if (workload.spec.replicas === 0) return findings;
  return [
    ...findings,
    ...claimsBeingDeleted(state, workload)
      .filter(({ metadata }) => !claims.includes(metadata.name))
      .map((claim) => claimBeingDeleted(state, claim)),
    ...rolloutUnfinished(workload),
    ...referencesExist(
      state,
      pod,
      claims.map((name) => `pvc/${name}`),
    ),
    ...restartEffects(kindName(workload), pod, volumes),
    ...volumes.flatMap((volume) =>
      volumeHasUsableNode(state, volume, pod).flatMap((found) =>
        leavesVolumes || !Object.values(bindings).includes(volume.metadata.name)
          ? forRollbackOnly(found)
          : found,
      ),
    ),
  ];
}

/** The checks for an operation that restarts the same workloads. `migrate` uses `checkMigration` instead. */
export function checkRestart(state: ClusterState, restart: Restart, stopped: Workload[]): Finding[] {
  const { workloads, claims, volumes, bindings } = restart;
  const judged = [...Object.keys(bindings), ...claims.map(({ metadata }) => metadata.name)];
  return [
    ...claims.flatMap((claim) => [
      // A claim with no uid is only the manifest of a claim to create, so it has no status to check.
      ...(claim.metadata.uid
        ? claimSettled(state, claim).map((found) =>
            restart.leavesVolumes && found.id === 'resize-in-progress' ? asWarning(found) : found,
          )
        : []),
      ...otherUsers(state, claim, workloads, { keepsName: Object.hasOwn(bindings, claim.metadata.name) }),
      ...podNodesReady(state, claim),
    ]),
    ...stopped.flatMap((workload) => canStartAgain(state, workload, restart, judged)),
    ...(stopped.length > 0 ? volumes.flatMap((volume) => releaseEvidence(state, volume)) : []),
  ];
}
