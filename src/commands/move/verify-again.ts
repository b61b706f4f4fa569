import { named } from '../../kube/objects/cluster-state.ts';
import { sameRef } from '../../kube/objects/kinds.ts';
import { areBound } from '../../kube/objects/volumes.ts';
import type { PlannedStep, PlannedStepOf } from '../../engine/plan/plan.ts';
import { findLive, type RecoveryContext, type RevisedPlan } from '../../recovery/context.ts';
import { isSwapped } from '../../steps/confirm-copy.ts';

// If a run died after deleting the old claim but before confirming the copy, a pod may have written to the old volume
// after the final pass. The resumed run therefore copies and verifies once more.

type Copy = PlannedStepOf<'copy'>;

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
  const [claim, volume] = [findLive(state, from), named(state, 'PersistentVolume', disk.volume)];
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

export function verifyAgain(context: RecoveryContext, revised: RevisedPlan): void {
  const { state, stamp } = context;
  for (const copy of revised.steps) {
    if (copy.action !== 'copy' || copy.pass !== 'final') continue;
    const claim = named(state, 'PersistentVolumeClaim', copy.from.name);
    if (!isSwapped(copy.from, named(state, 'PersistentVolume', copy.volume), claim, stamp))
      revised.steps = withClaimBack(context, revised.steps, copy);
  }
}
