import { error, warning, type Finding } from '../model/findings.ts';
import { spell } from '../model/kinds.ts';
import type { Claim } from '../model/objects.ts';
import { mayHoldVolumes } from '../model/pods.ts';
import { shell } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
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
function finishedPods(snapshot: Snapshot, claim: Claim, deletedInDowntime: boolean): Finding[] {
  const finished = podsNaming(snapshot, claim).filter((pod) => pod.spec.nodeName && !mayHoldVolumes(pod));
  if (finished.length === 0) return [];
  const names = finished.map(({ metadata }) => metadata.name);
  const message = `It cannot be deleted while a finished pod names it: ${names.join(', ')}.`;
  return [
    (deletedInDowntime ? error : warning)('finished-pods', spell(claim), message, [
      ...retainFirst(snapshot, [claim]),
      shell`kubectl delete pod ${names} -n ${snapshot.namespace} --ignore-not-found`,
    ]),
  ];
}

function beingReadFrom(snapshot: Snapshot, claim: Claim, deletedInDowntime: boolean): Finding[] {
  return SOURCE_FINALIZERS.filter(({ finalizer }) => claim.metadata.finalizers?.includes(finalizer)).map(
    ({ pending, resource }) =>
      (deletedInDowntime ? error : warning)(
        'claim-is-source',
        spell(claim),
        `It cannot be deleted while ${pending}.`,
        ['Let that finish, or delete it:', shell`kubectl get ${resource} -n ${snapshot.namespace}`],
      ),
  );
}

/** What would keep the claim Terminating: an error if the application is down meanwhile. */
export function claimDeletable(snapshot: Snapshot, claim: Claim, deletedInDowntime: boolean): Finding[] {
  return [finishedPods, beingReadFrom].flatMap((check) => check(snapshot, claim, deletedInDowntime));
}
