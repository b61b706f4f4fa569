import { allObjects, type ClusterState } from '../kube/objects/cluster-state.ts';
import { targetOf } from '../kube/objects/kinds.ts';
import type { ImmutableField } from '../kube/objects/statefulsets.ts';
import type { ClaimTemplate, StatefulSet } from '../kube/objects/types.ts';
import { isRunning, recordStopped } from '../kube/objects/workloads.ts';
import { sameJson } from '../lib/json.ts';
import { withClaimTemplates, withFieldsOf } from '../storage/manifests/statefulsets.ts';
import { setOwners, type PlanBuilder } from './builder.ts';
import { notOperated } from './checks/operators.ts';
import { haveOperatorFollow } from './operators.ts';
import { lockWorkload } from './retention.ts';
import { withManagersOf } from './transfer.ts';

function onceStopped(statefulSet: StatefulSet): StatefulSet {
  const stopped = structuredClone(statefulSet);
  if (isRunning(stopped)) recordStopped(stopped, stopped.spec.replicas ?? 1);
  stopped.spec.replicas = 0;
  return stopped;
}

/** The new StatefulSet adopts its pods and revisions by itself. The plan must restore all other owner references. */
function keepOwnerReferences(builder: PlanBuilder, state: ClusterState, statefulSet: StatefulSet): void {
  for (const object of allObjects(state).filter(({ kind }) => kind !== 'Pod')) {
    const owners = (object.metadata.ownerReferences ?? []).filter(
      ({ uid }) => object === statefulSet || uid === statefulSet.metadata.uid,
    );
    if (owners.length === 0) continue;
    if (object.kind === 'PersistentVolumeClaim') {
      // Remove the reference before the StatefulSet is deleted. If the garbage collector missed the claim while
      // orphaning, it would then delete the claim.
      builder.add('prepare', setOwners(object, { remove: owners }));
      builder.addRollback('prepare', setOwners(object, { remove: owners }), { since: 'cleanup' });
    }
    builder.add('cleanup', setOwners(object, { add: owners }));
    builder.addRollback('cleanup', setOwners(object, { add: owners }));
  }
}

type Manifest = ReturnType<PlanBuilder['manifest']>;

interface Templates {
  templates: ClaimTemplate[];
  /** Set if more than sizes and classes change: the fields that change, and a StatefulSet with their new values. */
  changes?: { fields: ImmutableField[]; of: StatefulSet };
  /** Whether the plan scales the StatefulSet to 0 before deleting it. */
  stopped?: boolean;
  /** The keys of the manifests that the plan's `roll` steps read. */
  rolledTo?: string[];
}

/** Prepares to delete a StatefulSet without its pods. Returns its manifests, with the new templates and with the old. */
export function prepareRecreation(
  builder: PlanBuilder,
  state: ClusterState,
  statefulSet: StatefulSet,
  { templates, changes, stopped = false }: Templates,
): { fresh: Manifest; old: Manifest } {
  if (changes) builder.findings.push(...notOperated(statefulSet));
  else haveOperatorFollow(builder, state, statefulSet, templates);
  lockWorkload(builder, state, statefulSet);
  keepOwnerReferences(builder, state, statefulSet);
  const before = withClaimTemplates(
    stopped ? onceStopped(statefulSet) : statefulSet,
    statefulSet.spec.volumeClaimTemplates,
  );
  const after = withClaimTemplates(
    changes ? withFieldsOf(before, changes.of, changes.fields) : before,
    templates,
  );
  const options = { ...withManagersOf(statefulSet), replaces: true };
  const remarkOn = (age: string): string =>
    sameJson(before, after)
      ? 'again'
      : `again, with the ${age} ${changes?.fields.join(', ') ?? 'claim template'}`;
  const fresh = builder.manifest(after, { ...options, remark: remarkOn('new') });
  const old = builder.manifest(before, {
    ...options,
    original: statefulSet,
    optional: true,
    remark: remarkOn('old'),
  });
  return { fresh, old };
}

/**
 * Replaces a StatefulSet's claim templates, which are immutable, in the `swap` stage: it is deleted without its pods
 * and created again. The caller pauses its sources.
 */
export function replaceClaimTemplates(
  builder: PlanBuilder,
  state: ClusterState,
  statefulSet: StatefulSet,
  options: Templates,
): void {
  const { fresh, old } = prepareRecreation(builder, state, statefulSet, options);
  const remark = options.stopped ? 'but not its claims' : 'but not its pods or claims';
  const { changes, rolledTo } = options;
  const orphaning = { orphan: true, wait: true, remark, changes: changes?.fields, rolledTo };
  const object = targetOf(statefulSet);
  builder.add('swap', { action: 'delete', object, ...orphaning });
  builder.add('swap', fresh.create);
  builder.addRollback('swap', { ...fresh.remove, ...orphaning }, { since: 'swap' });
  builder.addRollback('swap', old.create, { since: 'swap' });
}
