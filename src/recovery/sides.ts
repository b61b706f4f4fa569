import { refOf, sameRef } from '../kube/objects/kinds.ts';
import { claimsOf } from '../kube/objects/pods.ts';
import { immutableChanges } from '../kube/objects/statefulsets.ts';
import type { Workload } from '../kube/objects/types.ts';
import { podSpecOf } from '../kube/objects/workloads.ts';
import { stampOf } from '../storage/stamp.ts';
import type { RecoveryContext } from './context.ts';

// The two workloads of a migration. They may have the same kind, and even the same name.

/**
 * Whether the workload is the migration's replacement rather than its original. If both have the same kind and name,
 * the stamp decides. A workload that we did not create is recognised by its immutable fields and its claims.
 */
export function isReplacement({ intent, plan, stamp }: RecoveryContext, workload: Workload): boolean {
  const { replacement } = intent.workloads;
  if (!replacement?.isInPlace) return !sameRef(refOf(workload), plan.subject);
  const key = replacement.manifest;
  const made = stampOf(workload, stamp)?.made;
  if (made !== undefined) return made === key;
  const manifest = plan.objects[key] as Workload;
  const claimsNamedBy = (one: Workload): string => claimsOf(podSpecOf(one)).join();
  return (
    immutableChanges(workload, manifest).length === 0 && claimsNamedBy(workload) === claimsNamedBy(manifest)
  );
}

/** The saved manifests of the two workloads. */
export function manifestsOf({ intent, plan }: RecoveryContext): {
  original?: Workload;
  replacement?: Workload;
} {
  const { manifest = '', originalManifest = '' } = intent.workloads.replacement ?? {};
  return {
    original: plan.objects[originalManifest] as Workload | undefined,
    replacement: plan.objects[manifest] as Workload | undefined,
  };
}
