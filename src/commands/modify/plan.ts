import { storageOf, startingSteps } from '../../engine/plan/outcome.ts';
import type { Plan, PublicPlan } from '../../engine/plan/plan.ts';
import {
  diskOf,
  type ClusterState,
  volumeOf,
  named,
  usersOf,
  all,
} from '../../kube/objects/cluster-state.ts';
import { inTreeKindOf } from '../../kube/objects/in-tree.ts';
import { kindName, refOf, ref } from '../../kube/objects/kinds.ts';
import { claimTemplatesOf, isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { StatefulSet, ClaimTemplate, KubeObject, Volume } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { type Finding, error, hasErrors } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { pauseKeda, autoscalersOf } from '../../planning/autoscalers.ts';
import { PlanBuilder, mountOf } from '../../planning/builder.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { templateStaysWithOperator } from '../../planning/checks/operators.ts';
import { rolloutUnfinished } from '../../planning/checks/restart.ts';
import { otherAppliers, isReplacedByForce } from '../../planning/checks/sources.ts';
import { workloadCanBeStopped } from '../../planning/checks/workload.ts';
import { replaceClaimTemplates } from '../../planning/claim-templates.ts';
import { addDowntime } from '../../planning/downtime.ts';
import { type PauseOptions, pauseSources } from '../../planning/pause.ts';
import { type Overview, overviewOf } from '../../planning/planner.ts';
import { protectClaim } from '../../planning/protect.ts';
import { outermostSources, adviseSourceChange } from '../../planning/source-change.ts';
import { hasAttributes } from '../../steps/attributes.ts';
import { nameSource } from '../../storage/owners/marks.ts';
import { templatesOnlyGrow } from '../../storage/owners/operators.ts';
import { originalPolicy } from '../../storage/protection.ts';
import { attributesClassExists, checkModifications, templatesLeft } from './checks.ts';
import { addRedescriptions } from './redescribe.ts';
import { type ModifyRequest, modifyTargets } from './request.ts';
import {
  hasWork,
  modificationOf,
  type Modification,
  type Redescription,
  claimsToModify,
  whyOutOfScope,
  hasOutdatedTemplates,
  templatesAsAsked,
  describeChanges,
} from './scope.ts';

interface Scope {
  request: ModifyRequest;
  modifications: Modification[];
  restarting: Redescription[];
  /** The target, if it is a StatefulSet whose templates must change. */
  outdated?: StatefulSet;
  /** The target, if its operator would not accept that change. */
  kept?: StatefulSet;
  templatesOf: (statefulSet: StatefulSet) => ClaimTemplate[];
}

function scopeOf(state: ClusterState, request: ModifyRequest): Scope {
  const { target } = request;
  const selected = claimsToModify(state, request);
  const modifications = selected
    .flatMap((claim) => {
      const volume = volumeOf(state, claim);
      return volume && !whyOutOfScope(volume, request) ? modificationOf(state, claim, volume, request) : [];
    })
    .filter(hasWork);
  const statefulSet = target.kind === 'StatefulSet' ? named(state, target.kind, target.name) : undefined;
  const outdated =
    statefulSet && hasOutdatedTemplates(state, statefulSet, selected, request) ? statefulSet : undefined;
  const kept = outdated && templatesOnlyGrow(outdated) ? outdated : undefined;
  return {
    request,
    modifications,
    restarting: modifications.filter((one): one is Redescription => one.described !== undefined),
    outdated: kept ? undefined : outdated,
    kept,
    templatesOf: (one) =>
      one === outdated && !kept ? templatesAsAsked(state, one, selected, request) : claimTemplatesOf(one),
  };
}

/** The objects whose manifests no longer match afterwards. */
function changedObjects({ request, modifications, restarting, outdated }: Scope): KubeObject[] {
  const changesClaims = (request.className ?? request.attributesClass) !== undefined;
  return [
    ...(outdated ? [outdated] : []),
    ...(changesClaims ? modifications.map(({ claim }) => claim) : []),
    ...restarting.map(({ volume }) => volume),
  ];
}

function addRestart(builder: PlanBuilder, state: ClusterState, scope: Scope, pausing: PauseOptions): void {
  const { request, restarting, outdated, templatesOf } = scope;
  const claims = restarting.map(({ claim }) => claim);
  const volumes = restarting.map(({ volume }) => volume);
  const users = usersOf(state, claims);
  const { stopped, spared } = addDowntime(builder, state, {
    ...pausing,
    workloads: [...new Set([...users, ...(outdated ? [outdated] : [])])],
    claims,
    volumes,
    leavesVolumes: request.node !== undefined,
    mends: request.expectFile && users,
    disks: restarting.map(({ claim, volume }) => diskOf(state, volume, [claim.metadata.name])),
    bindings: Object.fromEntries(
      restarting.map(({ claim, volume }) => [claim.metadata.name, volume.metadata.name]),
    ),
    recreatesClaims: { templates: templatesOf },
    // One replica's outage creates only its own StatefulSet again.
    stopsAllReplicas: outdated && !users.includes(outdated),
  });
  addRedescriptions(builder, state, restarting, request);
  if (outdated && !spared)
    replaceClaimTemplates(builder, state, outdated, {
      templates: templatesOf(outdated),
      stopped: stopped.includes(outdated),
    });
}

function addTemplateChange(
  builder: PlanBuilder,
  state: ClusterState,
  statefulSet: StatefulSet,
  { templatesOf }: Scope,
): void {
  builder.findings.push(...workloadCanBeStopped(state, statefulSet, []), ...rolloutUnfinished(statefulSet));
  pauseKeda(builder, autoscalersOf(state, statefulSet));
  replaceClaimTemplates(builder, state, statefulSet, { templates: templatesOf(statefulSet) });
}

/**
 * The disk is the same, so it gets its policy back. It stays Retain if a tool manages the claim: while that has the old
 * manifest, it may delete the claim in order to create it anew.
 */
function restorePolicies(builder: PlanBuilder, state: ClusterState, { restarting, request }: Scope): void {
  const retained = restarting.flatMap(({ claim, volume }) => {
    const before = mountOf(volume, claim, usersOf(state, [claim])[0]);
    const objects = [claim, volume, ...usersOf(state, [claim]).filter(isStatefulSet)];
    const isManaged = outermostSources(state, objects).length + otherAppliers(state, objects).length > 0;
    builder.mounts.push({ before, after: isManaged ? { ...before, policy: 'Retain' } : before });
    if (policyOf(volume) === 'Retain') return [];
    if (isManaged) return claim;
    const policy = policyOf(volume);
    const original = originalPolicy(volume);
    builder.add('cleanup', { action: 'set-policy', volume: volume.metadata.name, policy, original });
    return [];
  });
  if (retained.length > 0)
    builder.notes.push(
      'The disk now outlives its claim. Once its manifests have the change too, to restore its old policy:',
      shell`kubectl storage retain --undo ${retained.map(kindName)} -n ${request.target.namespace ?? ''}`,
    );
}

/**
 * After a restart, this comes last, with the application up. Otherwise it comes first, so that a class which the driver
 * refuses gets into no template.
 */
function addAttributes(builder: PlanBuilder, { modifications, restarting, request }: Scope): void {
  const { attributesClass: className } = request;
  if (!className) return;
  const stage = restarting.length > 0 ? 'cleanup' : 'prepare';
  const changing = modifications.filter(({ needsAttributes }) => needsAttributes);
  const refs = ({ claim, volume }: Modification) => ({
    claim: refOf<'PersistentVolumeClaim'>(claim),
    volume: volume.metadata.name,
  });
  for (const one of changing) {
    builder.touches(one.claim);
    builder.add(stage, { action: 'set-attributes', ...refs(one), className });
  }
  for (const one of changing) {
    const { claim } = refs(one);
    const before = one.claim.spec.volumeAttributesClassName;
    builder.add(stage, { action: 'await-attributes', claim, className });
    if (before === className) continue;
    // The clean-up of a rollback runs in reverse order.
    if (before && hasAttributes(one.claim, before))
      builder.addRollback('cleanup', { action: 'await-attributes', claim, className: before });
    builder.addRollback('cleanup', {
      action: 'set-attributes',
      ...refs(one),
      className: before,
      onlyFrom: className,
    });
  }
}

function addSteps(builder: PlanBuilder, state: ClusterState, scope: Scope): void {
  const { request, modifications, restarting, outdated } = scope;
  const changed = changedObjects(scope);
  const sources = outermostSources(state, changed);
  const pausing: PauseOptions = {
    resumeAt: sources.length > 0 ? 'finish' : 'cleanup',
    sourcePaused: request.sourcePaused,
  };
  if (restarting.length > 0) addRestart(builder, state, scope, pausing);
  const paused =
    restarting.length > 0
      ? [...restarting.flatMap(({ claim, volume }) => [claim, volume]), ...(outdated ? [outdated] : [])]
      : [];
  const covered = outermostSources(state, paused).map(nameSource);
  const unpaused = changed.filter(
    (object) =>
      !paused.some((one) => one === object) &&
      !outermostSources(state, [object]).some((one) => covered.includes(nameSource(one))),
  );
  if (unpaused.length > 0) pauseSources(builder, state, unpaused, pausing);
  if (outdated && restarting.length === 0) addTemplateChange(builder, state, outdated, scope);
  // A source that forces replacement would delete a claim whose attributes class it cannot take away.
  for (const { claim, described } of modifications)
    if (!described && isReplacedByForce(state, claim))
      protectClaim(builder, state, claim, { permanent: true });
  restorePolicies(builder, state, scope);
  addAttributes(builder, scope);
  const change = `${describeChanges(request)} for ${modifyTargets(request).map(kindName).join(', ')}`;
  adviseSourceChange(builder, sources, {
    instruction: `set ${change}`,
    change,
    otherwise: 'may fail, or undo the change',
  });
}

/** Reports the claims that have no volume, and a request that is about none of the volumes. */
function unfitTargets(state: ClusterState, request: ModifyRequest): Finding[] {
  const claims = claimsToModify(state, request);
  const volumes = claims.flatMap((claim) => volumeOf(state, claim) ?? []);
  const unbound = claims
    .filter((claim) => !volumeOf(state, claim))
    .flatMap((claim) => claimSettled(state, claim));
  const whyUnfit = (volume: Volume): string | undefined =>
    whyOutOfScope(volume, request) ??
    (request.toCsi && !volume.spec.csi && !inTreeKindOf(volume)
      ? 'It is not an in-tree EBS, GCE, Azure, vSphere or Cinder volume.'
      : undefined);
  if (!volumes.every(whyUnfit)) return unbound;
  const fix = 'Check the flags against the volume. To copy the data elsewhere, use move.';
  return [
    ...unbound,
    ...volumes.map((volume) => error('nothing-to-modify', kindName(volume), whyUnfit(volume)!, fix)),
  ];
}

export function planModify(state: ClusterState, request: ModifyRequest): Plan {
  const { target, className, attributesClass, node, fromClass } = request;
  const builder = new PlanBuilder(request, target, state.namespace);
  const targets = modifyTargets(request);
  builder.findings.push(
    ...targets.flatMap((one) => notFound(state, one)),
    ...(className ? notFound(state, ref('StorageClass', className)) : []),
    ...(node ? notFound(state, ref('Node', node)) : []),
    ...(attributesClass ? attributesClassExists(state, attributesClass) : []),
    ...unfitTargets(state, request),
  );
  const scope = scopeOf(state, request);
  const claims = scope.modifications.map(({ claim }) => claim);
  builder.findings.push(
    ...checkModifications(state, scope.modifications, request),
    ...templatesLeft(state, claims, request),
    ...(scope.kept ? [templateStaysWithOperator(scope.kept)] : []),
  );
  if (claims.length > 0 || scope.outdated) addSteps(builder, state, scope);
  else if (claimsToModify(state, request).length > 0)
    builder.notes.push(`${kindName(target)} has ${describeChanges(request)} already.`);
  else if (fromClass !== undefined)
    builder.notes.push(`${kindName(target)} has no claim left in that class.`);
  else if (!hasErrors(builder.findings))
    builder.findings.push(
      error('no-claims', kindName(target), 'It has no claims, so there is nothing to modify.'),
    );
  return builder.build(`Modify ${targets.map(kindName).join(', ')} to ${describeChanges(request)}`);
}

export function overviewOfModify(state: ClusterState, request: ModifyRequest, plan: PublicPlan): Overview {
  const planned = storageOf(plan).claims;
  const { modifications } = scopeOf(state, request);
  const claims = all(state, 'PersistentVolumeClaim').filter(
    (claim) => planned.has(claim.metadata.name) || modifications.some((one) => one.claim === claim),
  );
  if (startingSteps(plan.steps).length > 0) return overviewOf(state, claims, 'one restart');
  return overviewOf(state, claims, claims.length > 0 ? 'no restart' : 'template only');
}
