import { fingerprintToStop } from '../../storage/fingerprint.ts';
import { allObjects, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, targetOf } from '../../kube/objects/kinds.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { KubeObject, Workload } from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { HELM_RESOURCE_POLICY } from '../../storage/owners/marks.ts';
import { managerOf } from '../../storage/owners/sources.ts';
import { setOwners, type PlanBuilder } from '../../planning/builder.ts';
import type { Step, StepOf } from '../../steps/index.ts';
import { isRecordOfOurs, withMarksOf } from './marks.ts';
import type { Migration } from './migration.ts';
import { claimsHelmCanShare } from './source-checks.ts';

/** Adds rollback steps that recreate the original with 0 replicas, if it is gone by then. */
export function recreateOnRollback(builder: PlanBuilder, { original, inPlace }: Migration): void {
  const { apiVersion, kind, metadata, spec } = original;
  const { name, namespace, ownerReferences = [] } = metadata;
  const stopped = {
    apiVersion,
    kind,
    metadata: { name, namespace, ...restorableMarks(metadata) },
    spec: { ...spec, replicas: 0, paused: undefined },
  } as Workload;
  const { create } = builder.manifest(
    isStatefulSet(original) ? withMarksOf(stopped, original, isRecordOfOurs) : stopped,
    {
      original,
      applyAs: managerOf(original),
      replaces: inPlace || undefined,
      remark: 'again, with 0 replicas',
    },
  );
  builder.addRollback(inPlace ? 'swap' : 'prepare', create);
  if (ownerReferences.length > 0)
    builder.addRollback('cleanup', setOwners(original, { add: ownerReferences }));
  if ('paused' in spec && spec.paused) {
    const changes = [{ path: ['spec', 'paused'], from: null, to: true }];
    const purpose = `Pause the rollouts of ${kindName(original)} again`;
    builder.addRollback('cleanup', { action: 'edit', object: refOf(original), purpose, changes });
  }
}

/**
 * Creates the replacement with 0 replicas. Otherwise a StatefulSet's controller would create any missing claim,
 * empty.
 */
export function createReplacement(
  builder: PlanBuilder,
  { original, replacement, inPlace, shortfall }: Migration,
): void {
  const stopped = { ...replacement, spec: { ...replacement.spec, replicas: 0 } };
  const replaces = inPlace || undefined;
  const { create, remove } = builder.manifest(stopped, {
    applyAs: managerOf(original),
    replaces,
    remark: 'with 0 replicas',
  });
  if (inPlace) builder.add('swap', { ...deletionOf(original), wait: true, remark: 'but not its claims' });
  builder.add(shortfall || inPlace ? 'swap' : 'prepare', create);
  const workload = refOf<'Deployment' | 'StatefulSet'>(replacement);
  if (isStatefulSet(replacement))
    builder.addRollback('prepare', { action: 'keep-claims', statefulSet: workload });
  builder.addRollback('stop', { action: 'stop', workload, disks: [] });
  builder.addRollback('stop', { ...remove, wait: replaces });
}

function deletionOf(original: Workload): StepOf<'delete'> {
  return { action: 'delete', object: targetOf(original), fingerprint: fingerprintToStop(original) };
}

/** The garbage collector would delete the original's dependents with it, so the replacement adopts them. */
export function handOverDependents(builder: PlanBuilder, state: ClusterState, migration: Migration): void {
  const { original, replacement, inPlace, transfers, leftBehind } = migration;
  const protectedClaims: KubeObject[] = [...transfers.map(({ claim }) => claim), ...leftBehind];
  const fresh = { apiVersion: 'apps/v1', kind: replacement.kind, name: replacement.metadata.name, uid: '' };
  for (const dependent of allObjects(state)) {
    const old = dependent.metadata.ownerReferences?.find(({ uid }) => uid === original.metadata.uid);
    if (!old || ['ReplicaSet', 'Pod'].includes(dependent.kind) || protectedClaims.includes(dependent))
      continue;
    if (inPlace) {
      // The original and the replacement never exist together, so the dependent has no owner in between.
      builder.add('prepare', setOwners(dependent, { remove: [old] }));
      builder.add('cleanup', setOwners(dependent, { add: [fresh] }));
      builder.addRollback('prepare', setOwners(dependent, { remove: [fresh] }));
      builder.addRollback('cleanup', setOwners(dependent, { add: [old] }));
    } else {
      builder.add('cleanup', setOwners(dependent, { remove: [old], add: [fresh] }));
      builder.addRollback('prepare', setOwners(dependent, { remove: [fresh], add: [old] }));
    }
  }
  const { ownerReferences = [] } = original.metadata;
  if (ownerReferences.length > 0) builder.add('cleanup', setOwners(replacement, { add: ownerReferences }));
}

export function deleteOriginal(
  builder: PlanBuilder,
  migration: Migration,
  reconcilers: KubeObject[],
  claimDeletions: Step[],
): void {
  const { original, sources, inPlace } = migration;
  const object = targetOf<'Deployment' | 'StatefulSet'>(original);
  if (inPlace || sources.length === 0) {
    // A claim that the original mounts by name is in the source, which would recreate it empty. Delete it in
    // `finish`.
    const stage = sources.length > 0 && claimsOf(podSpecOf(original)).length > 0 ? 'finish' : 'cleanup';
    for (const step of [...(inPlace ? [] : [deletionOf(original)]), ...claimDeletions])
      builder.add(stage, step);
    return;
  }
  // Keep Helm from deleting the parked original. If the upgrade deleted it and then failed, the rollback of
  // `--atomic` would recreate it unparked, and it would start on the claim.
  if (sources.length === 1 && claimsHelmCanShare(migration).length > 0) {
    const name = kindName(original);
    builder.edit(
      'cleanup',
      original,
      [`Have Helm leave ${name} parked until finish`, `Let Helm delete ${name} again`],
      [[['metadata', 'annotations', HELM_RESOURCE_POLICY], 'keep']],
    );
  }
  const flux = reconcilers.find(
    ({ kind, metadata }) =>
      kind !== 'Application' &&
      sources.some((source) => source.kind === kind && source.name === metadata.name),
  );
  const awaitFlux: Step[] = flux ? [{ action: 'await-source', reconciler: refOf(flux), parked: object }] : [];
  for (const step of [...awaitFlux, { action: 'delete', object } as const, ...claimDeletions])
    builder.add('finish', step, { last: true });
}
