import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { targetOf } from '../../kube/objects/kinds.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { classOfClaim, requestOf } from '../../kube/objects/volumes.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { claimDeletable } from '../../planning/checks/claim-deletion.ts';
import { withManagersOf } from '../../planning/transfer.ts';
import { standingInFor } from '../../storage/manifests/claims.ts';
import { attributesKept } from './claim-move.ts';
import type { MoveRequest } from './request.ts';

/** A claim that has no volume yet holds nothing, so there is nothing to copy. */
export function holdsNothing({ metadata, spec, status }: Claim): boolean {
  return !spec.volumeName && status?.phase !== 'Bound' && !metadata.deletionTimestamp;
}

function asAsked(claim: Claim, request: MoveRequest): Claim {
  const { apiVersion, kind, metadata, spec } = claim;
  const { className = classOfClaim(claim), size = requestOf(claim), accessMode } = request;
  return standingInFor(claim, {
    apiVersion,
    kind,
    metadata: { name: metadata.name, namespace: metadata.namespace, ...restorableMarks(metadata) },
    spec: {
      accessModes: accessMode ? [accessMode] : spec.accessModes,
      storageClassName: className,
      volumeMode: spec.volumeMode,
      dataSource: spec.dataSource,
      dataSourceRef: spec.dataSourceRef,
      ...attributesKept(claim, className),
      resources: { requests: { storage: size } },
    },
  });
}

/**
 * Creates each claim again as it was asked for, after a StatefulSet has got its new templates. If all replicas are
 * stopped, that is before they start, since one that waits for its claim would hold up the others. A rollback leaves
 * the claim as it is, because it may have data by then.
 */
export function replacePendingClaims(
  builder: PlanBuilder,
  state: ClusterState,
  claims: Claim[],
  request: MoveRequest,
  stage: 'swap' | 'cleanup',
): void {
  for (const claim of claims) {
    builder.findings.push(...claimDeletable(state, claim, true));
    const remark = 'which is Pending and holds nothing';
    builder.add(stage, {
      action: 'delete',
      object: targetOf(claim),
      wait: true,
      onlyIfUnbound: true,
      remark,
    });
    // A StatefulSet may be quicker to create it, from its new template.
    const optional = request.target.kind === 'StatefulSet' || undefined;
    const options = { ...withManagersOf(claim), replaces: true, optional, remark: 'again, as asked for' };
    builder.add(stage, builder.manifest(asAsked(claim, request), options).create);
  }
}
