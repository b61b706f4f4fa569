import { claimFor, inheritedMarks, reincarnationOf } from '../manifests/claims.ts';
import { spell } from '../model/kinds.ts';
import { filterMarks, INSTANCE } from '../model/marks.ts';
import type { Claim, KubeObject, Volume } from '../model/objects.ts';
import type { Stage, Target } from '../model/plan.ts';
import { quantity } from '../model/quantity.ts';
import { all, type Snapshot } from '../model/snapshot.ts';
import { allSourcesOf, managerOf } from '../model/sources.ts';
import { capacityOf, requestOf } from '../model/volumes.ts';
import type { Step } from '../steps/index.ts';
import { targetOf, type Draft } from './draft.ts';

/** The claim that takes a volume over from `claim`, under another name. */
export function successorOf(
  snapshot: Snapshot,
  claim: Claim,
  volume: Volume,
  name: string,
  namespace = snapshot.namespace,
): Claim {
  const isArgoTracked = allSourcesOf(snapshot, claim).some(({ kind }) => kind === 'Application');
  const marks = filterMarks(inheritedMarks(claim), (key) => !(isArgoTracked && key === INSTANCE));
  // Where requests are counted or capped, asking for more than before could be denied.
  const isMetered = all(snapshot, 'ResourceQuota').length + all(snapshot, 'LimitRange').length > 0;
  const size =
    isMetered && quantity(requestOf(claim)) < quantity(capacityOf(volume)) ? requestOf(claim) : undefined;
  return claimFor(volume, { name, namespace, marks, size, accessModes: claim.spec.accessModes });
}

/** The options under which an object is created in place of this one, for its managers to find what they owned. */
export function managedLike(object: KubeObject): { applyAs?: string; managers?: Record<string, unknown>[] } {
  const { managedFields = [] } = object.metadata;
  const applyAs = managerOf(object);
  const isApplied = applyAs !== undefined || managedFields.some(({ operation }) => operation === 'Apply');
  return { applyAs, managers: isApplied && managedFields.length > 0 ? managedFields : undefined };
}

export interface Transfer {
  volume: Volume;
  from: Claim;
  /** The manifest of the claim to create. */
  to: Claim;
}

function partsOf(draft: Draft, { volume, from, to }: Transfer, replaces: boolean) {
  const [old, fresh] = [targetOf<'PersistentVolumeClaim'>(from), targetOf<'PersistentVolumeClaim'>(to)];
  const rebind = { action: 'rebind', volume: volume.metadata.name } as const;
  return {
    fresh: draft.manifest(to, {
      ...(managerOf(to) && managedLike(from)),
      replaces,
      remark: 'for the same volume',
    }),
    old: draft.manifest(reincarnationOf(from, volume), {
      original: from,
      replaces,
      ...managedLike(from),
      remark: 'again',
    }),
    forth: { ...rebind, from: old, to: fresh },
    back: { ...rebind, from: fresh, to: old },
    deleteOld: { action: 'delete', object: old } as const,
  };
}

/**
 * Moves a protected volume to a claim that is created beforehand. The old claim goes `Lost`, which fences it and
 * is the way back. Call it after the steps that stop the pods, and delete the old claim with the step returned.
 */
export function transferBeside(
  draft: Draft,
  transfer: Transfer,
  stage: Stage = 'stop',
): ReturnType<typeof partsOf>['deleteOld'] {
  const { fresh, old, forth, back, deleteOld } = partsOf(draft, transfer, false);
  draft.add('prepare', fresh.create);
  draft.add(stage, forth);
  draft.onUndo('prepare', old.create);
  draft.onUndo('swap', back);
  draft.revert(fresh.remove);
  return deleteOld;
}

/** The same where two claims cannot exist at once: the volume is reserved by name while it has none. */
export function transferInPlace(draft: Draft, transfer: Transfer): void {
  const { fresh, old, forth, back, deleteOld } = partsOf(draft, transfer, true);
  for (const step of [{ ...forth, reserve: true }, { ...deleteOld, wait: true }, fresh.create, forth])
    draft.add('swap', step);
  for (const step of [{ ...back, reserve: true }, { ...fresh.remove, wait: true }, old.create, back])
    draft.onUndo('swap', step);
}

export interface Replacement {
  claim: Claim;
  /** The claim's present volume. */
  displaced: Volume;
  /** The manifest of the claim of the same name that takes its place; `volumeName` is the incoming volume. */
  to: Claim;
  /** The claim that the incoming volume's `claimRef` names, if any. */
  from?: Target<'PersistentVolumeClaim'>;
  /** A step for the moment when no new pod can mount the displaced volume, though an earlier one may have. */
  onceFenced?: Step;
}

/**
 * Gives a claim another volume in the `swap` stage; both must be protected. The displaced one ends up Released, with
 * its `claimRef`. A rollback leaves the incoming one so too, unless the caller has added a step that takes it away.
 */
export function replaceVolume(draft: Draft, { claim, displaced, to, from, onceFenced }: Replacement): void {
  const [before, after] = [targetOf<'PersistentVolumeClaim'>(claim), targetOf<'PersistentVolumeClaim'>(to)];
  const options = { ...managedLike(claim), replaces: true };
  const volume = to.spec.volumeName ?? '';
  const fresh = draft.manifest(to, { ...options, remark: `again, for pv/${volume}` });
  const old = draft.manifest(reincarnationOf(claim, displaced), {
    ...options,
    original: claim,
    remark: `again, for ${spell(displaced)}`,
  });
  draft.add('swap', {
    action: 'delete',
    object: before,
    wait: !onceFenced,
    remark: `but not ${spell(displaced)}`,
  });
  if (onceFenced) draft.add('swap', onceFenced);
  draft.add('swap', fresh.create);
  draft.add('swap', { action: 'rebind', volume, from, to: after });
  const back = { action: 'rebind', volume: displaced.metadata.name, from: before, to: before } as const;
  for (const step of [{ ...fresh.remove, wait: true }, old.create, back])
    draft.onUndo('swap', step, { since: 'swap' });
}

/** Moves a protected volume to a claim that exists, in place of its own. Delete `from` with the step returned. */
export function transferOnto(
  draft: Draft,
  transfer: Transfer,
  occupied: Pick<Replacement, 'claim' | 'displaced'>,
): ReturnType<typeof partsOf>['deleteOld'] {
  const { old, back, deleteOld } = partsOf(draft, transfer, false);
  draft.onUndo('prepare', old.create);
  draft.onUndo('swap', back);
  replaceVolume(draft, { ...occupied, to: transfer.to, from: deleteOld.object });
  return deleteOld;
}
