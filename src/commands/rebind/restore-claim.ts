import { isBeingDeleted } from '../../planning/checks/being-deleted.ts';
import { claimFits, volumeCanBeRebound } from '../../planning/checks/binding.ts';
import { claimDeletable } from '../../planning/checks/claim-deletion.ts';
import { diskOf, usersOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, targetOf } from '../../kube/objects/kinds.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { claimToRecreate } from '../../storage/manifests/claims.ts';
import { warning } from '../../lib/findings.ts';
import { mountOf, type PlanBuilder } from '../../planning/builder.ts';
import { addDowntime } from '../../planning/downtime.ts';
import { noteRetained, retainVolume } from '../../planning/protect.ts';
import { sourceMayDiffer } from '../../planning/replace-claim.ts';
import { withManagersOf } from '../../planning/transfer.ts';
import type { Step } from '../../steps/index.ts';
import type { RebindRequest } from './request.ts';

/** A claim that must be created again, since it or its present volume is being deleted. */
interface Restoration {
  claim: Claim;
  present: Volume;
  /** The volume that the claim is to have: `present`, or another PersistentVolume for the same disk. */
  volume: Volume;
}

function swapSteps(builder: PlanBuilder, { claim, volume }: Restoration, to: Claim): Step[] {
  const old = targetOf<'PersistentVolumeClaim'>(claim);
  const remark = `again, for ${kindName(volume)}`;
  // If the old claim is Terminating, the create step waits until it is gone.
  const { create } = builder.manifest(to, { ...withManagersOf(claim), replaces: true, remark });
  const remove: Step = { action: 'delete', object: old, wait: true, remark: 'but not its disk' };
  return [
    ...(isBeingDeleted(claim) ? [] : [remove]),
    create,
    { action: 'rebind', volume: volume.metadata.name, from: old, to: targetOf(to) },
  ];
}

/**
 * Creates the claim again on the same disk. Stopping the pods lets the pending deletion complete, and that cannot be
 * undone. From then on, a rollback therefore takes the same steps as the operation.
 */
export function restoreClaim(
  builder: PlanBuilder,
  state: ClusterState,
  request: RebindRequest,
  restoration: Restoration,
): void {
  const { claim, present, volume } = restoration;
  const again = claimToRecreate(claim, volume);
  const to = { ...again, spec: { ...again.spec, volumeName: volume.metadata.name } };
  const disks = [...new Set([present, volume])].map((one) => diskOf(state, one, [request.claim]));
  builder.findings.push(
    ...claimDeletable(state, claim, true),
    ...claimFits(state, to, [claim]),
    ...volumeCanBeRebound(state, volume, to),
    ...(present === volume ? [] : sourceMayDiffer(state, claim, volume)),
  );
  const { stopped } = addDowntime(builder, state, {
    workloads: usersOf(state, [claim]),
    claims: [to],
    volumes: [volume],
    disks,
    // The claim is being deleted. It would go as soon as an evicted pod did, and the StatefulSet would make a blank one.
    stopsAllReplicas: true,
    bindings: { [request.claim]: request.volume },
    resumeAt: 'cleanup',
    sourcePaused: request.sourcePaused,
  });
  retainVolume(builder, state, volume, { permanent: true });
  // A running pod would keep the old claim Terminating, and its name taken, for ever.
  const early = { since: 'stop', before: 'swap' } as const;
  for (const workload of stopped)
    builder.addRollback('stop', { action: 'stop', workload: targetOf(workload), disks }, early);
  builder.addRollback('stop', { action: 'await-release', disks }, early);
  for (const step of swapSteps(builder, restoration, to)) {
    builder.add('swap', step);
    builder.addRollback('swap', step, { since: 'stop' });
  }
  const after = { ...mountOf(volume, to), policy: 'Retain' };
  builder.mounts.push({ before: mountOf(present, claim), after, undone: after });
  if (policyOf(volume) !== 'Retain') noteRetained(builder, to);
  const message = `A rollback does not bring the deletion back. Once its pods have stopped, the claim ends up on ${kindName(volume)}, which stays Retain.`;
  builder.undoWarnings.push(warning('restore-stays', kindName(claim), message));
}
