import { originalPolicy } from '../../bookkeeping/protection.ts';
import { stampOf } from '../../bookkeeping/stamp.ts';
import { all, named, volumeOf } from '../../kube/objects/cluster-state.ts';
import { kindName, ref, refOf } from '../../kube/objects/kinds.ts';
import { isHeld } from '../../kube/objects/pods.ts';
import type { Claim, Workload } from '../../kube/objects/types.ts';
import { areBound, policyOf } from '../../kube/objects/volumes.ts';
import { STOPPED } from '../../kube/objects/workloads.ts';
import { storageOf, volumeIn } from '../../plan/outcome.ts';
import type { PlannedStep } from '../../plan/plan.ts';
import { editOf } from '../../planning/builder.ts';
import { findLive, type RecoveryContext } from '../../planning/recovery/context.ts';
import type { Step } from '../../steps/index.ts';

export function madeClaims({ state, stamp }: RecoveryContext): Claim[] {
  return all(state, 'PersistentVolumeClaim').filter((claim) => stampOf(claim, stamp)?.made);
}

export function workloadsOf({ state, stamp, plan }: RecoveryContext): Workload[] {
  return [...all(state, 'Deployment'), ...all(state, 'StatefulSet')].filter(
    (workload) =>
      !workload.metadata.deletionTimestamp &&
      (stampOf(workload, stamp) ?? plan.locks.some((lock) => kindName(lock) === kindName(workload))),
  );
}

/** A StatefulSet that was deleted in order to change its templates exists nowhere but in the journal. */
export function stepToRestore({
  plan,
  state,
  rollingBack,
}: RecoveryContext): Extract<PlannedStep, { action: 'create' }> | undefined {
  return (rollingBack ? plan.undo : plan.steps)
    .filter((step) => step.action === 'create')
    .find(({ object, replaces }) => object.kind === 'StatefulSet' && replaces && !findLive(state, object));
}

/**
 * A rolling move's StatefulSet comes back with its replicas, and would start one on a blank claim. So a swap that is
 * half done is completed if the claim exists, and otherwise the claim gets its old volume.
 */
export function stepsToMendClaims({ plan, state }: RecoveryContext): PlannedStep[] {
  const swaps = [...plan.steps, ...plan.undo].filter(({ phase }) => phase !== undefined);
  const steps = [...storageOf(plan).claims].flatMap((name): PlannedStep[] => {
    const live = findLive(state, ref('PersistentVolumeClaim', name, plan.namespace));
    const volume = live && volumeOf(state, live);
    if (volume && areBound(volume, live)) return [];
    const rebinds = swaps.filter((step) => step.action === 'rebind').filter(({ to }) => to.name === name);
    if (live) return rebinds.filter((step) => step.volume === live.spec.volumeName);
    const creation = swaps.findLast((step) => step.action === 'create' && step.object.name === name);
    return creation ? [creation, ...rebinds.slice(-1)] : [];
  });
  return steps.map((step) => ({ ...step, stage: 'prepare', phase: undefined }));
}

/** Sets every volume to Retain, and deletes the copy pods. The application is neither stopped nor started. */
export function stepsToAbandon(context: RecoveryContext): PlannedStep[] {
  const { plan, state, stamp } = context;
  const volumes = new Set([
    ...plan.mounts
      .flatMap(({ before, after }) => [before, after])
      .map((mount) => named(state, 'PersistentVolume', volumeIn(mount))),
    ...madeClaims(context).map((claim) => volumeOf(state, claim)),
  ]);
  const retained = [...volumes].flatMap((volume): Step[] => {
    if (!volume || policyOf(volume) === 'Retain') return [];
    const original = originalPolicy(volume) ?? policyOf(volume);
    return [{ action: 'set-policy', volume: volume.metadata.name, policy: 'Retain', original }];
  });
  const senders = plan.steps.flatMap((step) => (step.action === 'copy' && step.sender?.pod.name) || []);
  const secrets = all(state, 'Secret').filter(({ metadata }) => senders.includes(metadata.name));
  const copies = [...all(state, 'Pod'), ...secrets].flatMap((object): Step[] => {
    const made = stampOf(object, stamp)?.made;
    return made ? [{ action: 'delete', object: refOf(object), made, wait: object.kind === 'Pod' }] : [];
  });
  const annotationRemovals = workloadsOf(context).flatMap(
    (workload) =>
      editOf(workload, `Remove the recorded replica count from ${kindName(workload)}`, [
        [['metadata', 'annotations', STOPPED], null],
      ]) ?? [],
  );
  const holds = all(state, 'Pod')
    .filter(
      (pod) =>
        isHeld(pod) &&
        plan.steps.some((step) => step.action === 'evict' && step.pod.name === pod.metadata.name),
    )
    .map((pod): Step => ({ action: 'release-pod', pod: refOf(pod) }));
  return [...retained, ...copies, ...holds, ...annotationRemovals].map((step) => ({
    ...step,
    stage: 'prepare',
  }));
}
