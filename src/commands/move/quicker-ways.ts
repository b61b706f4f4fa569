import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { type Finding, info } from '../../lib/findings.ts';
import type { Invocation } from '../../lib/shell.ts';
import { type Moving, isPlaced } from '../../planning/placement/replicas.ts';
import { isSnapshotQuicker } from '../../planning/snapshot-method.ts';
import { waysWithoutCopy } from '../modify/ways.ts';
import type { BaseMove } from './claim-move.ts';
import { type MoveRequest, moveCommand } from './request.ts';
import { claimsOfRequest } from './scope.ts';
import { snapshotClassAskedFor } from './snapshot-move.ts';

/** The same request by `--method snapshot`, if that is open for every claim. */
export function bySnapshot(
  state: ClusterState,
  moving: Moving[],
  request: MoveRequest,
): Invocation | undefined {
  const { size } = request;
  const snapshotClass = snapshotClassAskedFor(request);
  const isOpen = moving.every(({ volume, className }) =>
    isSnapshotQuicker(state, volume, { className, size, snapshotClass }),
  );
  if (!isOpen || moving.length === 0 || request.method) return undefined;
  const ofCopy = {
    cold: undefined,
    verifyFull: undefined,
    asOwner: undefined,
    discardMetadata: undefined,
    relabel: undefined,
    network: undefined,
  };
  return moveCommand({ ...request, ...ofCopy, method: 'snapshot' });
}

/** What `modify` could do instead, if the class is all that changes. */
function byModify(state: ClusterState, moving: Moving[], request: MoveRequest): Finding[] {
  const { className, size, accessMode, target, targets } = request;
  if (!className || (size ?? accessMode) || request.recopy || isPlaced(request)) return [];
  const isOpen = ({ claim }: Moving): boolean => waysWithoutCopy(state, claim, className).length > 0;
  // The command for a workload takes all its claims, and its templates.
  const isWhole = !targets && moving.filter(isOpen).length === claimsOfRequest(state, request).length;
  const ways = moving.flatMap(({ claim }) =>
    waysWithoutCopy(state, claim, className, isWhole ? target : undefined),
  );
  return isWhole ? ways.slice(0, 1).map((found) => ({ ...found, object: kindName(target) })) : ways;
}

/** Names the ways to the same end that should have a shorter downtime, the quickest first. */
export function quickerWays(state: ClusterState, moves: BaseMove[], request: MoveRequest): Finding[] {
  // A claim that no pod has has no downtime to shorten, and a raw block volume gets this advice with its refusal.
  const isOfUse =
    moves.some(({ pods }) => pods.length > 0) &&
    moves.every(({ claim }) => claim.spec.volumeMode !== 'Block');
  const snapshot = isOfUse ? bySnapshot(state, moves, request) : undefined;
  const message =
    'The downtime of a copy grows with the size of the files that change, which for a database is most of them.';
  const fix = snapshot && ['To wait only for an incremental snapshot and its restore:', snapshot];
  return [...byModify(state, moves, request), ...(fix ? [info('quicker-way', '', message, fix)] : [])];
}
