import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, ref } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, Custom } from '../../kube/objects/types.ts';
import { classOfClaim, provisions, requestOf } from '../../kube/objects/volumes.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { textAt, valueAt } from '../../lib/json.ts';
import { shell } from '../../lib/shell.ts';
import { isBeingDeleted } from '../../planning/checks/being-deleted.ts';
import { claimDeletable } from '../../planning/checks/claim-deletion.ts';
import { nameTaken, notFound } from '../../planning/checks/existence.ts';
import { provisionable } from '../../planning/checks/provisioning.ts';
import { quotaShortfall, withinLimitRange } from '../../planning/checks/quota.ts';
import { displacedInSource } from '../../planning/checks/sources.ts';
import { otherUsers } from '../../planning/checks/users.ts';
import { sourceMayDiffer, type ReplacedClaim } from '../../planning/replace-claim.ts';
import { driverOf } from '../../planning/topology.ts';
import { claimOfSnapshot } from '../../storage/snapshot-source.ts';
import { checkPointInTime, inPlace } from './point-in-time.ts';
import type { RestoreRequest } from './request.ts';
import { type Restoration, sourceClaimOf } from './restoration.ts';

export function snapshotIsUsable(state: ClusterState, name: string): Finding[] {
  const target = ref('VolumeSnapshot', name, state.namespace);
  const snapshot = named(state, 'VolumeSnapshot', name);
  if (state.unreadable.includes('VolumeSnapshot'))
    return [
      error(
        'permission',
        kindName(target),
        'You may not list volumesnapshots.',
        'Ask a cluster administrator for that permission.',
      ),
    ];
  if (!snapshot) return notFound(state, target);
  if (isBeingDeleted(snapshot))
    return [error('being-deleted', kindName(target), 'It is being deleted.', 'Choose another snapshot.')];
  if (valueAt(snapshot.status, ['readyToUse']) === true) return [];
  const failure = textAt(snapshot.status, ['error', 'message']);
  const describe = shell`kubectl describe ${kubectlArgs(target)}`;
  if (failure)
    return [error('snapshot-not-ready', kindName(target), `It is not ready: ${failure}`, describe)];
  const message = 'It is not ready yet. The restore waits for it, before it stops anything.';
  return [warning('snapshot-not-ready', kindName(target), message, describe)];
}

function classCanRestore(
  state: ClusterState,
  { snapshot, storageClass, driver, temporary }: Restoration,
): Finding[] {
  const className = temporary.spec.storageClassName;
  const fix = ['Pass --class with a class of its driver:', shell`kubectl get storageclass`];
  if (!className)
    return [error('no-class', kindName(snapshot), 'The StorageClass to restore it in is unknown.', fix)];
  if (!storageClass) return notFound(state, ref('StorageClass', className));
  if (provisions(storageClass) && (driver ?? driverOf(storageClass)) === driverOf(storageClass)) return [];
  const message = `Its provisioner is ${storageClass.provisioner}, which cannot restore a snapshot${driver ? ` of ${driver}` : ''}.`;
  return [error('no-class', kindName(storageClass), message, fix)];
}

function sizeIsEnough({ snapshot, leastSize, temporary }: Restoration): Finding[] {
  const size = requestOf(temporary);
  if (quantity(size) === 0)
    return [error('does-not-fit', kindName(snapshot), 'It does not say how large it is.', 'Pass --size.')];
  const message = `It needs ${leastSize}, which is more than ${size}.`;
  const fix = 'Leave out --size, or pass a larger size.';
  return quantity(size) < quantity(leastSize)
    ? [error('does-not-fit', kindName(snapshot), message, fix)]
    : [];
}

function takenOfOtherClaim(state: ClusterState, snapshot: Custom, claim: Claim): Finding[] {
  const source = claimOfSnapshot(snapshot);
  if (!source || inPlace(state, snapshot).claim === claim.metadata.name) return [];
  const message = `It was taken of pvc/${source}, not of ${kindName(claim)}.`;
  return [warning('other-claim', kindName(snapshot), message)];
}

function replacementSuits(
  state: ClusterState,
  { snapshot, temporary, successor }: Restoration,
  { claim, oldVolume }: ReplacedClaim,
): Finding[] {
  const mode = temporary.spec.volumeMode ?? 'Filesystem';
  const wanted = claim.spec.volumeMode ?? 'Filesystem';
  const unfit = error(
    'volume-unfit',
    kindName(snapshot),
    `It is of a ${mode} volume, and ${kindName(claim)} is ${wanted}.`,
    'Restore it into a claim of another name.',
  );
  const time = textAt(snapshot.status, ['creationTime']);
  const message = `It goes back to ${time ?? 'the snapshot'}. What it holds now stays on ${kindName(oldVolume)}, which is retained.`;
  return [
    ...(mode === wanted ? [] : [unfit]),
    ...claimDeletable(state, claim, true),
    ...displacedInSource(state, oldVolume),
    warning('volume-displaced', kindName(claim), message),
    ...takenOfOtherClaim(state, snapshot, claim),
    ...(classOfClaim(successor) === classOfClaim(claim)
      ? []
      : sourceMayDiffer(state, claim, oldVolume).map((found) => ({
          ...found,
          fix: [`In that source, set storageClassName: ${classOfClaim(successor)}.`],
        }))),
  ];
}

function checkOne(state: ClusterState, restoration: Restoration, request: RestoreRequest): Finding[] {
  const { claim, volume, temporary, successor, workloads, hasNoNode } = restoration;
  const message =
    request.node && !named(state, 'Node', request.node)
      ? `The cluster has no node ${request.node}.`
      : `${request.node ? `Node ${request.node} cannot` : 'No node can'} both mount a volume of class ${temporary.spec.storageClassName} and run what uses the claim.`;
  return [
    ...classCanRestore(state, restoration),
    ...sizeIsEnough(restoration),
    ...(hasNoNode
      ? [error('no-common-node', kindName(successor), message, 'Choose another --class or --node.')]
      : []),
    ...nameTaken(state, temporary, 'If an earlier restore left it and nothing uses it, delete it.'),
    ...withinLimitRange(state, temporary),
    ...provisionable(state, {
      temporary,
      storageClass: restoration.storageClass,
      namesakes: [sourceClaimOf(restoration.snapshot) ?? [], successor.metadata.name].flat(),
    }),
    ...(claim && volume
      ? replacementSuits(state, restoration, { claim, oldVolume: volume })
      : otherUsers(state, successor, workloads)),
  ];
}

/**
 * Checks that the quota has room at the start (old and temporary claims) and at the end (temporary and final claims).
 */
function roomForClaims(state: ClusterState, restorations: Restoration[]): Finding[] {
  const temporary = restorations.map((one) => one.temporary);
  const shortfall =
    quotaShortfall(state, temporary) ??
    quotaShortfall(
      state,
      [...temporary, ...restorations.map(({ successor }) => successor)],
      restorations.flatMap(({ claim }) => claim ?? []),
    );
  const message = `There is no room for the temporary claim: ${shortfall}.`;
  return shortfall ? [error('quota', '', message, 'Raise the quota for now.')] : [];
}

export function checkRestore(
  state: ClusterState,
  restorations: Restoration[],
  request: RestoreRequest,
): Finding[] {
  return [
    ...checkPointInTime(state, restorations, request),
    ...restorations.flatMap((restoration) => checkOne(state, restoration, request)),
    ...roomForClaims(state, restorations),
  ];
}
