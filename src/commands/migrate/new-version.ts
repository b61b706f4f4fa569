import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import type { KubeObject, Workload } from '../../kube/objects/types.ts';
import type { Finding } from '../../lib/findings.ts';
import type { PlanBuilder } from '../../planning/builder.ts';
import { withinLimitRange } from '../../planning/checks/quota.ts';
import { managerOf } from '../../storage/owners/sources.ts';
import { applicationChanges } from './changes.ts';
import { type Dependencies, describeDependencies } from './dependencies.ts';
import { checkDependencies } from './dependency-checks.ts';
import type { Draft } from './draft.ts';
import { placed } from './manifests.ts';
import { markedForSource } from './marks.ts';
import { variablesFilled } from './variables.ts';

/** The dependencies of the workload in `--to`, and findings on what the new version changes for the application. */
export function newVersion(
  state: ClusterState,
  original: Workload,
  draft: Draft,
  manifests: KubeObject[],
): { dependencies: Dependencies; findings: Finding[] } {
  const dependencies = describeDependencies(state, manifests, original, draft);
  const findings = [
    ...variablesFilled(original, draft, dependencies),
    ...applicationChanges(original, draft.replacement),
    ...checkDependencies(state, manifests, draft.replacement, dependencies),
    ...dependencies.newClaims.flatMap((claim) => withinLimitRange(state, claim)),
  ];
  const marked = <T extends KubeObject>(object: T): T =>
    markedForSource(placed(object, state.namespace), original, state, false);
  const missing = dependencies.missing.map(marked);
  const newClaims = dependencies.newClaims.map(marked);
  return { findings, dependencies: { ...dependencies, missing, newClaims } };
}

/** Creates the objects before the downtime. A rollback deletes them. */
export function createFirst(builder: PlanBuilder, original: Workload, objects: KubeObject[]): void {
  for (const object of objects) {
    const { create, remove } = builder.manifest(object, { applyAs: managerOf(original) });
    builder.add('prepare', create);
    builder.addRollback('cleanup', remove);
  }
}

/** Creates what the new pod needs and the cluster lacks. A rollback keeps a new claim, which may hold data by then. */
export function createDependencies(
  builder: PlanBuilder,
  original: Workload,
  { missing, newClaims }: Dependencies,
): void {
  createFirst(builder, original, missing);
  for (const claim of newClaims)
    builder.add(
      'prepare',
      builder.manifest(claim, { applyAs: managerOf(original), remark: 'for a new volume', optional: true })
        .create,
    );
}
