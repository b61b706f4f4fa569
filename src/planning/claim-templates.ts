import { allObjects, type ClusterState } from '../kube/objects/cluster-state.ts';
import { refOf, targetOf } from '../kube/objects/kinds.ts';
import type { ClaimTemplate, StatefulSet } from '../kube/objects/types.ts';
import { isRunning, recordStopped } from '../kube/objects/workloads.ts';
import { withClaimTemplates } from '../manifests/statefulsets.ts';
import type { PlanBuilder } from './builder.ts';
import { lockWorkload } from './retention.ts';
import { managedLike } from './transfer.ts';

function onceStopped(statefulSet: StatefulSet): StatefulSet {
  const stopped = structuredClone(statefulSet);
  if (isRunning(stopped)) recordStopped(stopped, stopped.spec.replicas ?? 1);
  stopped.spec.replicas = 0;
  return stopped;
}

/** The new object adopts its pods and revisions by itself. Every other reference, to or from it, is ours to restore. */
function keepOwnerReferences(builder: PlanBuilder, state: ClusterState, statefulSet: StatefulSet): void {
  for (const object of allObjects(state).filter(({ kind }) => kind !== 'Pod')) {
    const owners = (object.metadata.ownerReferences ?? []).filter(
      ({ uid }) => object === statefulSet || uid === statefulSet.metadata.uid,
    );
    if (owners.length === 0) continue;
    const step = { action: 'set-owners', object: refOf(object) } as const;
    if (object.kind === 'PersistentVolumeClaim') {
      // A claim's life is not left to the garbage collector having seen the reference that it must remove.
      builder.add('prepare', { ...step, remove: owners, add: [] });
      builder.addUndo('prepare', { ...step, remove: owners, add: [] }, { since: 'cleanup' });
    }
    builder.add('cleanup', { ...step, remove: [], add: owners });
    builder.addUndo('cleanup', { ...step, remove: [], add: owners });
  }
}

/**
 * Replaces a StatefulSet's claim templates, which are immutable, in the `swap` stage: it is deleted without its pods
 * and created again. `stopped` says that the plan has scaled it to 0 by then. The caller pauses its sources.
 */
export function replaceClaimTemplates(
  builder: PlanBuilder,
  state: ClusterState,
  statefulSet: StatefulSet,
  { templates, stopped = false }: { templates: ClaimTemplate[]; stopped?: boolean },
): void {
  lockWorkload(builder, state, statefulSet);
  keepOwnerReferences(builder, state, statefulSet);
  const before = withClaimTemplates(
    stopped ? onceStopped(statefulSet) : statefulSet,
    statefulSet.spec.volumeClaimTemplates,
  );
  const after = withClaimTemplates(before, templates);
  const options = { ...managedLike(statefulSet), replaces: true };
  const fresh = builder.manifest(after, { ...options, remark: 'again, with the new claim template' });
  const old = builder.manifest(before, {
    ...options,
    original: statefulSet,
    optional: true,
    remark: 'again, with the old claim template',
  });
  const orphaning = {
    orphan: true,
    wait: true,
    remark: stopped ? 'but not its claims' : 'but not its pods or claims',
  };
  const object = targetOf(statefulSet);
  builder.add('swap', { action: 'delete', object, ...orphaning });
  builder.add('swap', fresh.create);
  builder.addUndo('swap', { ...fresh.remove, ...orphaning }, { since: 'swap' });
  builder.addUndo('swap', old.create, { since: 'swap' });
}
