import { refOf } from '../model/kinds.ts';
import type { StatefulSet, Workload } from '../model/objects.ts';
import type { Protection } from '../model/protection.ts';
import { all, volumeOf, type Snapshot } from '../model/snapshot.ts';
import { areBound, claimsAtRisk, policyOf, retainsClaims, type Policy } from '../model/volumes.ts';
import type { Step } from '../steps/index.ts';
import { targetOf, type Draft } from './draft.ts';

/**
 * The steps around a stop or deletion of the StatefulSet, where they have work. `planned` are the volumes that other
 * steps look after, and `earlier` is what an earlier run has protected.
 */
export function protectionSteps(
  snapshot: Snapshot,
  statefulSet: StatefulSet,
  planned: Set<string>,
  earlier?: Protection,
): { protect?: Step; unprotect?: Step } {
  const exposed = claimsAtRisk(statefulSet, all(snapshot, 'PersistentVolumeClaim')).flatMap(
    (claim): [string, Policy][] => {
      const volume = volumeOf(snapshot, claim);
      if (!volume || !areBound(volume, claim) || planned.has(volume.metadata.name)) return [];
      return policyOf(volume) === 'Retain' ? [] : [[volume.metadata.name, policyOf(volume)]];
    },
  );
  const retained = Object.values(earlier?.claims ?? {}).flatMap(({ volume, policy }): [string, Policy][] =>
    policy ? [[volume, policy]] : [],
  );
  const retention = retainsClaims(statefulSet)
    ? undefined
    : { ...statefulSet.spec.persistentVolumeClaimRetentionPolicy };
  const stepFor = (
    action: 'protect-claims' | 'unprotect-claims',
    volumes: [string, Policy][],
    retention?: Record<string, string>,
  ): Step | undefined =>
    retention || volumes.length > 0
      ? {
          action,
          statefulSet: refOf<'StatefulSet'>(statefulSet),
          retention,
          volumes: Object.fromEntries(volumes),
        }
      : undefined;
  return {
    protect: stepFor('protect-claims', exposed, retention),
    unprotect: stepFor('unprotect-claims', [...retained, ...exposed], retention ?? earlier?.retention),
  };
}

/**
 * Locks a workload, once, and makes it safe to scale down or delete. Must come before its claims are protected.
 * A rollback plans its own protection, from the cluster as it is by then.
 */
export function takeCharge(
  draft: Draft,
  snapshot: Snapshot,
  workload: Workload,
  planned: string[] = [],
): void {
  if (draft.locks.some(({ uid }) => uid === workload.metadata.uid)) return;
  draft.locks.push(targetOf(workload));
  draft.touches(workload);
  if (workload.kind !== 'StatefulSet') return;
  const { protect, unprotect } = protectionSteps(snapshot, workload as StatefulSet, new Set(planned));
  if (protect) draft.add('prepare', protect);
  if (unprotect) draft.add('cleanup', unprotect);
}
