import type { Plan } from '../../engine/plan/plan.ts';
import { diskOf, named, usersOf, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, ref, refOf, targetOf, type Ref } from '../../kube/objects/kinds.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { areBound, policyOf } from '../../kube/objects/volumes.ts';
import { error, hasErrors, type Finding } from '../../lib/findings.ts';
import { mountOf, PlanBuilder } from '../../planning/builder.ts';
import { isBeingDeleted } from '../../planning/checks/being-deleted.ts';
import { claimFits, claimNameTaken, volumeCanBeRebound } from '../../planning/checks/binding.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { otherUsers } from '../../planning/checks/users.ts';
import { addDowntime } from '../../planning/downtime.ts';
import { retainVolume } from '../../planning/protect.ts';
import { claimInPlaceOf, prepareReplacement, type ReplacedClaim } from '../../planning/replace-claim.ts';
import { withManagersOf, replaceVolume } from '../../planning/transfer.ts';
import { claimFor, claimToRecreate } from '../../storage/manifests/claims.ts';
import { retirementOf } from '../../storage/retirement.ts';
import { stampsOn } from '../../storage/stamp.ts';
import { traitsOf } from '../../storage/traits.ts';
import { areSameDisk, volumeIsFree } from './checks.ts';
import { holdsNothing, replacePendingClaim, workloadsFreed } from './pending-claim.ts';
import { type RebindRequest, rebindCommand } from './request.ts';
import { restoreClaim } from './restore-claim.ts';

interface Rescue {
  volume: Volume;
  /**
   * Either the manifest of a new claim, or an existing claim that names this volume but stays Pending because the
   * volume's `claimRef` points to an earlier claim.
   */
  to: Claim;
  replaced?: ReplacedClaim;
  /** A Pending claim that does not name this volume. `to` takes its place. */
  pending?: Claim;
}

export function rebindTargets({ volume, claim }: RebindRequest, namespace: string): [Ref, Ref] {
  return [ref('PersistentVolume', volume), ref('PersistentVolumeClaim', claim, namespace)];
}

/** A rollback restores `claimRef`, which is often the only sign of whose data a Released volume holds. */
function restoreClaimRefOnRollback(builder: PlanBuilder, { volume, to }: Rescue): void {
  const { claimRef } = volume.spec;
  if (!claimRef?.uid) return;
  const changes = (['namespace', 'name', 'uid'] as const)
    .map((field) => ({ path: ['spec', 'claimRef', field], from: to.metadata[field], to: claimRef[field] }))
    .filter((change) => change.from !== undefined && change.from !== change.to);
  const purpose = `Leave ${kindName(volume)} Released from pvc/${claimRef.name}`;
  if (changes.length > 0)
    builder.addRollback(
      'swap',
      { action: 'edit', object: refOf(volume), purpose, changes },
      { since: 'swap' },
    );
}

function bind(builder: PlanBuilder, state: ClusterState, { volume, to, replaced, pending }: Rescue): void {
  const { name, namespace } = volume.spec.claimRef ?? {};
  const from = name ? ref('PersistentVolumeClaim', name, namespace) : undefined;
  if (pending) return replacePendingClaim(builder, state, { pending, volume, to, from });
  if (replaced) {
    prepareReplacement(builder, state, replaced, volume);
    return replaceVolume(builder, { ...replaced, to, from });
  }
  if (!to.metadata.uid) {
    const { create, remove } = builder.manifest(to, { remark: `for ${kindName(volume)}` });
    builder.findings.push(...claimFits(state, to, []));
    builder.add('swap', create);
    builder.addRollback('swap', { ...remove, wait: true }, { since: 'swap' });
  } else {
    // A claim that has been Bound turns Lost without its volume, so a rollback creates it again to make it Pending.
    const { create } = builder.manifest(claimToRecreate(to, volume), {
      ...withManagersOf(to),
      original: to,
      replaces: true,
      remark: 'again, Pending',
    });
    builder.addRollback('swap', { action: 'delete', object: targetOf(to), wait: true }, { since: 'swap' });
    builder.addRollback('swap', create, { since: 'swap' });
  }
  builder.add('swap', { action: 'rebind', volume: volume.metadata.name, from, to: targetOf(to) });
}

function addRebindSteps(
  builder: PlanBuilder,
  state: ClusterState,
  request: RebindRequest,
  rescue: Rescue,
): void {
  const { volume, to, replaced, pending } = rescue;
  const workloads = usersOf(state, [to]);
  const volumes = replaced ? [volume, replaced.oldVolume] : [volume];
  builder.findings.push(
    ...volumeCanBeRebound(state, volume, to),
    ...((replaced ?? pending) ? [] : otherUsers(state, to, workloads)),
    ...(replaced || workloads.length > 0 ? notOutdated(rescue, request) : []),
  );
  addDowntime(builder, state, {
    workloads,
    claims: replaced ? [replaced.claim] : pending ? [to] : [],
    mends: replaced ? workloads : workloadsFreed(builder, state, workloads, request.claim),
    volumes,
    disks: volumes.map((one) => diskOf(state, one, [request.claim])),
    bindings: { [request.claim]: request.volume },
    resumeAt: 'cleanup',
    sourcePaused: request.sourcePaused,
  });
  retainVolume(builder, state, volume);
  builder.mounts.push({ before: mountOf(volume), after: { ...mountOf(volume, to), policy: 'Retain' } });
  bind(builder, state, rescue);
  restoreClaimRefOnRollback(builder, rescue);
}

/**
 * Whether `volume` is a second PersistentVolume for the same disk as `present`, the claim's Terminating volume.
 * `present` must be Retain, or deleting the claim would destroy that disk.
 */
function isCopyOfDeletedVolume(volume: Volume, present: Volume, claim: Claim): boolean {
  return (
    isBeingDeleted(present) &&
    policyOf(present) === 'Retain' &&
    areBound(present, claim) &&
    areSameDisk(volume, present)
  );
}

/**
 * Refuses to return a claim to a volume that it had earlier, unless --discard-writes is given. The user may have
 * pasted an old command again, and the claim would lose its newer writes.
 */
function notOutdated({ volume, to: claim, replaced }: Rescue, { discardWrites }: RebindRequest): Finding[] {
  const mark = retirementOf(volume);
  if (discardWrites || !mark || volume.spec.claimRef?.name !== claim.metadata.name) return [];
  const wasMoved =
    traitsOf(mark).fillsNewVolume === 'copy' &&
    ['moved', 'unwatched', 'unread', 'unknown'].includes(mark.holds);
  const wasRebound =
    mark.holds === 'displaced' &&
    stampsOn(volume).some(({ command, journal }) => command === 'rebind' && journal !== mark.journal);
  // Using --replace to undo an earlier --replace is a deliberate choice of the older data, so it is allowed.
  if (replaced && !wasMoved && !wasRebound) return [];
  const message = `It left ${kindName(volume)} in a ${mark.command} or its rollback, and may have newer writes on another volume.`;
  return [
    error('older-data', kindName(claim), message, 'To go back without those writes, pass --discard-writes.'),
  ];
}

function planRescue(builder: PlanBuilder, state: ClusterState, request: RebindRequest, volume: Volume): void {
  const claim = named(state, 'PersistentVolumeClaim', request.claim);
  if (claim && areBound(volume, claim) && !isBeingDeleted(volume)) {
    if (isBeingDeleted(claim))
      return restoreClaim(builder, state, request, { claim, present: volume, volume });
    return void builder.notes.push(`${kindName(volume)} is bound to ${kindName(claim)}.`);
  }
  builder.findings.push(...volumeIsFree(state, volume, request.claim));
  if (hasErrors(builder.findings)) return;
  if (!claim || claim.spec.volumeName === request.volume) {
    const to = claim ?? claimFor(volume, { name: request.claim, namespace: state.namespace, marks: {} });
    return addRebindSteps(builder, state, request, { volume, to });
  }
  const oldVolume = volumeOf(state, claim);
  const isEmpty = holdsNothing(state, claim);
  // A claim that names another volume was meant for that one, so it is replaced only if the user says so.
  if (isEmpty && (request.replace || !claim.spec.volumeName))
    return addRebindSteps(builder, state, request, {
      volume,
      to: claimInPlaceOf(claim, volume),
      pending: claim,
    });
  if (!isEmpty && claim.status?.phase !== 'Bound') builder.findings.push(...claimSettled(state, claim));
  else if (!request.replace)
    builder.findings.push(
      claimNameTaken(claim, rebindCommand({ ...request, replace: true }, state.namespace)),
    );
  else if (!oldVolume) builder.findings.push(...claimSettled(state, claim));
  else if (isCopyOfDeletedVolume(volume, oldVolume, claim))
    restoreClaim(builder, state, request, { claim, present: oldVolume, volume });
  else
    addRebindSteps(builder, state, request, {
      volume,
      to: claimInPlaceOf(claim, volume),
      replaced: { claim, oldVolume },
    });
}

export function planRebind(state: ClusterState, request: RebindRequest): Plan {
  const [subject, destination] = rebindTargets(request, state.namespace);
  const builder = new PlanBuilder(request, subject, state.namespace);
  const volume = named(state, 'PersistentVolume', request.volume);
  if (volume) planRescue(builder, state, request, volume);
  else builder.findings.push(...notFound(state, subject));
  return builder.build(`Rebind ${kindName(subject)} to ${kindName(destination)}`);
}
