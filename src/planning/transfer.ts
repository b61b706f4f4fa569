import type { Stage } from '../engine/plan/plan.ts';
import { all, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, targetOf, type Ref, type Target, refOf } from '../kube/objects/kinds.ts';
import { filterMarks, RESTORED } from '../kube/objects/metadata.ts';
import { quantity } from '../kube/objects/quantity.ts';
import type { Claim, KubeObject, Volume } from '../kube/objects/types.ts';
import { capacityOf, requestOf } from '../kube/objects/volumes.ts';
import type { Step } from '../steps/index.ts';
import { claimFor, claimToRecreate, inheritedMarks } from '../storage/manifests/claims.ts';
import { INSTANCE } from '../storage/owners/marks.ts';
import { allSourcesOf, managerOf } from '../storage/owners/sources.ts';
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
  const restored = claim.metadata.annotations?.[RESTORED];
  if (restored) marks.annotations = { ...marks.annotations, [RESTORED]: restored };
  // Keep the old request under a quota or LimitRange, which could reject the volume's larger size.
  const isMetered = all(state, 'ResourceQuota').length + all(state, 'LimitRange').length > 0;
  const size =
    isMetered && quantity(requestOf(claim)) < quantity(capacityOf(volume)) ? requestOf(claim) : undefined;
  return claimFor(volume, { name, namespace, marks, size, accessModes: claim.spec.accessModes });
}

/** The create options that give a replacement of `object` the same field managers, so that their next apply works. */
export function withManagersOf(object: KubeObject): {
  applyAs?: string;
  managers?: Record<string, unknown>[];
} {
  const { managedFields = [] } = object.metadata;
  const applyAs = managerOf(object);
  const isApplied = applyAs !== undefined || managedFields.some(({ operation }) => operation === 'Apply');
  return { applyAs, managers: isApplied && managedFields.length > 0 ? managedFields : undefined };
}

interface Transfer {
  volume: Volume;
  from: Claim;
  /** The manifest of the claim to create. */
  to: Claim;
  /**
   * A chart or repository will apply its own manifest of `to`. Nobody may own a field by then: an apply would remove
   * those that its manager owns and it lacks, such as `volumeName`, and conflict with those of others.
   */
  isAdopted?: boolean;
}

function partsOf(builder: PlanBuilder, { volume, from, to, isAdopted }: Transfer, replaces: boolean) {
  if (isAdopted) builder.addHandBack(refOf(to));
  const old = targetOf<'PersistentVolumeClaim'>(from);
  const fresh = targetOf<'PersistentVolumeClaim'>(to);
  const rebind = { action: 'rebind', volume: volume.metadata.name } as const;
  return {
    fresh: builder.manifest(to, {
      ...(!isAdopted && managerOf(to) && withManagersOf(from)),
      replaces,
      remark: 'for the same volume',
    }),
    old: builder.manifest(claimToRecreate(from, volume), {
      original: from,
      replaces,
      ...withManagersOf(from),
      remark: 'again',
    }),
    forth: { ...rebind, from: old, to: fresh },
    back: { ...rebind, from: fresh, to: old },
    deleteOld: { action: 'delete', object: old } as const,
  };
}

/**
 * Moves a protected volume to a claim that is created beforehand. The old claim becomes `Lost`: no pod can mount it,
 * and a rollback can bind it again. Returns the step that deletes the old claim.
 */
export function transferToNewClaim(builder: PlanBuilder, transfer: Transfer, stage: Stage = 'stop'): Step {
  const { fresh, old, forth, back, deleteOld } = partsOf(builder, transfer, false);
  builder.add('prepare', fresh.create);
  builder.add(stage, forth);
  builder.addRollback('prepare', old.create);
  builder.addRollback('swap', back);
  builder.addRollback('cleanup', fresh.remove);
  return deleteOld;
}

/**
 * Moves a protected volume when the old and new claims cannot exist at once. While neither exists, the volume's
 * `claimRef` reserves it for the new claim's name.
 */
export function transferDeletingOldClaim(builder: PlanBuilder, transfer: Transfer): void {
  const { fresh, old, forth, back, deleteOld } = partsOf(builder, transfer, true);
  for (const step of [{ ...forth, reserve: true }, { ...deleteOld, wait: true }, fresh.create, forth])
    builder.add('swap', step);
  for (const step of [{ ...back, reserve: true }, { ...fresh.remove, wait: true }, old.create, back])
    builder.addRollback('swap', step);
}

interface Replacement {
  claim: Claim;
  /** The claim's present volume. */
  oldVolume: Volume;
  /** The manifest of the claim of the same name that takes its place; `volumeName` is the incoming volume. */
  to: Claim;
  /** The claim that the incoming volume's `claimRef` names, if any. */
  from?: Target<'PersistentVolumeClaim'>;
  /**
   * A step to run once the claim is Terminating. From then on no new pod can mount the old volume, but an earlier pod
   * may still have it mounted.
   */
  onceFenced?: Step;
  /** A claim to which a later step may bind the old volume for a while. */
  oldMayBeWith?: Ref<'PersistentVolumeClaim'>;
}

/**
 * Gives a claim another volume in the `swap` stage. Both volumes must be protected. The old volume ends up Released,
 * and keeps its `claimRef`. After a rollback the new volume is Released in the same way, unless the caller adds a step
 * that rebinds it.
 */
export function replaceVolume(
  builder: PlanBuilder,
  { claim, oldVolume, to, from, onceFenced, oldMayBeWith }: Replacement,
): void {
  const before = targetOf<'PersistentVolumeClaim'>(claim);
  const after = targetOf<'PersistentVolumeClaim'>(to);
  const options = { ...withManagersOf(claim), replaces: true };
  const volume = to.spec.volumeName ?? '';
  const fresh = builder.manifest(to, { ...options, remark: `again, for pv/${volume}` });
  const old = builder.manifest(claimToRecreate(claim, oldVolume), {
    ...options,
    original: claim,
    remark: `again, for ${kindName(oldVolume)}`,
  });
  const remark = `but not ${kindName(oldVolume)}`;
  builder.add('swap', {
    action: 'delete',
    object: before,
    wait: !onceFenced,
    remark,
    carriesEdits: { own: old.key, next: fresh.key },
  });
  if (onceFenced) builder.add('swap', onceFenced);
  builder.add('swap', fresh.create);
  builder.add('swap', { action: 'rebind', volume, from, to: after });
  const back = {
    action: 'rebind',
    volume: oldVolume.metadata.name,
    from: oldMayBeWith ?? before,
    to: before,
  } as const;
  const remove = { ...fresh.remove, wait: true, carriesEdits: { own: fresh.key, next: old.key } };
  for (const step of [remove, old.create, back]) builder.addRollback('swap', step, { since: 'swap' });
}

/**
 * Moves a protected volume to an existing claim, replacing that claim's volume. Returns the step that deletes `from`.
 */
export function transferToExistingClaim(
  builder: PlanBuilder,
  transfer: Transfer,
  replaced: Pick<Replacement, 'claim' | 'oldVolume'>,
): Step {
  const { old, back, deleteOld } = partsOf(builder, transfer, false);
  builder.addRollback('prepare', old.create);
  builder.addRollback('swap', back);
  replaceVolume(builder, { ...replaced, to: transfer.to, from: deleteOld.object });
  return deleteOld;
}
