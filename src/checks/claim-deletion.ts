import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../kube/objects/pods.ts';
import type { Claim } from '../kube/objects/types.ts';
import { error, warning, type Finding } from '../messages/findings.ts';
import { shell } from '../messages/shell.ts';
import { retainFirst } from './being-deleted.ts';
import { podsNaming } from './users.ts';

/** The CSI sidecars' finalizers on a claim that is being read from: what for, and the resource that shows it. */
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

/** A finished pod holds no mount, but it blocks the deletion of a claim that it names. */
function finishedPods(state: ClusterState, claim: Claim, deletedInDowntime: boolean): Finding[] {
  const finished = podsNaming(state, claim).filter((pod) => pod.spec.nodeName && !mayHoldVolumes(pod));
  if (finished.length === 0) return [];
  const names = finished.map(({ metadata }) => metadata.name);
  const message = `It cannot be deleted while a finished pod names it: ${names.join(', ')}.`;
  return [
    (deletedInDowntime ? error : warning)('finished-pods', kindName(claim), message, [
      ...retainFirst(state, [claim]),
      shell`kubectl delete pod ${names} -n ${state.namespace} --ignore-not-found`,
    ]),
  ];
}

function beingReadFrom(state: ClusterState, claim: Claim, deletedInDowntime: boolean): Finding[] {
  return SOURCE_FINALIZERS.filter(({ finalizer }) => claim.metadata.finalizers?.includes(finalizer)).map(
    ({ pending, resource }) =>
      (deletedInDowntime ? error : warning)(
        'claim-is-source',
        kindName(claim),
        `It cannot be deleted while ${pending}.`,
        ['Let that finish, or delete it:', shell`kubectl get ${resource} -n ${state.namespace}`],
      ),
  );
}

/** What would keep the claim Terminating: an error if the application is down meanwhile. */
export function claimDeletable(state: ClusterState, claim: Claim, deletedInDowntime: boolean): Finding[] {
  return [finishedPods, beingReadFrom].flatMap((check) => check(state, claim, deletedInDowntime));
}
