import { deletionCommand } from '../../engine/plan/deletion-command.ts';
import type { Plan } from '../../engine/plan/plan.ts';
import { diskOf, named, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, ref, refOf } from '../../kube/objects/kinds.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { requestOf } from '../../kube/objects/volumes.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { claimDisplacedCommand } from '../../lib/volume-advice.ts';
import { mountOf, PlanBuilder } from '../../planning/builder.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import { addDowntime } from '../../planning/downtime.ts';
import {
  addTemporaryClaim,
  keepNewVolume,
  passOwnersOn,
  settleNewPolicies,
} from '../../planning/new-volume.ts';
import { protectClaim } from '../../planning/protect.ts';
import { retireOldVolume, type ReplacedClaim } from '../../planning/replace-claim.ts';
import { replaceVolume } from '../../planning/transfer.ts';
import { discardDataCommand } from '../../storage/cleanup-commands.ts';
import { checkRestore, snapshotIsUsable } from './checks.ts';
import { isMadeByRestore, isRestoredFrom, restoredInto } from './history.ts';
import type { Member } from './placement.ts';
import { commandOf, pairsOf, type RestoreRequest } from './request.ts';
import { restorationsOf, type Restoration } from './restoration.ts';
import { addTrials } from './trial.ts';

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
    claimDisplacedCommand(oldVolume.metadata.name, claim.metadata.name, builder.namespace),
    'It is the only copy of that data. To delete it, after which no rollback is possible:',
    discardDataCommand(builder.namespace, oldVolume.metadata.name),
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
  members: Member[],
): void {
  const restorations = restorationsOf(state, request, members);
  const workloads = [...new Set(restorations.flatMap((one) => one.workloads))];
  const claims = restorations.flatMap(({ claim }) => claim ?? []);
  builder.findings.push(...checkRestore(state, restorations, request));
  addDowntime(builder, state, {
    workloads,
    claims,
    volumes: restorations.flatMap(({ volume }) => volume ?? []),
    leavesVolumes: true,
    mends: workloads,
    disks: restorations.map(({ name, volume, newVolume }) =>
      volume ? diskOf(state, volume, [name]) : { volume: newVolume, claims: [name], attachable: false },
    ),
    bindings: Object.fromEntries(restorations.map(({ name, newVolume }) => [name, newVolume])),
    resumeAt: 'cleanup',
    sourcePaused: request.sourcePaused,
  });
  for (const claim of claims) protectClaim(builder, state, claim);
  for (const { metadata } of members.map(({ snapshot }) => snapshot))
    builder.add('prepare', { action: 'await-snapshot', snapshot: metadata.name, uid: metadata.uid });
  for (const one of restorations) addTemporaryClaim(builder, state, one, `from ${kindName(one.snapshot)}`);
  for (const one of restorations) keepNewVolume(builder, one);
  addTrials(builder, state, restorations, request);
  for (const one of restorations) {
    const { claim, volume: oldVolume } = one;
    if (claim && oldVolume) replace(builder, state, one, { claim, oldVolume });
    else createClaim(builder, one);
  }
  const retained = settleNewPolicies(builder, restorations, request).map(({ successor }) =>
    kindName(successor),
  );
  if (retained.length > 0)
    builder.notes.push(
      retained.length > 1
        ? 'The new disks outlive their claims. To give them the policy of their class:'
        : 'The new disk outlives its claim. To give it the policy of its class:',
      shell`kubectl storage retain --undo ${retained} -n ${builder.namespace}`,
    );
}

function isDone({ snapshot, claim }: Member): boolean {
  if (!claim || !isMadeByRestore(claim)) return false;
  // Version 0.1 did not record the snapshot in an annotation, but a claim that it restored under a new name has the
  // snapshot as its `dataSource`.
  if (restoredInto(claim).length === 0) return claim.spec.dataSource?.name === snapshot.metadata.name;
  return isRestoredFrom(claim, snapshot);
}

/** A Lost claim has no volume and so no data. The advice is to delete it and run the restore again. */
function claimWithoutVolume(state: ClusterState, claim: Claim): Finding[] {
  if (claim.status?.phase !== 'Lost' || state.unreadable.includes('PersistentVolume'))
    return claimSettled(state, claim);
  return [
    error('claim-not-bound', kindName(claim), `It is Lost: pv/${claim.spec.volumeName} no longer exists.`, [
      'Delete it and the pods that hold it, and run this again:',
      deletionCommand(claim, '--wait=false'),
      ...podsNaming(state, claim).map((pod) => deletionCommand(pod)),
    ]),
  ];
}

function claimCanBeRestored(
  state: ClusterState,
  { claim, volume }: Member,
  request: RestoreRequest,
): Finding[] {
  if (!claim) return [];
  if (request.replace) return volume ? [] : claimWithoutVolume(state, claim);
  const fix = [
    'Choose another name; or replace that claim, keeping both volumes:',
    commandOf({ ...request, replace: true }, state.namespace),
  ];
  return [error('name-taken', kindName(claim), 'It exists already.', fix)];
}

function planMembers(
  builder: PlanBuilder,
  state: ClusterState,
  request: RestoreRequest,
  members: Member[],
): void {
  if (members.every(isDone) && !request.discardWrites) {
    const unbound = members.flatMap(({ claim }) => (claim && claim.status?.phase !== 'Bound' ? claim : []));
    builder.findings.push(...unbound.flatMap((claim) => claimSettled(state, claim)));
    builder.notes.push(
      ...members.map(({ name, snapshot }) => `pvc/${name} has been restored from ${kindName(snapshot)}.`),
      `To go back again, and leave what has been written since, pass ${request.replace ? '' : '--replace '}--discard-writes.`,
    );
    return;
  }
  const obstacles = members.flatMap((member) => claimCanBeRestored(state, member, request));
  builder.findings.push(...obstacles);
  if (obstacles.length === 0) addRestoreSteps(builder, state, request, members);
}

export function planRestore(state: ClusterState, request: RestoreRequest): Plan {
  const subject = ref('PersistentVolumeClaim', request.claim, state.namespace);
  const builder = new PlanBuilder(request, subject, state.namespace);
  const pairs = pairsOf(request);
  const members = pairs.flatMap((pair): Member[] => {
    const snapshot = named(state, 'VolumeSnapshot', pair.snapshot);
    const claim = named(state, 'PersistentVolumeClaim', pair.claim);
    builder.findings.push(...snapshotIsUsable(state, pair.snapshot));
    return snapshot ? [{ snapshot, name: pair.claim, claim, volume: claim && volumeOf(state, claim) }] : [];
  });
  if (members.length === pairs.length) planMembers(builder, state, request, members);
  const source = pairs.length > 1 ? `${pairs.length} snapshots` : `volumesnapshot/${request.snapshot}`;
  return builder.build(`Restore ${source} into ${pairs.map(({ claim }) => `pvc/${claim}`).join(', ')}`);
}
