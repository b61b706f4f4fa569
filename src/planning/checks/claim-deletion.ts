import { type ClusterState, all } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Claim, Pod } from '../../kube/objects/types.ts';
import { error, warning, type Finding, asWarning } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { isPodToDelete } from '../../steps/delete-finished.ts';
import type { Step } from '../../steps/index.ts';
import { pins, staysDeleted } from '../../storage/finished-pods.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { retainFirst } from './being-deleted.ts';
import { foreignFinalizers } from './finalizers.ts';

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

export function podsPinning(state: ClusterState, claim: Claim): Pod[] {
  return all(state, 'Pod').filter((pod) => pins(pod, [claim.metadata.name]));
}

/** Reports the finished pods that block the claim's deletion, and that none of the steps deletes. */
export function pinnedByPods(
  state: ClusterState,
  claim: Claim,
  deletedInDowntime: boolean,
  steps: Step[] = [],
): Finding[] {
  const removals = steps.filter((step) => step.action === 'delete-finished');
  const own = removals.filter((step) => step.claim.name === claim.metadata.name);
  const jobs = all(state, 'Job');
  const left = podsPinning(state, claim).filter((pod) => !own.some((step) => isPodToDelete(pod, step, jobs)));
  if (left.length === 0) return [];
  const names = left.map(({ metadata }) => metadata.name);
  const mayReturn = left.some((pod) => !staysDeleted(pod, jobs) || allSourcesOf(state, pod).length > 0);
  const fix = [
    ...retainFirst(state, [claim]),
    mayReturn
      ? 'Its owner may run such a pod again once it is deleted. If it will not, or that does no harm:'
      : '',
    shell`kubectl delete pod ${names} -n ${state.namespace} --ignore-not-found`,
  ];
  const message = `It cannot be deleted while a finished pod names it: ${names.join(', ')}.`;
  return [(deletedInDowntime ? error : warning)('finished-pods', kindName(claim), message, fix)];
}

/** Finds the finalizers that would keep the claim Terminating. That is an error if the application is down meanwhile. */
export function claimDeletable(state: ClusterState, claim: Claim, deletedInDowntime: boolean): Finding[] {
  const findings: Finding[] = [];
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
