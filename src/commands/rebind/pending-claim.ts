import { named, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, targetOf, type Ref } from '../../kube/objects/kinds.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Claim, Volume, Workload } from '../../kube/objects/types.ts';
import { replicaClaims } from '../../kube/objects/volumes.ts';
import { isRunning, podSpecOf } from '../../kube/objects/workloads.ts';
import { info, warning } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import type { PlanBuilder } from '../../planning/builder.ts';
import { isBeingDeleted } from '../../planning/checks/being-deleted.ts';
import { claimFits, volumeFitsClaim } from '../../planning/checks/binding.ts';
import { claimDeletable } from '../../planning/checks/claim-deletion.ts';
import { sourceMayDiffer } from '../../planning/replace-claim.ts';
import { withManagersOf } from '../../planning/transfer.ts';
import { claimToRecreate } from '../../storage/manifests/claims.ts';

/** Whether the claim is Pending, and names either no volume or one that it cannot get. */
export function holdsNothing(state: ClusterState, claim: Claim): boolean {
  if ((claim.status?.phase ?? 'Pending') !== 'Pending' || isBeingDeleted(claim)) return false;
  const volume = volumeOf(state, claim);
  const holder = volume?.spec.claimRef?.uid;
  return !volume || (holder !== undefined && holder !== claim.metadata.uid);
}

interface Join {
  pending: Claim;
  volume: Volume;
  /** The manifest of the claim that takes the Pending claim's place. */
  to: Claim;
  /** The claim that the volume's `claimRef` names, if any. */
  from?: Ref<'PersistentVolumeClaim'>;
}

/**
 * Creates a Pending claim again on the volume, since its class and size cannot be edited to match. The claim may get
 * another volume at any moment, so the deletion retains whatever volume it has by then.
 */
export function replacePendingClaim(
  builder: PlanBuilder,
  state: ClusterState,
  { pending, volume, to, from }: Join,
): void {
  const message =
    'It is Pending and holds no data, so it is created again. If it gets another volume first, that volume is retained.';
  builder.findings.push(
    ...claimDeletable(state, pending, true),
    ...volumeFitsClaim(volume, pending),
    ...claimFits(state, to, [pending]),
    ...sourceMayDiffer(state, pending, volume),
    info('claim-pending', kindName(pending), message),
  );
  const options = { ...withManagersOf(pending), replaces: true };
  const fresh = builder.manifest(to, { ...options, remark: `again, for ${kindName(volume)}` });
  const asItWas: Claim = { ...claimToRecreate(pending, volume), spec: pending.spec };
  // A StatefulSet or a sync may create the claim before the rollback does, and that claim will do as well.
  const old = builder.manifest(asItWas, {
    ...options,
    original: pending,
    optional: true,
    remark: 'again, Pending',
  });
  builder.add('swap', {
    action: 'delete',
    object: targetOf(pending),
    displace: true,
    successor: volume.metadata.name,
    wait: true,
    remark: 'but not any disk',
  });
  builder.add('swap', fresh.create);
  builder.add('swap', { action: 'rebind', volume: volume.metadata.name, from, to: targetOf(to) });
  for (const step of [{ ...fresh.remove, wait: true }, old.create])
    builder.addRollback('swap', step, { since: 'swap' });
}

/**
 * The workloads that wait for no other claim than this one, and so must be Ready at the end. Each of the others gets a
 * warning, since waiting for it would never end.
 */
export function workloadsFreed(
  builder: PlanBuilder,
  state: ClusterState,
  workloads: Workload[],
  claim: string,
): Workload[] {
  const freed: Workload[] = [];
  for (const workload of workloads.filter(isRunning)) {
    const unbound = [
      ...claimsOf(podSpecOf(workload)),
      ...(isStatefulSet(workload) ? replicaClaims(workload) : []),
    ].filter(
      (name) => name !== claim && named(state, 'PersistentVolumeClaim', name)?.status?.phase !== 'Bound',
    );
    if (unbound.length === 0) {
      freed.push(workload);
      continue;
    }
    const message = `It also needs a volume for pvc/${unbound.join(', pvc/')}, so the rebind does not wait until it is Ready.`;
    const fix = ['To find the other volumes:', shell`kubectl storage audit -n ${state.namespace}`];
    builder.findings.push(warning('needs-other-claims', kindName(workload), message, fix));
  }
  return freed;
}
