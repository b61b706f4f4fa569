import { diskOf, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { refOf, sameRef } from '../../kube/objects/kinds.ts';
import { workloadKey, type Disk } from '../../kube/objects/release.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Claim, KubeObject, Volume, Workload } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { autoscalersOf } from '../../planning/autoscalers.ts';
import { quotaShortfall } from '../../planning/checks/quota.ts';
import type { PlanInputs } from '../../planning/planner.ts';
import type { Source } from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { NO_DEPENDENCIES, servicesAfter, type Dependencies } from './dependencies.ts';
import type { Draft } from './draft.ts';
import { draftFromDeployment } from './from-deployment.ts';
import { servicesFollow } from './from-statefulset/checks.ts';
import { draftFromStatefulSet } from './from-statefulset/draft.ts';
import { isRecordOfOurs, markedForSource, withMarksOf, isOwnerMark } from './marks.ts';
import { newVersion } from './new-version.ts';
import type { MigrateRequest } from './request.ts';
import { sharesUpgrade } from './rest-of-release.ts';
import { sharersOf } from './shared-claims.ts';
import { successorFor } from './successors.ts';

interface ClaimTransfer {
  claim: Claim;
  volume: Volume;
  template?: string;
  /** The claim to create; absent for one that is kept or already has the right name. */
  successor?: Claim;
  /** The manifests have the successor. */
  isAdopted?: boolean;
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

function transfersOf(
  state: ClusterState,
  original: Workload,
  { claims, replacement }: Draft,
  manifests?: KubeObject[],
): ClaimTransfer[] {
  return claims.flatMap((mapping) => {
    const { claim, newName, template } = mapping;
    const volume = volumeOf(state, claim);
    if (!volume) return [];
    const { successor, isAdopted }: Partial<ClaimTransfer> =
      newName === claim.metadata.name
        ? {}
        : successorFor(state, mapping, volume, { original, replacement, manifests });
    const onlyPodsOf =
      !successor && (isShared(claim) || sharersOf(state, claim, original).length > 0)
        ? [original, replacement].map((workload) => workloadKey(refOf(workload)))
        : undefined;
    const disk = { ...diskOf(state, volume, [claim.metadata.name, newName]), onlyPodsOf };
    return { claim, volume, template, successor, isAdopted, disk };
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
  const transfers = transfersOf(state, original, draft, manifests);
  const successors = transfers.flatMap(({ successor }) => successor ?? []);
  // The checks of a conversion cover the Services of a Deployment that becomes a StatefulSet.
  const ofServices =
    isStatefulSet(original) || !isStatefulSet(draft.replacement)
      ? servicesFollow(servicesAfter(state, manifests ?? [], draft.replacement), original, draft.replacement)
      : [];
  return {
    ...draft,
    replacement: inPlace
      ? withMarksOf(marked, original, (key) => isOwnerMark(key) || isRecordOfOurs(key))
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
