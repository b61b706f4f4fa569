import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { refOf, targetOf, type Ref } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { requestOf } from '../../kube/objects/volumes.ts';
import { mountOf, type PlanBuilder } from '../../planning/builder.ts';
import { copySecret } from '../../planning/copy-pods/copy-pod.ts';
import { addTemporaryClaim, keepNewVolume, passOwnersOn } from '../../planning/new-volume.ts';
import { protectClaim } from '../../planning/protect.ts';
import { replaceVolume } from '../../planning/transfer.ts';
import type { CopyPass } from '../../steps/copying/protocol.ts';
import type { Step } from '../../steps/index.ts';
import type { PassPods, CopyMove } from './claim-move.ts';
import { type ClaimMove, isByCopy, isBySnapshot } from './snapshot-move.ts';
import { addFinalSnapshots, endsOfSnapshotMove } from './snapshot-steps.ts';

/** Stores the manifests of a pass. Returns the fields that name them, and the steps that delete their objects. */
function storePass(builder: PlanBuilder, move: CopyMove, pass: CopyPass, { pod, sender }: PassPods) {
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
  // Even a finished pod blocks the deletion of the claims that it names. The pod that writes is not waited for here: if
  // the new volume hangs it may never go, and the application needs only the old one, which has a wait of its own.
  const removals: Step[] = [own.remove, ...(sending ? [{ ...sending.remove, wait: true }] : [])];
  return {
    ends,
    manifest: own.key,
    removals: secret && pass === 'trial' ? [...removals, secret.remove] : removals,
  };
}

/** The copy steps of all claims are adjacent in the plan, so that they run in parallel. */
export function addPass(builder: PlanBuilder, moves: CopyMove[], pass: CopyPass, running?: Workload[]): void {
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

/** Adds the steps that run while the application is still up. */
export function prepareCopies(
  builder: PlanBuilder,
  state: ClusterState,
  moves: CopyMove[],
  running: Workload[],
): void {
  for (const move of moves) {
    protectClaim(builder, state, move.claim);
    addTemporaryClaim(builder, state, move, 'for the copy');
  }
  addPass(builder, moves, 'trial');
  for (const move of moves) keepNewVolume(builder, move);
  addPass(builder, moves, 'first', running);
}

/** Adds the steps that fill the new volumes once the old ones are unmounted. `replica` is an evicted pod. */
export function addFinalPass(builder: PlanBuilder, moves: ClaimMove[], replica?: Ref<'Pod'>): void {
  addPass(builder, moves.filter(isByCopy), 'final');
  addFinalSnapshots(builder, moves.filter(isBySnapshot), replica);
}

/**
 * Adds the swap, after the final pass. Both are in the `swap` stage, which a resumed run repeats: while the old claim
 * can still be mounted, a pod may have written to it since the last copy.
 */
export function swapVolumes(builder: PlanBuilder, state: ClusterState, moves: ClaimMove[]): void {
  for (const move of moves) {
    const { claim, volume, successor, temporary, newVolume } = move;
    const through = isByCopy(move) ? move.through : undefined;
    const onceFenced: Step = {
      action: 'confirm-copy',
      ...(isByCopy(move)
        ? storePass(builder, move, 'final', move.passes.final).ends
        : endsOfSnapshotMove(move)),
    };
    replaceVolume(builder, {
      claim,
      oldVolume: volume,
      to: successor,
      from: refOf(temporary),
      onceFenced,
      oldMayBeWith: through && refOf(through),
    });
    passOwnersOn(builder, state, claim);
    const before = mountOf(volume, claim, move.replica.workload);
    builder.mounts.push({
      before,
      after: { ...before, volume: `pv/${newVolume}`, policy: 'Retain', size: requestOf(temporary) },
    });
  }
}
