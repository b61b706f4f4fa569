import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { error, warning, type Finding, asWarning } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { retainFirst } from './being-deleted.ts';
import { foreignFinalizers } from './finalizers.ts';
import { podsNaming } from './users.ts';

/** The finalizers that CSI sidecars put on the source of a snapshot or clone, and the resource that each waits for. */
const SOURCE_FINALIZERS = [
  {
    finalizer: 'snapshot.storage.kubernetes.io/pvc-as-source-protection',
    pending: 'a snapshot of it is not ready',
    resource: 'volumesnapshot',
  },
  {
    finalizer: 'provisioner.storage.kubernetes.io/cloning-protection',
    pending: 'a clone of it is not Bound',
    resource: 'pvc',
  },
];

/** Finds what would keep the claim Terminating. That is an error if the application is down meanwhile. */
export function claimDeletable(state: ClusterState, claim: Claim, deletedInDowntime: boolean): Finding[] {
  const findings: Finding[] = [];
  // A finished pod has nothing mounted, but it still blocks the deletion of a claim that it names.
  const finished = podsNaming(state, claim)
    .filter((pod) => pod.spec.nodeName && !mayHoldVolumes(pod))
    .map(({ metadata }) => metadata.name);
  if (finished.length > 0) {
    const deletePods = shell`kubectl delete pod ${finished} -n ${state.namespace} --ignore-not-found`;
    const fix = [...retainFirst(state, [claim]), deletePods];
    const message = `It cannot be deleted while a finished pod names it: ${finished.join(', ')}.`;
    findings.push((deletedInDowntime ? error : warning)('finished-pods', kindName(claim), message, fix));
  }
  for (const { finalizer, pending, resource } of SOURCE_FINALIZERS) {
    if (!claim.metadata.finalizers?.includes(finalizer)) continue;
    const fix = ['Let that finish, or delete it:', shell`kubectl get ${resource} -n ${state.namespace}`];
    const message = `It cannot be deleted while ${pending}.`;
    findings.push((deletedInDowntime ? error : warning)('claim-is-source', kindName(claim), message, fix));
  }
  const known = SOURCE_FINALIZERS.map(({ finalizer }) => finalizer);
  findings.push(
    ...foreignFinalizers(claim, known).map((found) => (deletedInDowntime ? found : asWarning(found))),
  );
  return findings;
}
