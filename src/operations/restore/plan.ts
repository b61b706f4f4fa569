import { wasMadeFor } from '../../bookkeeping/stamp.ts';
import { claimNameTaken } from '../../checks/binding.ts';
import { claimSettled } from '../../checks/claims.ts';
import {
  diskOf,
  named,
  PLANNING_KINDS,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, ref, refOf } from '../../kube/objects/kinds.ts';
import type { Custom } from '../../kube/objects/types.ts';
import { requestOf } from '../../kube/objects/volumes.ts';
import { warning } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { cleanupCommand } from '../../plan/advice.ts';
import type { Plan } from '../../plan/plan.ts';
import { mountOf, PlanBuilder } from '../../planning/builder.ts';
import { addDowntime } from '../../planning/downtime.ts';
import { addTemporaryClaim, keepNewVolume, passOwnersOn } from '../../planning/new-volume.ts';
import type { Planner } from '../../planning/planner.ts';
import { protectClaim } from '../../planning/protect.ts';
import { retireOldVolume, type ReplacedClaim } from '../../planning/replace-claim.ts';
import { replaceVolume } from '../../planning/transfer.ts';
import { checkRestore, snapshotIsUsable } from './checks.ts';
import { restoreRequest, type RestoreRequest } from './request.ts';
import { restorationOf, type Restoration } from './restoration.ts';

function replace(
  builder: PlanBuilder,
  state: ClusterState,
  { temporary, successor, newVolume, workloads }: Restoration,
  replaced: ReplacedClaim,
): void {
  const { claim, oldVolume } = replaced;
  replaceVolume(builder, { ...replaced, to: successor, from: refOf(temporary) });
  passOwnersOn(builder, state, claim);
  retireOldVolume(builder, replaced, newVolume);
  const before = mountOf(oldVolume, claim, workloads[0]);
  builder.mounts.push({
    before,
    after: { ...before, volume: `pv/${newVolume}`, policy: 'Retain', size: requestOf(temporary) },
  });
  builder.notes.push(
    `What was in ${kindName(claim)} is kept on a Released volume. To give that volume a claim:`,
    shell`kubectl storage rebind ${kindName(oldVolume)} CLAIM -n ${builder.namespace}`,
    'To delete it, after which no rollback is possible:',
    cleanupCommand(builder.namespace),
  );
  const message = `What has been written since stays on pv/${newVolume}; the claim gets ${kindName(oldVolume)} back.`;
  builder.undoWarnings.push(warning('volume-displaced', kindName(claim), message));
}

function createClaim(builder: PlanBuilder, { temporary, successor, newVolume }: Restoration): void {
  const { create, remove } = builder.manifest(successor, { remark: `for pv/${newVolume}` });
  builder.add('swap', create);
  builder.add('swap', { action: 'rebind', volume: newVolume, from: refOf(temporary), to: refOf(successor) });
  builder.addRollback('swap', { ...remove, wait: true }, { since: 'swap' });
  const before = { volume: `pv/${newVolume}`, policy: 'Retain', size: requestOf(temporary) };
  builder.mounts.push({ before, after: { ...before, claim: kindName(successor) } });
  const message = `It is deleted. Its data stays on pv/${newVolume}, which is retained.`;
  builder.undoWarnings.push(warning('volume-displaced', kindName(successor), message));
}

function addRestoreSteps(
  builder: PlanBuilder,
  state: ClusterState,
  request: RestoreRequest,
  snapshot: Custom,
  replaced?: ReplacedClaim,
): void {
  const restoration = restorationOf(state, request, snapshot, replaced);
  const { workloads, newVolume, successor, classPolicy } = restoration;
  builder.findings.push(...checkRestore(state, restoration, request));
  addDowntime(builder, state, {
    workloads,
    claims: replaced ? [replaced.claim] : [],
    volumes: replaced ? [replaced.oldVolume] : [],
    leavesVolumes: true,
    // A pod that waits for a missing claim can start once that is there.
    frees: replaced ? [] : workloads,
    disks: [
      replaced
        ? diskOf(state, replaced.oldVolume, [request.claim])
        : { volume: newVolume, claims: [request.claim], attachable: false },
    ],
    bindings: { [request.claim]: newVolume },
    resumeAt: 'cleanup',
    sourcePaused: request.sourcePaused,
  });
  if (replaced) protectClaim(builder, state, replaced.claim);
  builder.add('prepare', { action: 'await-snapshot', snapshot: request.snapshot });
  addTemporaryClaim(builder, restoration, `from ${kindName(snapshot)}`);
  keepNewVolume(builder, restoration);
  if (replaced) replace(builder, state, restoration, replaced);
  else createClaim(builder, restoration);
  if (classPolicy)
    builder.notes.push(
      'The new disk outlives its claim. To give it the policy of its class:',
      shell`kubectl storage retain --undo ${kubectlArgs(successor)}`,
    );
}

function planRestore(state: ClusterState, request: RestoreRequest): Plan {
  const subject = ref('PersistentVolumeClaim', request.claim, state.namespace);
  const builder = new PlanBuilder(request, subject, state.namespace);
  const [snapshot, claim] = [
    named(state, 'VolumeSnapshot', request.snapshot),
    named(state, 'PersistentVolumeClaim', request.claim),
  ];
  const oldVolume = claim && volumeOf(state, claim);
  const source = `volumesnapshot/${request.snapshot}`;
  builder.findings.push(...snapshotIsUsable(state, request));
  if (claim && !request.replace) {
    if (wasMadeFor(claim, subject) && claim.spec.dataSource?.name === request.snapshot)
      builder.notes.push(
        `${kindName(claim)} has been restored from ${source}. To do so again, pass --replace.`,
      );
    else builder.findings.push(claimNameTaken(claim, ['restore', source, request.claim]));
  } else if (claim && !oldVolume) builder.findings.push(...claimSettled(state, claim));
  else if (snapshot)
    addRestoreSteps(builder, state, request, snapshot, claim && oldVolume && { claim, oldVolume });
  return builder.build(`Restore ${source} into ${kindName(subject)}`);
}

export const restorePlanner: Planner<RestoreRequest> = {
  request: restoreRequest,
  kinds: () => [...PLANNING_KINDS, 'CSINode', 'VolumeSnapshot', 'VolumeSnapshotClass'],
  subject: ({ claim }, namespace) => ref('PersistentVolumeClaim', claim, namespace),
  targets: ({ claim }, namespace) => [ref('PersistentVolumeClaim', claim, namespace)],
  placesPods: true,
  plan: planRestore,
};
