import { all, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, targetOf, type Target } from '../kube/objects/kinds.ts';
import { filterMarks } from '../kube/objects/metadata.ts';
import { quantity } from '../kube/objects/quantity.ts';
import type { Claim, KubeObject, Volume } from '../kube/objects/types.ts';
import { capacityOf, requestOf } from '../kube/objects/volumes.ts';
import { claimFor, claimToRecreate, inheritedMarks } from '../manifests/claims.ts';
import { INSTANCE } from '../owners/marks.ts';
import { allSourcesOf, managerOf } from '../owners/sources.ts';
import type { Stage } from '../plan/plan.ts';
import type { Step } from '../steps/index.ts';
import type { PlanBuilder } from './builder.ts';

/** The claim that takes a volume over from `claim`, under another name. */
export function successorOf(
  state: ClusterState,
  claim: Claim,
  volume: Volume,
  name: string,
  namespace = state.namespace,
): Claim {
  const isArgoTracked = allSourcesOf(state, claim).some(({ kind }) => kind === 'Application');
  const marks = filterMarks(inheritedMarks(claim), (key) => !(isArgoTracked && key === INSTANCE));
  // Where requests are counted or capped, asking for more than before could be denied.
  const isMetered = all(state, 'ResourceQuota').length + all(state, 'LimitRange').length > 0;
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

function partsOf(builder: PlanBuilder, { volume, from, to }: Transfer, replaces: boolean) {
  const [old, fresh] = [targetOf<'PersistentVolumeClaim'>(from), targetOf<'PersistentVolumeClaim'>(to)];
  const rebind = { action: 'rebind', volume: volume.metadata.name } as const;
  return {
    fresh: builder.manifest(to, {
      ...(managerOf(to) && managedLike(from)),
      replaces,
      remark: 'for the same volume',
    }),
    old: builder.manifest(claimToRecreate(from, volume), {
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
 * is the way back. Returns the step that deletes the old claim.
 */
export function transferBeside(
  builder: PlanBuilder,
  transfer: Transfer,
  stage: Stage = 'stop',
): ReturnType<typeof partsOf>['deleteOld'] {
  const { fresh, old, forth, back, deleteOld } = partsOf(builder, transfer, false);
  builder.add('prepare', fresh.create);
  builder.add(stage, forth);
  builder.addUndo('prepare', old.create);
  builder.addUndo('swap', back);
  builder.addUndo('cleanup', fresh.remove);
  return deleteOld;
}

/** The same where two claims cannot exist at once: the volume is reserved by name while it has none. */
export function transferInPlace(builder: PlanBuilder, transfer: Transfer): void {
  const { fresh, old, forth, back, deleteOld } = partsOf(builder, transfer, true);
  for (const step of [{ ...forth, reserve: true }, { ...deleteOld, wait: true }, fresh.create, forth])
    builder.add('swap', step);
  for (const step of [{ ...back, reserve: true }, { ...fresh.remove, wait: true }, old.create, back])
    builder.addUndo('swap', step);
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
export function replaceVolume(
  builder: PlanBuilder,
  { claim, displaced, to, from, onceFenced }: Replacement,
): void {
  const [before, after] = [targetOf<'PersistentVolumeClaim'>(claim), targetOf<'PersistentVolumeClaim'>(to)];
  const options = { ...managedLike(claim), replaces: true };
  const volume = to.spec.volumeName ?? '';
  const fresh = builder.manifest(to, { ...options, remark: `again, for pv/${volume}` });
  const old = builder.manifest(claimToRecreate(claim, displaced), {
    ...options,
    original: claim,
    remark: `again, for ${kindName(displaced)}`,
  });
  builder.add('swap', {
    action: 'delete',
    object: before,
    wait: !onceFenced,
    remark: `but not ${kindName(displaced)}`,
  });
  if (onceFenced) builder.add('swap', onceFenced);
  builder.add('swap', fresh.create);
  builder.add('swap', { action: 'rebind', volume, from, to: after });
  const back = { action: 'rebind', volume: displaced.metadata.name, from: before, to: before } as const;
  for (const step of [{ ...fresh.remove, wait: true }, old.create, back])
    builder.addUndo('swap', step, { since: 'swap' });
}

/** Moves a protected volume to a claim that exists, in place of its own. Delete `from` with the step returned. */
export function transferOnto(
  builder: PlanBuilder,
  transfer: Transfer,
  occupied: Pick<Replacement, 'claim' | 'displaced'>,
): ReturnType<typeof partsOf>['deleteOld'] {
  const { old, back, deleteOld } = partsOf(builder, transfer, false);
  builder.addUndo('prepare', old.create);
  builder.addUndo('swap', back);
  replaceVolume(builder, { ...occupied, to: transfer.to, from: deleteOld.object });
  return deleteOld;
}
