import { withClaimTemplates } from '../manifests/statefulset.ts';
import { refOf } from '../model/kinds.ts';
import type { ClaimTemplate, StatefulSet } from '../model/objects.ts';
import { allObjects, type Snapshot } from '../model/snapshot.ts';
import { isRunning, recordStopped } from '../model/workloads.ts';
import { targetOf, type Draft } from './draft.ts';
import { takeCharge } from './retention.ts';
import { managedLike } from './transfer.ts';

function onceStopped(statefulSet: StatefulSet): StatefulSet {
  const stopped = structuredClone(statefulSet);
  if (isRunning(stopped)) recordStopped(stopped, stopped.spec.replicas ?? 1);
  stopped.spec.replicas = 0;
  return stopped;
}

/** The new object adopts its pods and revisions by itself. Every other reference, to or from it, is ours to restore. */
function keepOwnerReferences(draft: Draft, snapshot: Snapshot, statefulSet: StatefulSet): void {
  for (const object of allObjects(snapshot).filter(({ kind }) => kind !== 'Pod')) {
    const owners = (object.metadata.ownerReferences ?? []).filter(
      ({ uid }) => object === statefulSet || uid === statefulSet.metadata.uid,
    );
    if (owners.length === 0) continue;
    const step = { action: 'set-owners', object: refOf(object) } as const;
    if (object.kind === 'PersistentVolumeClaim') {
      // A claim's life is not left to the garbage collector having seen the reference that it must remove.
      draft.add('prepare', { ...step, remove: owners, add: [] });
      draft.onUndo('prepare', { ...step, remove: owners, add: [] }, { since: 'cleanup' });
    }
    draft.add('cleanup', { ...step, remove: [], add: owners });
    draft.revert({ ...step, remove: [], add: owners });
  }
}

/**
 * Replaces a StatefulSet's claim templates, which are immutable, in the `swap` stage: it is deleted without its pods
 * and created again. `stopped` says that the plan has scaled it to 0 by then. The caller pauses its sources.
 */
export function replaceClaimTemplates(
  draft: Draft,
  snapshot: Snapshot,
  statefulSet: StatefulSet,
  { templates, stopped = false }: { templates: ClaimTemplate[]; stopped?: boolean },
): void {
  takeCharge(draft, snapshot, statefulSet);
  keepOwnerReferences(draft, snapshot, statefulSet);
  const before = withClaimTemplates(
    stopped ? onceStopped(statefulSet) : statefulSet,
    statefulSet.spec.volumeClaimTemplates,
  );
  const after = withClaimTemplates(before, templates);
  const options = { ...managedLike(statefulSet), replaces: true };
  const fresh = draft.manifest(after, { ...options, remark: 'again, with the new claim template' });
  const old = draft.manifest(before, {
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
  draft.add('swap', { action: 'delete', object, ...orphaning });
  draft.add('swap', fresh.create);
  draft.onUndo('swap', { ...fresh.remove, ...orphaning }, { since: 'swap' });
  draft.onUndo('swap', old.create, { since: 'swap' });
}
