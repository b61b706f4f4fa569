import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { retainFirst } from './being-deleted.ts';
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

/** Kubernetes removes these by itself, once the claim's pods or dependants have gone. */
const OWN_FINALIZERS = ['kubernetes.io/pvc-protection', 'foregroundDeletion', 'orphan'];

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
  const known = [...OWN_FINALIZERS, ...SOURCE_FINALIZERS.map(({ finalizer }) => finalizer)];
  const foreign = claim.metadata.finalizers?.filter((finalizer) => !known.includes(finalizer)) ?? [];
  if (foreign.length > 0) {
    const message = `It has to be deleted, and stays Terminating until another controller removes the finalizer ${foreign.join(', ')}.`;
    const fix =
      'Have that controller let go of the claim first. This plugin removes no finalizer but its own.';
    findings.push((deletedInDowntime ? error : warning)('foreign-finalizer', kindName(claim), message, fix));
  }
  return findings;
}
