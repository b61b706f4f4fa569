import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { refOf, targetOf } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { requestOf } from '../../kube/objects/volumes.ts';
import { mountOf, setOwners, type PlanBuilder } from '../../planning/builder.ts';
import { protectClaim } from '../../planning/protect.ts';
import { replaceVolume } from '../../planning/transfer.ts';
import type { CopyPass } from '../../steps/copying/protocol.ts';
import type { Step } from '../../steps/index.ts';
import type { ClaimMove, PassPods } from './claim-move.ts';
import { copySecret } from './copy-pod.ts';

/** Stores the manifests of a pass. Returns the fields that name them, and the steps that delete their objects. */
function storePass(builder: PlanBuilder, move: ClaimMove, pass: CopyPass, { pod, sender }: PassPods) {
  const { claim, temporary, disk, newVolume } = move;
  const own = builder.manifest(pod, { variant: pass });
  const sending = sender && builder.manifest(sender, { variant: pass });
  const secret = sender && builder.manifest(copySecret(sender.metadata.name, builder.namespace));
  const ends = {
    pod: refOf<'Pod'>(pod),
    sender: sender &&
      sending &&
      secret && { pod: refOf<'Pod'>(sender), manifest: sending.key, secret: secret.key },
    from: targetOf<'PersistentVolumeClaim'>(claim),
    disk,
    to: refOf<'PersistentVolumeClaim'>(temporary),
    volume: newVolume,
  };
  // A finished pod too would block the deletion of the claims that it names.
  const removals = [own, sending ?? []].flat().map(({ remove }): Step => ({ ...remove, wait: true }));
  return {
    ends,
    manifest: own.key,
    removals: secret && pass === 'trial' ? [...removals, secret.remove] : removals,
  };
}

/** The copy steps of all claims are adjacent in the plan, so that they run in parallel. */
export function addPass(
  builder: PlanBuilder,
  moves: ClaimMove[],
  pass: CopyPass,
  running?: Workload[],
): void {
  for (const move of moves) {
    const pods = move.passes[pass];
    if (!pods) continue;
    const { ends, manifest, removals } = storePass(builder, move, pass, pods);
    builder.add(pass === 'final' ? 'swap' : 'prepare', {
      action: 'copy',
      pass,
      manifest,
      ...ends,
      whileRunning: running?.map((workload) => targetOf<'Deployment' | 'StatefulSet'>(workload)),
      followsApplication: pass === 'first' ? move.placement.followsApplication : undefined,
    });
    for (const removal of removals) builder.addRollback('prepare', removal);
  }
}

/** A rollback retains the new volume too, since a claim is never deleted unless its volume is Retain. */
function keepNewVolume(
  builder: PlanBuilder,
  { temporary, volume, number, newVolume, classPolicy }: ClaimMove,
): void {
  const stamp: Step = {
    action: 'adopt-volume',
    claim: refOf(temporary),
    number,
    oldVolume: volume.metadata.name,
  };
  const retain = { action: 'set-policy', volume: newVolume, policy: 'Retain' } as const;
  builder.add('prepare', stamp);
  builder.add('prepare', { ...retain, original: classPolicy });
  builder.addRollback('prepare', retain, { since: 'swap' });
  builder.addRollback('cleanup', retain, { before: 'swap' });
  builder.addRollback('cleanup', stamp);
}

/** Adds the steps that run while the application is still up. */
export function prepareCopies(
  builder: PlanBuilder,
  state: ClusterState,
  moves: ClaimMove[],
  running: Workload[],
): void {
  for (const { claim, temporary } of moves) {
    protectClaim(builder, state, claim);
    const { create, remove } = builder.manifest(temporary, {
      remark: `in class ${temporary.spec.storageClassName}, for the copy`,
    });
    builder.add('prepare', create);
    builder.add('cleanup', { ...remove, wait: true });
    builder.addRollback('cleanup', { ...remove, wait: true });
  }
  addPass(builder, moves, 'trial');
  for (const move of moves) keepNewVolume(builder, move);
  addPass(builder, moves, 'first', running);
}

/** Gives the new claim the owners of the old one. A StatefulSet's controller restores its own references. */
function passOwnersOn(builder: PlanBuilder, state: ClusterState, { claim }: ClaimMove): void {
  const add = (claim.metadata.ownerReferences ?? []).filter(
    ({ kind, uid }) => kind !== 'StatefulSet' && kind !== 'Pod' && !state.missingOwners.includes(uid),
  );
  if (add.length > 0) builder.add('cleanup', setOwners(claim, { add }));
}

/**
 * Follows the final pass in the `swap` stage, which a resumed run repeats: for as long as the old claim can be
 * mounted, no earlier copy is trusted.
 */
export function swapVolumes(builder: PlanBuilder, state: ClusterState, moves: ClaimMove[]): void {
  for (const move of moves) {
    const { claim, volume, successor, temporary, through, newVolume } = move;
    const onceFenced: Step = {
      action: 'confirm-copy',
      ...storePass(builder, move, 'final', move.passes.final).ends,
    };
    replaceVolume(builder, {
      claim,
      oldVolume: volume,
      to: successor,
      from: refOf(temporary),
      onceFenced,
      oldMayBeWith: through && refOf(through),
    });
    passOwnersOn(builder, state, move);
    const before = mountOf(volume, claim, move.replica.workload);
    builder.mounts.push({
      before,
      after: { ...before, volume: `pv/${newVolume}`, policy: 'Retain', size: requestOf(temporary) },
    });
  }
}
