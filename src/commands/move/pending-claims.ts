import { type ClusterState, all } from '../../kube/objects/cluster-state.ts';
import { targetOf, kindName } from '../../kube/objects/kinds.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { classOfClaim, requestOf } from '../../kube/objects/volumes.ts';
import { type Finding, error } from '../../lib/findings.ts';
import { type Command, shell } from '../../lib/shell.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { claimDeletable } from '../../planning/checks/claim-deletion.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { withManagersOf } from '../../planning/transfer.ts';
import { standingInFor } from '../../storage/manifests/claims.ts';
import { attributesKept } from './claim-move.ts';
import type { MoveRequest } from './request.ts';

/** A Pending claim may be waiting for a volume that has its data. On a new volume, the application would start blank. */
function awaitsNoVolume(state: ClusterState, claim: Claim): Finding[] {
  const { name, namespace = '' } = claim.metadata;
  const own = all(state, 'PersistentVolume').filter(
    ({ spec: { claimRef } }) => claimRef?.name === name && claimRef.namespace === namespace,
  );
  if (own.length === 0) return claim.spec.selector ? claimSettled(state, claim) : [];
  const message = `It is Pending, and ${own.map(kindName).join(', ')} had a claim of this name, so its data may be there.`;
  const rebind = (volume: Volume): Command =>
    shell`kubectl storage rebind ${kindName(volume)} ${name} -n ${namespace}`;
  const fix = [
    'To start blank, give that volume a claim of another name first. To move its data, first give it back:',
    ...(own.length === 1 ? own.map(rebind) : [shell`kubectl storage audit -n ${namespace}`]),
  ];
  return [error('claim-not-bound', kindName(claim), message, fix)];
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
    builder.findings.push(...awaitsNoVolume(state, claim), ...claimDeletable(state, claim, true));
    builder.notes.push(
      `${kindName(claim)} was Pending, and has been created again. Check that it gets a volume now.`,
    );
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
