import { all, type ClusterState } from '../kube/objects/cluster-state.ts';
import { type Ref, refOf, sameRef } from '../kube/objects/kinds.ts';
import type { Workload, KubeObject } from '../kube/objects/types.ts';
import { wasMadeFor } from './stamp.ts';
import { traitsOf } from './traits.ts';

/** Whether a migration of `subject` created the object. */
export function wasMigratedFrom(object: KubeObject, subject: Ref): boolean {
  return wasMadeFor(object, subject, (stamp) => traitsOf(stamp).replacesSubject);
}

/** The workload that a migration has made in place of `subject`, under another name or kind. */
export function migratedFrom(state: ClusterState, subject: Ref): Workload | undefined {
  return [...all(state, 'StatefulSet'), ...all(state, 'Deployment')].find(
    (workload) => !sameRef(refOf(workload), subject) && wasMigratedFrom(workload, subject),
  );
}
