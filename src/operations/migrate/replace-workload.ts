import { fingerprint } from '../../bookkeeping/fingerprint.ts';
import { allObjects, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, targetOf } from '../../kube/objects/kinds.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import type { Deployment, KubeObject, StatefulSet } from '../../kube/objects/types.ts';
import { HELM_RESOURCE_POLICY } from '../../owners/marks.ts';
import { managerOf } from '../../owners/sources.ts';
import { setOwners, type PlanBuilder } from '../../planning/builder.ts';
import type { Step } from '../../steps/index.ts';
import type { Migration } from './migration.ts';
import { claimsHelmCanShare } from './source-checks.ts';

/** Has a rollback create the Deployment again, stopped, if it is gone by then. */
export function recreateOnRollback(builder: PlanBuilder, deployment: Deployment): void {
  const { apiVersion, kind, metadata, spec } = deployment;
  const { name, namespace, ownerReferences = [] } = metadata;
  const stopped = {
    apiVersion,
    kind,
    metadata: { name, namespace, ...restorableMarks(metadata) },
    spec: { ...spec, replicas: 0, paused: undefined },
  };
  const { create } = builder.manifest(stopped, {
    original: deployment,
    applyAs: managerOf(deployment),
    remark: 'again, with 0 replicas',
  });
  builder.addRollback('prepare', create);
  if (ownerReferences.length > 0)
    builder.addRollback('cleanup', setOwners(deployment, { add: ownerReferences }));
  if (spec.paused) {
    const changes = [{ path: ['spec', 'paused'], from: null, to: true }];
    const purpose = `Pause the rollouts of ${kindName(deployment)} again`;
    builder.addRollback('cleanup', { action: 'edit', object: refOf(deployment), purpose, changes });
  }
}

/** The garbage collector would delete the Deployment's dependents with it, so the StatefulSet adopts them. */
export function handOverDependents(
  builder: PlanBuilder,
  state: ClusterState,
  deployment: Deployment,
  statefulSet: StatefulSet,
  protectedClaims: KubeObject[],
): void {
  for (const dependent of allObjects(state)) {
    const old = dependent.metadata.ownerReferences?.find(({ uid }) => uid === deployment.metadata.uid);
    if (!old || dependent.kind === 'ReplicaSet' || protectedClaims.includes(dependent)) continue;
    const fresh = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: statefulSet.metadata.name, uid: '' };
    builder.add('cleanup', setOwners(dependent, { remove: [old], add: [fresh] }));
    builder.addRollback('prepare', setOwners(dependent, { remove: [fresh], add: [old] }));
  }
  const { ownerReferences = [] } = deployment.metadata;
  if (ownerReferences.length > 0) builder.add('cleanup', setOwners(statefulSet, { add: ownerReferences }));
}

export function deleteDeployment(
  builder: PlanBuilder,
  migration: Migration,
  reconcilers: KubeObject[],
  claimDeletions: Step[],
): void {
  const { deployment, sources } = migration;
  const object = targetOf<'Deployment'>(deployment);
  if (sources.length === 0) {
    builder.add('cleanup', { action: 'delete', object, fingerprint: fingerprint(deployment) });
    for (const step of claimDeletions) builder.add('cleanup', step);
    return;
  }
  // If the upgrade deleted it, the rollback that --atomic runs would create it again, and not parked.
  if (sources.length === 1 && claimsHelmCanShare(migration).length > 0) {
    const name = kindName(deployment);
    builder.edit(
      'cleanup',
      deployment,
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
