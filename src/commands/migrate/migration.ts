import { quotaShortfall } from '../../planning/checks/quota.ts';
import { planConversion } from '../../planning/conversion/plan.ts';
import { scales } from '../../kube/objects/autoscalers.ts';
import { all, diskOf, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { refOf, sameRef } from '../../kube/objects/kinds.ts';
import { filterMarks } from '../../kube/objects/metadata.ts';
import { workloadKey, type Disk } from '../../kube/objects/release.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Claim, Deployment, KubeObject, Volume, Workload } from '../../kube/objects/types.ts';
import { isShared, templateClaims } from '../../kube/objects/volumes.ts';
import { INSTANCE, isGitOpsMark, type Source } from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { autoscalersOf } from '../../planning/autoscalers.ts';
import type { PlanInputs } from '../../planning/planner.ts';
import { successorOf } from '../../planning/transfer.ts';
import { applicationChanges } from './changes.ts';
import { describeDependencies, NO_DEPENDENCIES, servicesAfter, type Dependencies } from './dependencies.ts';
import { checkDependencies } from './dependency-checks.ts';
import type { Draft } from './draft.ts';
import { placed, planFromManifests, statefulSetIn } from './from-manifests.ts';
import { servicesFollow } from './from-statefulset/checks.ts';
import { draftFromStatefulSet } from './from-statefulset/draft.ts';
import { isRecordOfOurs, markedForSource, withMarksOf } from './marks.ts';
import type { MigrateRequest } from './request.ts';
import { sharersOf } from './shared-claims.ts';
import { variablesFilled } from './variables.ts';
import { sharesUpgrade } from './rest-of-release.ts';

interface ClaimTransfer {
  claim: Claim;
  volume: Volume;
  template?: string;
  /** The claim to create; absent for one that is kept or already has the right name. */
  successor?: Claim;
  disk: Disk;
}

export interface Migration extends Draft {
  original: Workload;
  /** Whether the replacement has the original's kind and name. */
  inPlace: boolean;
  request: MigrateRequest;
  transfers: ClaimTransfer[];
  /** The ConfigMaps, Secrets, ServiceAccounts and Services in `--to` that the new pod depends on. */
  dependencies: Dependencies;
  /** The charts and repositories that would recreate the original. If there are any, it is parked, not deleted. */
  sources: Source[];
  /** Whether another workload of its source is migrated for the same upgrade. */
  sharesUpgrade: boolean;
  autoscalers: KubeObject[];
  /** Why the old and the new claims cannot exist at once, if they cannot. */
  shortfall?: string;
}

function draftFromDeployment(
  state: ClusterState,
  deployment: Deployment,
  request: MigrateRequest,
  manifests?: KubeObject[],
): Draft {
  const input = {
    deployment,
    existingClaims: all(state, 'PersistentVolumeClaim'),
    services: manifests
      ? servicesAfter(state, manifests, statefulSetIn(manifests, deployment, request))
      : all(state, 'Service'),
    autoscalers: autoscalersOf(state, deployment),
  };
  const { statefulSet, ...conversion } = manifests
    ? planFromManifests(input, manifests, request)
    : planConversion(input, request);
  // Keep the live replica count if it is 0, or if the chart has an autoscaler. Such a chart omits the count, and the
  // application should come back with as many replicas as it had.
  const isAutoscaled = manifests?.some((object) => scales(object, refOf(statefulSet)));
  const { replicas } = (deployment.spec.replicas === 0 || isAutoscaled ? deployment : statefulSet).spec;
  return {
    ...conversion,
    replacement: { ...statefulSet, spec: { ...statefulSet.spec, replicas } },
    leftBehind: [],
  };
}

export function draftOf(
  state: ClusterState,
  original: Workload,
  request: MigrateRequest,
  { manifests }: PlanInputs,
): Draft {
  return isStatefulSet(original)
    ? draftFromStatefulSet(state, original, request, manifests)
    : draftFromDeployment(state, original, request, manifests);
}

/** The dependencies of the workload in `--to`, and findings on what the new version changes for the application. */
function newVersion(
  state: ClusterState,
  original: Workload,
  draft: Draft,
  manifests: KubeObject[],
): Pick<Migration, 'dependencies' | 'findings'> {
  const dependencies = describeDependencies(state, manifests, original, draft.replacement);
  const findings = [
    ...variablesFilled(original, draft, dependencies),
    ...applicationChanges(original, draft),
    ...checkDependencies(state, manifests, draft.replacement, dependencies),
  ];
  const missing = dependencies.missing.map((object) =>
    markedForSource(placed(object, state.namespace), original, state, false),
  );
  return { findings, dependencies: { ...dependencies, missing } };
}

/**
 * Labels a claim that comes from a StatefulSet as its new owner would:
 * - a claim of a template gets the new StatefulSet's selector labels in place of the old ones
 * - a claim that is mounted by name gets the source's labels and annotations, so that the chart adopts it
 */
function markedAsNew(
  state: ClusterState,
  successor: Claim,
  original: Workload,
  replacement: Workload,
): Claim {
  if (!isStatefulSet(original)) return successor;
  if (!usesClaimByTemplate(replacement, successor)) return markedForSource(successor, original, state, true);
  const own = filterMarks(successor.metadata, (key) => !(key in (original.spec.selector.matchLabels ?? {})));
  const labels = { ...own.labels, ...replacement.spec.selector.matchLabels };
  return { ...successor, metadata: { ...successor.metadata, labels } };
}

function usesClaimByTemplate(workload: Workload, claim: Claim): boolean {
  return isStatefulSet(workload) && templateClaims(workload, [claim]).length > 0;
}

function transfersOf(
  state: ClusterState,
  original: Workload,
  { claims, replacement }: Draft,
): ClaimTransfer[] {
  return claims.flatMap(({ claim, newName, template }) => {
    const volume = volumeOf(state, claim);
    if (!volume) return [];
    const successor =
      newName === claim.metadata.name
        ? undefined
        : markedAsNew(state, successorOf(state, claim, volume, newName), original, replacement);
    const onlyPodsOf =
      !successor && (isShared(claim) || sharersOf(state, claim, original).length > 0)
        ? [original, replacement].map((workload) => workloadKey(refOf(workload)))
        : undefined;
    const disk = { ...diskOf(state, volume, [claim.metadata.name, newName]), onlyPodsOf };
    return { claim, volume, template, successor, disk };
  });
}

export function describeMigration(
  state: ClusterState,
  original: Workload,
  draft: Draft,
  request: MigrateRequest,
  inputs: PlanInputs,
): Migration {
  const { manifests, plannedClaims = [] } = inputs;
  const { dependencies, findings } = manifests
    ? newVersion(state, original, draft, manifests)
    : { dependencies: NO_DEPENDENCIES, findings: [] };
  const inPlace = sameRef(refOf(original), refOf(draft.replacement));
  const marked = markedForSource(draft.replacement, original, state, !manifests);
  const transfers = transfersOf(state, original, draft);
  const successors = transfers.flatMap(({ successor }) => successor ?? []);
  const ofServices = isStatefulSet(original)
    ? servicesFollow(servicesAfter(state, manifests ?? [], draft.replacement), original, draft.replacement)
    : [];
  return {
    ...draft,
    replacement: inPlace
      ? withMarksOf(marked, original, (key) => isGitOpsMark(key) || key === INSTANCE || isRecordOfOurs(key))
      : marked,
    service: draft.service && markedForSource(draft.service, original, state, !manifests),
    findings: [...draft.findings, ...findings, ...ofServices],
    original,
    inPlace,
    request,
    transfers,
    dependencies,
    sources: allSourcesOf(state, original),
    sharesUpgrade: sharesUpgrade(state, original, inputs),
    autoscalers: autoscalersOf(state, original),
    shortfall: successors.length > 0 ? quotaShortfall(state, [...plannedClaims, ...successors]) : undefined,
  };
}
