import { error, warning, type Finding } from '../model/findings.ts';
import { address, spell } from '../model/kinds.ts';
import type { Claim, Deployment, StatefulSet, Workload } from '../model/objects.ts';
import { claimsOf } from '../model/pods.ts';
import { shell } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { allSourcesOf } from '../model/sources.ts';
import { replicaClaims, scalingDeletesClaims, templateClaims } from '../model/volumes.ts';
import type { Rename } from '../plans/rename.ts';
import { isBeingDeleted } from './being-deleted.ts';
import { claimFits, volumeCanGo } from './rebinding.ts';
import { claimDeletable } from './claim-deletion.ts';

export function howToScaleDown(workload: Workload, claim?: Claim): string[] {
  return [
    ...(scalingDeletesClaims(workload) || (claim && isBeingDeleted(claim))
      ? [shell`kubectl storage retain ${address(workload)}`]
      : []),
    shell`kubectl scale ${address(workload)} --replicas=0`,
  ];
}

/** A template's claims are found by name, so the StatefulSet cannot be pointed at another. */
function leavesTemplate(statefulSet: StatefulSet, claim: Claim): Finding[] {
  if (templateClaims(statefulSet, [claim]).length === 0) return [];
  const message = `It belongs to a claim template of ${spell(statefulSet)}, which would start on a new, empty claim of this name`;
  if (!replicaClaims(statefulSet).includes(claim.metadata.name))
    return [warning('claim-of-template', spell(claim), `${message} when it is scaled up.`)];
  const fix = ['If you mean to take it away, stop that first:', ...howToScaleDown(statefulSet, claim)];
  return [error('claim-of-template', spell(claim), `${message}.`, fix)];
}

function userCanFollow(workload: Workload, { claim, isLeaving }: Rename): Finding[] {
  const findings = workload.kind === 'StatefulSet' ? leavesTemplate(workload as StatefulSet, claim) : [];
  if (!claimsOf(workload.spec.template.spec).includes(claim.metadata.name)) return findings;
  if (isLeaving) {
    const message = `${spell(workload)} uses it, and cannot follow it to another namespace.`;
    return workload.spec.replicas === 0
      ? [warning('user-left-behind', spell(claim), message, 'Create it again there.')]
      : [
          error('claim-in-use', spell(claim), message, [
            'Stop it first:',
            ...howToScaleDown(workload, claim),
          ]),
        ];
  }
  if (!(workload as Deployment).spec.paused) return findings;
  const message = 'Its rollouts are paused, so it would start again with the old claim name.';
  return [
    error('rollout-paused', spell(workload), message, shell`kubectl rollout resume ${address(workload)}`),
  ];
}

function roomForBoth(snapshot: Snapshot, { claim, to, shortfall }: Rename): Finding[] {
  if (!shortfall) return [];
  const why = `There is no room for a second claim (${shortfall})`;
  if (allSourcesOf(snapshot, claim).length > 0) {
    const message = `${why}, and its source would put this one back, empty, if it were deleted first.`;
    return [error('quota', spell(claim), message, 'Raise the quota for now.')];
  }
  const message = `${why}, so the old one is deleted first, during the downtime.`;
  return [...claimFits(snapshot, to, [claim]), warning('no-quota-headroom', spell(claim), message)];
}

export function checkRename(snapshot: Snapshot, rename: Rename): Finding[] {
  const { claim, volume, to, workloads, shortfall } = rename;
  return [
    ...workloads.flatMap((workload) => userCanFollow(workload, rename)),
    ...volumeCanGo(snapshot, volume, to),
    ...roomForBoth(snapshot, rename),
    ...claimDeletable(snapshot, claim, shortfall !== undefined),
  ];
}
