import { originalPolicy } from '../../bookkeeping/protection.ts';
import { stampOf } from '../../bookkeeping/stamp.ts';
import { all, named, volumeOf } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import type { Claim, Workload } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { STOPPED } from '../../kube/objects/workloads.ts';
import { volumeIn } from '../../plan/outcome.ts';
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
  const copies = all(state, 'Pod').flatMap((pod): Step[] => {
    const made = stampOf(pod, stamp)?.made;
    return made ? [{ action: 'delete', object: refOf(pod), made, wait: true }] : [];
  });
  const annotationRemovals = workloadsOf(context).flatMap(
    (workload) =>
      editOf(workload, `Remove the recorded replica count from ${kindName(workload)}`, [
        [['metadata', 'annotations', STOPPED], null],
      ]) ?? [],
  );
  return [...retained, ...copies, ...annotationRemovals].map((step) => ({ ...step, stage: 'prepare' }));
}
