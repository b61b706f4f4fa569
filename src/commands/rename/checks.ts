import { backupsOfRenamed } from '../../planning/checks/backups.ts';
import { claimFits, volumeCanBeRebound } from '../../planning/checks/binding.ts';
import { claimDeletable } from '../../planning/checks/claim-deletion.ts';
import { howToScaleDown } from '../../planning/checks/workload.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import type { Claim, Deployment, StatefulSet, Volume, Workload } from '../../kube/objects/types.ts';
import { replicaClaims, templateClaims } from '../../kube/objects/volumes.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import type { ReplacedClaim } from '../../planning/replace-claim.ts';
import type { RenameRequest } from './request.ts';

export interface Rename {
  request: RenameRequest;
  claim: Claim;
  volume: Volume;
  /** The manifest of the claim to create. */
  to: Claim;
  /** Whether the new claim is in another namespace. */
  isLeaving: boolean;
  replaced?: ReplacedClaim;
  /** The workloads that use the old or the new name. */
  workloads: Workload[];
  /** Why the old and the new claim cannot exist at once, if they cannot. */
  shortfall?: string;
}

/** A StatefulSet finds a template's claims by their names, so it cannot be pointed at a renamed claim. */
function leavesTemplate(statefulSet: StatefulSet, claim: Claim): Finding[] {
  if (templateClaims(statefulSet, [claim]).length === 0) return [];
  const message = `It belongs to a claim template of ${kindName(statefulSet)}, which would start on a new, empty claim of this name`;
  if (!replicaClaims(statefulSet).includes(claim.metadata.name))
    return [warning('claim-of-template', kindName(claim), `${message} when it is scaled up.`)];
  const fix = [
    'To rename the claim anyway, stop the StatefulSet first:',
    ...howToScaleDown(statefulSet, claim),
  ];
  return [error('claim-of-template', kindName(claim), `${message}.`, fix)];
}

function userCanFollow(workload: Workload, { claim, isLeaving }: Rename): Finding[] {
  const findings = workload.kind === 'StatefulSet' ? leavesTemplate(workload as StatefulSet, claim) : [];
  if (!claimsOf(podSpecOf(workload)).includes(claim.metadata.name)) return findings;
  if (isLeaving) {
    const message = `${kindName(workload)} uses it, and cannot follow it to another namespace.`;
    const stop = ['Stop it first:', ...howToScaleDown(workload, claim)];
    return workload.spec.replicas === 0
      ? [warning('user-left-behind', kindName(claim), message, 'Create it again there.')]
      : [error('claim-in-use', kindName(claim), message, stop)];
  }
  if (!(workload as Deployment).spec.paused) return findings;
  const message = 'Its rollouts are paused, so it would start again with the old claim name.';
  const fix = shell`kubectl rollout resume ${kubectlArgs(workload)}`;
  return [error('rollout-paused', kindName(workload), message, fix)];
}

function roomForBoth(state: ClusterState, { claim, to, shortfall }: Rename): Finding[] {
  if (!shortfall) return [];
  const why = `There is no room for a second claim (${shortfall})`;
  if (allSourcesOf(state, claim).length > 0) {
    const message = `${why}, and its source would put this one back, empty, if it were deleted first.`;
    return [error('quota', kindName(claim), message, 'Raise the quota for now.')];
  }
  const message = `${why}, so the old one is deleted first, during the downtime.`;
  return [...claimFits(state, to, [claim]), warning('no-quota-headroom', kindName(claim), message)];
}

export function checkRename(state: ClusterState, rename: Rename): Finding[] {
  const { claim, volume, to, workloads, shortfall } = rename;
  return [
    ...workloads.flatMap((workload) => userCanFollow(workload, rename)),
    ...volumeCanBeRebound(state, volume, to),
    ...roomForBoth(state, rename),
    ...backupsOfRenamed(state, claim, to),
    ...claimDeletable(state, claim, shortfall !== undefined),
  ];
}
