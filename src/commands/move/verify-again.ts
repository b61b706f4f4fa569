import type { PlannedStep, PlannedStepOf } from '../../engine/plan/plan.ts';
import { named } from '../../kube/objects/cluster-state.ts';
import { sameRef } from '../../kube/objects/kinds.ts';
import { areBound } from '../../kube/objects/volumes.ts';
import { findLive, type RecoveryContext, type RevisedPlan } from '../../recovery/context.ts';
import { isSwapped } from '../../steps/confirm-copy.ts';
import { isFinalPass } from '../../steps/index.ts';

// If a run died after deleting the old claim but before confirming the copy, a pod may have written to the old volume
// after the final pass. The resumed run therefore copies and verifies once more.

type Copy = PlannedStepOf<'copy' | 'copy-by-snapshot'>;

/**
 * Adds steps that recreate the old claim on the old volume and repeat the final pass. They go just before the step
 * that deletes the old claim.
 */
function withClaimBack({ intent, state }: RecoveryContext, steps: PlannedStep[], copy: Copy): PlannedStep[] {
  const { from, disk, phase } = copy;
  const deletions = steps
    .filter((step) => step.action === 'delete')
    .filter(({ object }) => sameRef(object, from));
  const deletion = deletions.find(({ displace }) => !displace);
  const creation = intent.storage.originalClaims.find(({ object }) => sameRef(object, from));
  if (!deletion || !creation) return steps;
  const claim = findLive(state, from);
  const volume = named(state, 'PersistentVolume', disk.volume);
  if (claim && volume && areBound(volume, claim)) return steps;
  const isWaiting = claim?.spec.volumeName === disk.volume;
  const object = { ...from, uid: undefined };
  const again: PlannedStep[] = [
    ...deletions.filter((step) => step !== deletion),
    { ...creation, phase, object, optional: isWaiting, remark: 'again, to verify its copy once more' },
    { action: 'rebind', stage: 'swap', phase, volume: disk.volume, from: object, to: object },
    copy,
    { ...deletion, made: creation.manifest },
  ];
  return steps.flatMap((step) => (step === deletion ? again : again.includes(step) ? [] : [step]));
}

/** The final passes whose claims have not got their new volumes. The application may have run on the old ones since. */
export function unswapped({ state, stamp }: RecoveryContext, steps: PlannedStep[]): Copy[] {
  return steps.filter(isFinalPass).filter(({ from, volume }) => {
    const claim = named(state, 'PersistentVolumeClaim', from.name);
    return !isSwapped(from, named(state, 'PersistentVolume', volume), claim, stamp);
  });
}

export function verifyAgain(context: RecoveryContext, revised: RevisedPlan): void {
  for (const copy of unswapped(context, revised.steps))
    revised.steps = withClaimBack(context, revised.steps, copy);
}
