import { refOf, spell } from '../../model/kinds.ts';
import type { Claim, Workload } from '../../model/objects.ts';
import { volumeIn } from '../../model/outcome.ts';
import type { PlannedStep } from '../../model/plan.ts';
import { originalPolicy } from '../../model/protection.ts';
import { all, named, volumeOf } from '../../model/snapshot.ts';
import { stampOf } from '../../model/stamp.ts';
import { policyOf } from '../../model/volumes.ts';
import { STOPPED } from '../../model/workloads.ts';
import type { Step } from '../../steps/index.ts';
import { editOf } from '../draft.ts';
import { living, type Situation } from './situation.ts';

export function madeClaims({ snapshot, stamp }: Situation): Claim[] {
  return all(snapshot, 'PersistentVolumeClaim').filter((claim) => stampOf(claim, stamp)?.made);
}

export function workloadsOf({ snapshot, stamp, plan }: Situation): Workload[] {
  return [...all(snapshot, 'Deployment'), ...all(snapshot, 'StatefulSet')].filter(
    (workload) =>
      !workload.metadata.deletionTimestamp &&
      (stampOf(workload, stamp) ?? plan.locks.some((lock) => spell(lock) === spell(workload))),
  );
}

/** A StatefulSet that was deleted in order to change its templates exists nowhere but in the journal. */
export function stepToRestore({
  plan,
  snapshot,
  undoing,
}: Situation): Extract<PlannedStep, { action: 'create' }> | undefined {
  return (undoing ? plan.undo : plan.steps)
    .filter((step) => step.action === 'create')
    .find(({ object, replaces }) => object.kind === 'StatefulSet' && replaces && !living(snapshot, object));
}

/** Retains every volume, and ends the copies. It neither stops nor starts the application. */
export function stepsToAbandon(situation: Situation): PlannedStep[] {
  const { plan, snapshot, stamp } = situation;
  const volumes = new Set([
    ...plan.mounts
      .flatMap(({ before, after }) => [before, after])
      .map((mount) => named(snapshot, 'PersistentVolume', volumeIn(mount))),
    ...madeClaims(situation).map((claim) => volumeOf(snapshot, claim)),
  ]);
  const retained = [...volumes].flatMap((volume): Step[] => {
    if (!volume || policyOf(volume) === 'Retain') return [];
    return [
      {
        action: 'set-policy',
        volume: volume.metadata.name,
        policy: 'Retain',
        original: originalPolicy(volume) ?? policyOf(volume),
      },
    ];
  });
  const copies = all(snapshot, 'Pod').flatMap((pod): Step[] => {
    const made = stampOf(pod, stamp)?.made;
    return made ? [{ action: 'delete', object: refOf(pod), made, wait: true }] : [];
  });
  const forgotten = workloadsOf(situation).flatMap(
    (workload) =>
      editOf(workload, `Remove the note of its replica count from ${spell(workload)}`, [
        [['metadata', 'annotations', STOPPED], null],
      ]) ?? [],
  );
  return [...retained, ...copies, ...forgotten].map((step) => ({ ...step, stage: 'prepare' }));
}
