import { all, type ClusterState } from '../kube/objects/cluster-state.ts';
import { type Ref, refOf, sameRef } from '../kube/objects/kinds.ts';
import type { Workload } from '../kube/objects/types.ts';
import { wasMadeFor } from './stamp.ts';

/** The workload that a migration has made in place of `subject`, under another name or kind. */
export function migratedFrom(state: ClusterState, subject: Ref): Workload | undefined {
  return [...all(state, 'StatefulSet'), ...all(state, 'Deployment')].find(
    (workload) => !sameRef(refOf(workload), subject) && wasMadeFor(workload, subject, 'migrate'),
  );
}
