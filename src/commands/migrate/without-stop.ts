import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { sameRef, refOf, kindName } from '../../kube/objects/kinds.ts';
import { immutableChanges, isStatefulSet, haveSamePods } from '../../kube/objects/statefulsets.ts';
import type { Workload, StatefulSet, KubeObject, Claim, Service } from '../../kube/objects/types.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { pauseSources } from '../../planning/pause.ts';
import { protectClaim } from '../../planning/protect.ts';
import { outermostSources, adviseSourceChange } from '../../planning/source-change.ts';
import { sourcesOf, isKeptByHelm } from '../../storage/owners/marks.ts';
import type { Draft } from './draft.ts';
import { recreateAndRoll } from './from-statefulset/rollout.ts';
import { canKeepPods, rollsOut, recreateAroundPods } from './from-statefulset/same-pods.ts';
import { renderedClaim, type Pair } from './manifests.ts';
import type { MigrateRequest } from './request.ts';
import { servicesToReplace, replaceServices, forSamePods } from './services.ts';

// A workload that keeps its name and its claims need not be stopped.

export function needsNoStop(original: Workload, { replacement, claims }: Draft): boolean {
  const keepsClaims = claims.every(({ claim, newName }) => claim.metadata.name === newName);
  if (!sameRef(refOf(original), refOf(replacement)) || !keepsClaims) return false;
  if (immutableChanges(original, replacement).length === 0) return true;
  return isStatefulSet(original) && canKeepPods(original, replacement as StatefulSet);
}

/** The claims that Helm would delete with their disks, although the workload mounts them or was to leave them intact. */
function droppedByChart(
  state: ClusterState,
  { claims, leftBehind }: Draft,
  manifests: KubeObject[],
): Claim[] {
  return [...claims.flatMap(({ claim, template }) => (template ? [] : claim)), ...leftBehind].filter(
    (claim) =>
      sourcesOf(claim).some(({ kind }) => kind === 'Helm') &&
      !isKeptByHelm(claim) &&
      !renderedClaim(manifests, state.namespace, claim.metadata.name),
  );
}

function adviseNewServices(builder: PlanBuilder, state: ClusterState, services: Pair<Service>[]): void {
  const what = `the new ${services.map(({ live }) => kindName(live)).join(' and ')}`;
  const sources = outermostSources(
    state,
    services.map(({ live }) => live),
  );
  adviseSourceChange(builder, sources, { instruction: `put ${what}`, change: what, otherwise: 'may fail' });
}

/** Changes what an ordinary upgrade or sync cannot. The rest is left to that, which then succeeds. */
export function changeWithoutStop(
  builder: PlanBuilder,
  state: ClusterState,
  original: Workload,
  draft: Draft,
  { request, manifests }: { request: MigrateRequest; manifests?: KubeObject[] },
): void {
  const { replacement } = draft;
  const services = servicesToReplace(state, manifests ?? [], original, replacement);
  const isRecreated = isStatefulSet(original) && immutableChanges(original, replacement).length > 0;
  builder.findings.push(...draft.findings.filter(({ severity }) => isRecreated || severity !== 'info'));
  if (isRecreated || services.length > 0) {
    const changed = [original, ...services.map(({ live }) => live)];
    pauseSources(builder, state, changed, { resumeAt: 'finish', sourcePaused: request.sourcePaused });
  }
  const dropped = manifests ? droppedByChart(state, draft, manifests) : [];
  for (const claim of dropped) protectClaim(builder, state, claim);
  if (dropped.length > 0)
    builder.notes.push(
      `${dropped.map(kindName).join(', ')} will outlive the upgrade, with the policy Retain.`,
    );
  if (isRecreated && manifests && rollsOut(original, replacement as StatefulSet))
    return recreateAndRoll(builder, state, original, draft, { request, manifests });
  replaceServices(builder, state, original, services.map(forSamePods));
  if (isRecreated) recreateAroundPods(builder, state, original, draft, { request });
  else if (services.length > 0) adviseNewServices(builder, state, services);
  const object = kindName(original);
  if (isRecreated || services.length + dropped.length > 0) builder.notes.push('No pod has been restarted.');
  else if (manifests)
    builder.notes.push(
      `The manifests change no claim and no immutable field of ${object}, so an ordinary apply or upgrade works.`,
    );
  else builder.notes.push(`${object} is like that already.`);
  if (isRecreated && manifests && !haveSamePods(original, replacement as StatefulSet))
    builder.notes.push(`The next upgrade, sync or apply gives ${object} its new pod template.`);
}
