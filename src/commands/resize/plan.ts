import type { Plan, PublicPlan } from '../../engine/plan/plan.ts';
import {
  all,
  claimsOfTarget,
  named,
  usersOf,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import { hasMounted } from '../../kube/objects/pods.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, ClaimTemplate } from '../../kube/objects/types.ts';
import {
  capacityOf,
  requestOf,
  scalingDeletesClaims,
  sizeOfClaim,
  templateClaims,
  withRequest,
} from '../../kube/objects/volumes.ts';
import { warning, type Finding } from '../../lib/findings.ts';
import { autoscalersOf, pauseKeda } from '../../planning/autoscalers.ts';
import { editOf, PlanBuilder } from '../../planning/builder.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { isReplacedByForce } from '../../planning/checks/sources.ts';
import { replaceClaimTemplates } from '../../planning/claim-templates.ts';
import { pauseSources } from '../../planning/pause.ts';
import { overviewOf, type Overview } from '../../planning/planner.ts';
import { protectClaim } from '../../planning/protect.ts';
import { adviseSourceChange, outermostSources } from '../../planning/source-change.ts';
import { checkResize, claimChoice, templateChoice, type Resize, type Scope } from './checks.ts';
import type { ResizeRequest } from './request.ts';

function scopeOf(state: ClusterState, request: ResizeRequest): Scope | Finding {
  const { target, template: wanted } = request;
  const statefulSet = target.kind === 'StatefulSet' ? named(state, target.kind, target.name) : undefined;
  const templates = statefulSet?.spec.volumeClaimTemplates ?? [];
  if (statefulSet && (templates.length > 0 || wanted !== undefined)) {
    const [template, ...others] = templates.filter(
      ({ metadata }) => (wanted ?? metadata?.name) === metadata?.name,
    );
    if (!template || others.length > 0) return templateChoice(statefulSet, wanted);
    const claims = templateClaims(statefulSet, all(state, 'PersistentVolumeClaim'))
      .filter((one) => one.template === template.metadata?.name)
      .toSorted((a, b) => a.ordinal - b.ordinal);
    return { statefulSet, template, claims: claims.map(({ claim }) => claim) };
  }
  const claims = claimsOfTarget(state, target);
  return claims.length === 1 ? { claims } : claimChoice(request, claims);
}

/** Whether the disk has grown but no pod mounts it. The file system only grows on a mount, so waiting is pointless. */
function awaitsMount(state: ClusterState, claim: Claim): boolean {
  const volume = volumeOf(state, claim);
  const hasGrown = volume !== undefined && quantity(capacityOf(volume)) >= quantity(requestOf(claim));
  return hasGrown && !all(state, 'Pod').some((pod) => hasMounted(pod, claim.metadata.name));
}

function describeResize(state: ClusterState, scope: Scope, request: ResizeRequest): Resize {
  const size = quantity(request.size);
  const asksForOther = (claim: Claim | ClaimTemplate): boolean => quantity(requestOf(claim)) !== size;
  const short = scope.claims.filter(
    (claim) =>
      quantity(claim.status?.capacity?.storage) < size && (asksForOther(claim) || !awaitsMount(state, claim)),
  );
  const outgrown = scope.template && asksForOther(scope.template) ? scope.statefulSet : undefined;
  return { ...scope, request, short, growing: short.filter(asksForOther), outgrown };
}

/** A claim cannot shrink, so these steps come last in the `prepare` stage. */
function growClaims(builder: PlanBuilder, { growing, request: { size } }: Resize): void {
  for (const claim of growing) {
    // Kubernetes allows lowering a request that the driver has not fulfilled.
    const purpose =
      quantity(requestOf(claim)) > quantity(size)
        ? `Grow ${kindName(claim)} from ${sizeOfClaim(claim)} to ${size}, in place of the ${requestOf(claim)} that it asks for`
        : `Grow ${kindName(claim)} from ${requestOf(claim)} to ${size}`;
    const edit = editOf(claim, purpose, [[['spec', 'resources', 'requests', 'storage'], size]]);
    builder.touches(claim);
    if (edit) builder.add('prepare', edit, { last: true });
  }
}

/**
 * Waits for the new capacity. This is the first step of the `cleanup` stage, so that the claims are still protected
 * if the driver requires the user to scale the workload down.
 */
function awaitCapacity(
  builder: PlanBuilder,
  state: ClusterState,
  { short, outgrown, request }: Resize,
): void {
  if (short.length === 0) return;
  const users = usersOf(state, short).map((workload) => ({
    workload: refOf<'Deployment' | 'StatefulSet'>(workload),
    replicas: workload.spec.replicas ?? 1,
    deletesClaims: workload !== outgrown && scalingDeletesClaims(workload),
  }));
  const claims = short.map(({ metadata }) => metadata.name);
  builder.add('cleanup', { action: 'await-capacity', claims, size: request.size, users });
}

function addResizeSteps(builder: PlanBuilder, state: ClusterState, resize: Resize): void {
  const { growing, outgrown, template, request } = resize;
  const changed = [...(outgrown ? [outgrown] : []), ...growing];
  pauseSources(builder, state, changed, { resumeAt: 'finish', sourcePaused: request.sourcePaused });
  awaitCapacity(builder, state, resize);
  if (outgrown) {
    pauseKeda(builder, autoscalersOf(state, outgrown));
    const templates = (outgrown.spec.volumeClaimTemplates ?? []).map((one) =>
      one === template ? withRequest(one, request.size) : one,
    );
    replaceClaimTemplates(builder, state, outgrown, { templates });
  }
  // A source that forces replacement and still has the old size would delete the grown claim. A rollback cannot
  // shrink the claim, so the protection is permanent.
  for (const claim of growing.filter((one) => isReplacedByForce(state, one)))
    protectClaim(builder, state, claim, { permanent: true });
  growClaims(builder, resize);
  const grown = outgrown ? `the claim template of ${kindName(outgrown)}` : growing.map(kindName).join(', ');
  adviseSourceChange(builder, outermostSources(state, changed), {
    instruction: `set the size of ${grown} to ${request.size}`,
    change: `the size ${request.size} for ${grown}`,
    otherwise: 'fails; one that forces replacement deletes what it cannot change',
  });
  if (growing.length > 0)
    builder.undoWarnings.push(
      warning('cannot-shrink', '', `A claim cannot shrink back: it keeps ${request.size}.`),
    );
}

function whyNothingGrows({ claims, request: { size } }: Resize): string {
  const excess = claims.map((claim) => quantity(sizeOfClaim(claim)) - quantity(size));
  if (excess.some((bytes) => bytes < 0))
    return `has ${size} of disk already. A file system follows when a pod mounts it.`;
  return `has ${excess.some((bytes) => bytes > 0) ? 'at least ' : ''}${size} already.`;
}

export function planResize(state: ClusterState, request: ResizeRequest): Plan {
  const { target, size } = request;
  const builder = new PlanBuilder(request, target, state.namespace);
  const scope = notFound(state, target)[0] ?? scopeOf(state, request);
  if ('severity' in scope) builder.findings.push(scope);
  else {
    const resize = describeResize(state, scope, request);
    builder.findings.push(...checkResize(state, resize));
    addResizeSteps(builder, state, resize);
    if (resize.short.length === 0 && !resize.outgrown)
      builder.notes.push(`${kindName(target)} ${whyNothingGrows(resize)}`);
  }
  return builder.build(`Resize ${kindName(target)} to ${size}`);
}

export function overviewOfResize(
  state: ClusterState,
  request: ResizeRequest,
  { steps }: PublicPlan,
): Overview {
  const scope = scopeOf(state, request);
  const claims = 'severity' in scope ? claimsOfTarget(state, request.target) : scope.claims;
  return overviewOf(
    state,
    claims,
    steps.some(({ action }) => action === 'create') ? 'grow, with its template' : 'grow',
  );
}
