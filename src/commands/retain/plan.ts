import type { Plan, PlannedStep } from '../../engine/plan/plan.ts';
import {
  all,
  allWorkloads,
  claimsOfTarget,
  named,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { kindName, ref, type Ref } from '../../kube/objects/kinds.ts';
import { isParked } from '../../kube/objects/pods.ts';
import type { Claim, StatefulSet, Volume } from '../../kube/objects/types.ts';
import {
  areBound,
  policyOf,
  RETAIN_CLAIMS,
  templateClaims,
  type Policy,
} from '../../kube/objects/volumes.ts';
import { usesClaim } from '../../kube/objects/workloads.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { sameJson } from '../../lib/json.ts';
import { shell } from '../../lib/shell.ts';
import { editOf, mountOf, PlanBuilder } from '../../planning/builder.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { volumeInSource } from '../../planning/checks/sources.ts';
import {
  changePolicy,
  keepClaimsFromOwners,
  keepFromOwners,
  restoreOriginal,
  retainVolume,
  retentionFields,
} from '../../planning/protect.ts';
import type { WorkloadRecovery } from '../../recovery/context.ts';
import { isOverruled } from '../../steps/edit.ts';
import { deletionHazard, originalPolicy } from '../../storage/protection.ts';
import type { RetainRequest } from './request.ts';

interface Scope {
  claims: Claim[];
  volumes: { volume: Volume; claim?: Claim }[];
  statefulSets: StatefulSet[];
}

function scopeOf(state: ClusterState, targets: Ref[]): Scope {
  const claims = [...new Set(targets.flatMap((target) => claimsOfTarget(state, target)))];
  const volumes = new Set([
    ...claims.flatMap((claim) =>
      [volumeOf(state, claim) ?? []].flat().filter((volume) => areBound(volume, claim)),
    ),
    ...targets.flatMap(({ kind, name }) =>
      kind === 'PersistentVolume' ? (named(state, kind, name) ?? []) : [],
    ),
  ]);
  return {
    claims,
    volumes: [...volumes].map((volume) => ({
      volume,
      claim: claims.find((claim) => areBound(volume, claim)),
    })),
    statefulSets: all(state, 'StatefulSet').filter(
      (statefulSet) =>
        templateClaims(statefulSet, claims).length > 0 ||
        targets.some(({ kind, name }) => kind === 'StatefulSet' && name === statefulSet.metadata.name),
    ),
  };
}

function show(builder: PlanBuilder, { volume, claim }: Scope['volumes'][number], policy: Policy): void {
  const before = mountOf(volume, claim);
  builder.mounts.push({ before, after: { ...before, policy } });
}

function protect(builder: PlanBuilder, state: ClusterState, { claims, volumes, statefulSets }: Scope): void {
  for (const { volume, claim } of volumes) {
    if (policyOf(volume) === 'Retain') keepFromOwners(builder, state, volume);
    else retainVolume(builder, state, volume, { claim });
    builder.findings.push(...volumeInSource(state, volume));
    show(builder, { volume, claim }, 'Retain');
  }
  keepClaimsFromOwners(builder, state, statefulSets, claims);
  for (const claim of claims) {
    if (!volumes.some((entry) => entry.claim === claim) && !state.unreadable.includes('PersistentVolume')) {
      const message = 'It is not bound to a volume, so there is no policy to set.';
      builder.findings.push(
        warning('claim-not-bound', kindName(claim), message, 'Run this again once it is Bound.'),
      );
    }
  }
  const message =
    'helm uninstall, or deleting the namespace, still removes the claim. The disk stays, Released. Retain is not a backup.';
  if (volumes.length > 0) builder.findings.push(info('retain-limits', '', message));
}

function setPolicies(
  builder: PlanBuilder,
  state: ClusterState,
  { volumes }: Scope,
  goal: 'Delete' | 'undo',
): void {
  for (const { volume, claim } of volumes) {
    const policy = goal === 'undo' ? (originalPolicy(volume) ?? policyOf(volume)) : goal;
    show(builder, { volume, claim }, policy);
    if (policy === policyOf(volume)) continue;
    changePolicy(builder, volume, { policy, original: goal === 'undo' ? undefined : policyOf(volume) });
    if (policy === 'Retain') continue;
    const hazard = deletionHazard(volume, claim, state.missingOwners);
    const rescue = claim
      ? 'Leave it as it is.'
      : [
          'Leave it, or give it a claim first:',
          shell`kubectl storage rebind ${kindName(volume)} CLAIM -n ${volume.spec.claimRef?.namespace ?? state.namespace}`,
        ];
    if (hazard) {
      const message = `${policy} could destroy the disk at once: ${hazard}.`;
      builder.findings.push(error('policy-would-destroy', kindName(volume), message, rescue));
    } else {
      const message = `With ${policy}, deleting its claim or namespace destroys the data.`;
      builder.findings.push(warning('policy-destructive', kindName(volume), message));
    }
  }
}

/** Refuses to unprotect the claims of a parked workload: the upgrade or sync that it waits for would delete them. */
function stillNeedProtection(state: ClusterState, { claims }: Scope): Finding[] {
  const parked = allWorkloads(state).filter(({ spec }) => isParked(spec.template.spec));
  return claims.flatMap((claim) => {
    const user = parked.find((one) => usesClaim(one, claim.metadata.name));
    if (!user) return [];
    const message = `${kindName(user)} names it, and is parked. The upgrade or sync that removes that workload could delete the claim too.`;
    return error('policy-would-destroy', kindName(claim), message, [
      'Run this again after finish. To see what is left to do:',
      shell`kubectl storage status -n ${state.namespace}`,
    ]);
  });
}

export function retainSubject({ targets }: RetainRequest, namespace: string): Ref {
  return targets.length === 1 && targets[0] ? targets[0] : ref('Namespace', namespace);
}

export function planRetain(state: ClusterState, request: RetainRequest): Plan {
  const { targets, goal } = request;
  const subject = retainSubject(request, state.namespace);
  const builder = new PlanBuilder(request, subject, state.namespace);
  const scope = scopeOf(state, targets);
  builder.findings.push(...targets.flatMap((target) => notFound(state, target)));
  if (goal === 'undo') {
    const objects = [...scope.statefulSets, ...scope.claims, ...scope.volumes.map(({ volume }) => volume)];
    for (const object of objects) restoreOriginal(builder, object);
  }
  if (goal === 'Retain') protect(builder, state, scope);
  else {
    builder.findings.push(...stillNeedProtection(state, scope));
    setPolicies(builder, state, scope, goal);
  }
  if (scope.claims.length + scope.volumes.length === 0 && builder.findings.length === 0) {
    builder.findings.push(warning('no-claims', kindName(subject), 'It has no claims.'));
  }
  if (goal !== 'undo') {
    builder.notes.push(
      'To undo this:',
      shell`kubectl storage retain --undo ${targets.map(kindName)} -n ${state.namespace}`,
    );
  }
  const what =
    targets.length === 1 ? kindName(subject) : `${scope.claims.length} claims in ${kindName(subject)}`;
  const titles = {
    Retain: `Retain the data of ${what}`,
    Delete: `Set the volumes of ${what} to Delete`,
    undo: `Undo retain on ${what}`,
  };
  return builder.build(titles[goal]);
}

/**
 * On a resume, handles a StatefulSet whose claim retention policy someone has changed since the plan. `retain` plans
 * its edit again from the live policy; `retain --undo` leaves the live policy alone.
 */
export const followRetention: WorkloadRecovery = ({ state, rollingBack }, revised, { hasSwapWork }) => {
  revised.steps = revised.steps.flatMap((step): PlannedStep[] => {
    if (step.action !== 'edit' || step.object.kind !== 'StatefulSet' || rollingBack) return [step];
    const live = named(state, 'StatefulSet', step.object.name);
    if (!live || !isOverruled(step, live)) return [step];
    if (!sameJson(step.changes[0]?.to, RETAIN_CLAIMS)) return [{ ...step, optional: true }];
    const edit = editOf(live, step.purpose, retentionFields(live));
    return edit ? [{ ...edit, stage: step.stage }] : [];
  });
  return hasSwapWork(revised.steps);
};
