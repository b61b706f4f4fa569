import type { PlannedStep } from '../engine/plan/plan.ts';
import { all, volumeOf, type ClusterState } from '../kube/objects/cluster-state.ts';
import { refOf, targetOf } from '../kube/objects/kinds.ts';
import type { StatefulSet, Workload, OwnerReference } from '../kube/objects/types.ts';
import { areBound, claimsAtRisk, policyOf, retainsClaims, type Policy } from '../kube/objects/volumes.ts';
import type { Step } from '../steps/index.ts';
import type { Protection } from '../storage/protection.ts';
import type { PlanBuilder } from './builder.ts';

/**
 * The steps, if any are needed, that keep a StatefulSet's claims and disks while it is scaled down or deleted.
 * `planned` names the volumes that other steps protect; `earlier` is what an earlier run has protected.
 */
export function protectionSteps(
  state: ClusterState,
  statefulSet: StatefulSet,
  planned: Set<string>,
  earlier?: Protection,
): { protect?: Step; unprotect?: Step } {
  const exposed = claimsAtRisk(statefulSet, all(state, 'PersistentVolumeClaim')).flatMap(
    (claim): [string, Policy][] => {
      const volume = volumeOf(state, claim);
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
  ): Step | undefined => {
    if (!retention && volumes.length === 0) return undefined;
    return { action, statefulSet: refOf(statefulSet), retention, volumes: Object.fromEntries(volumes) };
  };
  return {
    protect: stepFor('protect-claims', exposed, retention),
    unprotect: stepFor('unprotect-claims', [...retained, ...exposed], retention ?? earlier?.retention),
  };
}

/**
 * Locks a workload, once, and makes it safe to scale down or delete.
 * A rollback plans its own protection, from the cluster as it is by then.
 */
export function lockWorkload(
  builder: PlanBuilder,
  state: ClusterState,
  workload: Workload,
  { planned = [], isReplaced = false }: { planned?: string[]; isReplaced?: boolean } = {},
): void {
  if (builder.locks.some(({ uid }) => uid === workload.metadata.uid)) return;
  builder.locks.push(targetOf(workload));
  builder.touches(workload);
  if (workload.kind !== 'StatefulSet') return;
  const { protect, unprotect } = protectionSteps(state, workload as StatefulSet, new Set(planned));
  if (protect) builder.add('prepare', protect);
  // A StatefulSet that is replaced does not need its retention policy back, but its volumes need their reclaim
  // policies.
  const hasVolumes = unprotect?.action === 'unprotect-claims' && Object.keys(unprotect.volumes).length > 0;
  if (unprotect && (hasVolumes || !isReplaced)) builder.add('cleanup', unprotect);
}

/**
 * Leaves for `finish` all that would let the claims go with their StatefulSet. An operator that is unpaused before its
 * resource has the change deletes the StatefulSet, and the next one must find the claims.
 */
export function keepClaimsUntilFinish(steps: PlannedStep[]): PlannedStep[] {
  const later: PlannedStep[] = [];
  const isOwner = ({ kind }: OwnerReference): boolean => kind === 'StatefulSet';
  const now = steps.flatMap((step): PlannedStep[] => {
    if (
      step.action === 'set-owners' &&
      step.object.kind === 'PersistentVolumeClaim' &&
      step.add.some(isOwner)
    ) {
      later.push({ ...step, stage: 'finish' });
      return [];
    }
    if (step.action !== 'unprotect-claims' || !step.retention) return [step];
    later.unshift({ ...step, volumes: {}, stage: 'finish' });
    return Object.keys(step.volumes).length > 0 ? [{ ...step, retention: undefined, keepsClaims: true }] : [];
  });
  return [...now, ...later];
}
