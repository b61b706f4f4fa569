import type { PlannedStep } from '../../engine/plan/plan.ts';
import { named, volumeOf } from '../../kube/objects/cluster-state.ts';
import { refOf, ref } from '../../kube/objects/kinds.ts';
import { type Finding, error } from '../../lib/findings.ts';
import {
  type RecoveryContext,
  type WorkloadRecovery,
  findLive,
  type RevisedPlan,
} from '../../recovery/context.ts';
import { claimsLeftOut } from '../../recovery/left-out.ts';
import { restartWhatUsesClaims } from '../../recovery/replan.ts';
import { isDescribed } from '../../storage/description.ts';
import { stampOf } from '../../storage/stamp.ts';
import { modifyRequest, modifyCommand } from './request.ts';
import { claimsToModify, whyOutOfScope, hasWork, modificationOf } from './scope.ts';

/** Deletes the pods of an earlier run's proof, which would keep the disk mounted and its claim from being deleted. */
function removalOfProofPods({ state, stamp }: RecoveryContext, steps: PlannedStep[]): PlannedStep[] {
  return steps.flatMap((step) => {
    const pod = step.action === 'prove-disk' ? named(state, 'Pod', step.pod.name) : undefined;
    const made = pod && stampOf(pod, stamp)?.made;
    return pod && made ? { action: 'delete', stage: 'prepare', object: refOf(pod), made, wait: true } : [];
  });
}

/** After --expect-file, nothing suggests that the old address still has the disk, so no outage is spent on trying. */
function oldAddressUnknown({ plan, intent, state, stamp, isOpen }: RecoveryContext): Finding[] {
  if (!modifyRequest.safeParse(plan.request).data?.expectFile || isOpen) return [];
  const message = 'It was modified with --expect-file, so its old address is not known to have the disk.';
  const fix = 'To go back, run modify with the old address.';
  return [...intent.storage.redescribed]
    .filter((name) => isDescribed(named(state, 'PersistentVolume', name), stamp))
    .map((name) => error('old-address-unproved', `pv/${name}`, message, fix));
}

/** Within the swap, a pod can have run on a new address only if the volume has it, and has a claim again. */
function isNeedlessProof({ state, stamp, reached }: RecoveryContext, step: PlannedStep): boolean {
  const isProof =
    step.action === 'try-proof' || step.action === 'prove-disk' || step.action === 'clear-proof';
  if (!isProof || !step.back || reached !== 'swap') return false;
  const volume = findLive(state, ref('PersistentVolume', step.volume));
  const claim = findLive(state, ref('PersistentVolumeClaim', volume?.spec.claimRef?.name ?? ''));
  return !isDescribed(volume, stamp) || claim?.spec.volumeName !== step.volume;
}

function leftUnmodified(context: RecoveryContext, revised: RevisedPlan): Finding[] {
  const { state, plan } = context;
  const request = modifyRequest.parse(plan.request);
  const planned = revised.steps.flatMap((step) => (step.action === 'set-attributes' ? step.claim.name : []));
  const claims = claimsToModify(state, request).filter((claim) => {
    const volume = volumeOf(state, claim);
    if (!volume || planned.includes(claim.metadata.name) || whyOutOfScope(volume, request)) return false;
    return hasWork(modificationOf(state, claim, volume, request));
  });
  return claimsLeftOut(context, revised, claims, modifyCommand(request));
}

export const recoverModify: WorkloadRecovery = async (context, revised, inputs) => {
  const { state, intent, rollingBack } = context;
  const removals = rollingBack ? [] : removalOfProofPods(context, revised.steps);
  // A volume that is being replaced has no policy to set. It is created again as Retain.
  const isBetween = (name: string): boolean =>
    intent.storage.redescribed.has(name) && !findLive(state, ref('PersistentVolume', name));
  revised.steps = revised.steps.filter(
    (step) => !(step.action === 'set-policy' && step.stage === 'prepare' && isBetween(step.volume)),
  );
  revised.steps = revised.steps.filter((step) => !isNeedlessProof(context, step));
  revised.findings.push(...(rollingBack ? oldAddressUnknown(context) : leftUnmodified(context, revised)));
  const swaps = await restartWhatUsesClaims(context, revised, inputs);
  revised.steps.unshift(...removals);
  return swaps;
};
