import { refOf, spell } from '../model/kinds.ts';
import { restorableMarks } from '../model/marks.ts';
import type { Deployment, KubeObject, StatefulSet } from '../model/objects.ts';
import { allObjects, type Snapshot } from '../model/snapshot.ts';
import { managerOf } from '../model/sources.ts';
import type { Draft } from './draft.ts';

/** Has a rollback create the Deployment again, stopped, if it is gone by then. */
export function restoreOnUndo(draft: Draft, deployment: Deployment): void {
  const { apiVersion, kind, metadata, spec } = deployment;
  const { name, namespace, ownerReferences = [] } = metadata;
  const stopped = {
    apiVersion,
    kind,
    metadata: { name, namespace, ...restorableMarks(metadata) },
    spec: { ...spec, replicas: 0, paused: undefined },
  };
  const object = refOf(deployment);
  draft.onUndo(
    'prepare',
    draft.manifest(stopped, {
      original: deployment,
      applyAs: managerOf(deployment),
      remark: 'again, with 0 replicas',
    }).create,
  );
  if (ownerReferences.length > 0)
    draft.revert({ action: 'set-owners', object, remove: [], add: ownerReferences });
  if (spec.paused) {
    const changes = [{ path: ['spec', 'paused'], from: null, to: true }];
    draft.revert({
      action: 'edit',
      object,
      purpose: `Pause the rollouts of ${spell(deployment)} again`,
      changes,
    });
  }
}

/** What the Deployment owns would be collected with it, so the StatefulSet takes it over. */
export function handOverDependents(
  draft: Draft,
  snapshot: Snapshot,
  deployment: Deployment,
  statefulSet: StatefulSet,
  protectedClaims: KubeObject[],
): void {
  for (const dependent of allObjects(snapshot)) {
    const old = dependent.metadata.ownerReferences?.find(({ uid }) => uid === deployment.metadata.uid);
    if (!old || dependent.kind === 'ReplicaSet' || protectedClaims.includes(dependent)) continue;
    const fresh = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: statefulSet.metadata.name, uid: '' };
    const object = refOf(dependent);
    draft.add('cleanup', { action: 'set-owners', object, remove: [old], add: [fresh] });
    draft.onUndo('prepare', { action: 'set-owners', object, remove: [fresh], add: [old] });
  }
  const { ownerReferences = [] } = deployment.metadata;
  if (ownerReferences.length > 0)
    draft.add('cleanup', {
      action: 'set-owners',
      object: refOf(statefulSet),
      remove: [],
      add: ownerReferences,
    });
}
