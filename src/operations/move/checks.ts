import { claimDeletable } from '../../checks/claim-deletion.ts';
import { nameTaken } from '../../checks/existence.ts';
import { podsFitQuota, quotaShortfall, withinLimitRange } from '../../checks/quota.ts';
import { volumeInSource } from '../../checks/sources.ts';
import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import { capacityOf, isShared, requestOf, templateClaims } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import type { ClaimMove } from './claim-move.ts';
import type { MoveRequest } from './request.ts';

function copyCanRun({ claim, volume, placement }: ClaimMove, { className }: MoveRequest): Finding[] {
  if (claim.spec.volumeMode === 'Block') {
    const fix = 'Copy it with the tools of the application that uses it.';
    return [error('block-mode', kindName(claim), 'It is a raw block device, and move copies files.', fix)];
  }
  if (placement.obstacle === 'no node') {
    const message = `The copy needs a node that can mount both it and a volume of class ${className}, and there is none.`;
    const fix =
      "Choose a class that is available in the volume's zone. To change zones, first move it to a class that all zones can mount.";
    return [error('no-common-node', kindName(volume), message, fix)];
  }
  if (placement.obstacle === 'node unknown') {
    const message =
      'It is a folder on whichever node runs the pod, and no pod shows which node has the data.';
    return [error('host-path-unknown', kindName(volume), message, 'Start the application first.')];
  }
  if (!placement.coldBecause) return [];
  const message = `${placement.coldBecause}, so all of it is copied in the downtime.`;
  return [warning('no-first-pass', kindName(claim), message)];
}

function newVolumeSuits(
  state: ClusterState,
  { claim, volume, successor, pods }: ClaimMove,
  request: MoveRequest,
): Finding[] {
  const findings: Finding[] = [];
  const [before, after] = [capacityOf(volume), requestOf(successor)];
  if (quantity(after) < quantity(before)) {
    const message = `It goes from ${before} to ${after}. If the data does not fit, it stays where it is.`;
    findings.push(info('smaller', kindName(claim), message));
  }
  const isSame = volume.spec.storageClassName === request.className && !request.accessMode;
  if (
    isSame &&
    quantity(after) > quantity(before) &&
    named(state, 'StorageClass', request.className)?.allowVolumeExpansion
  ) {
    const fix = shell`kubectl storage resize ${kindName(claim)} --size ${after} -n ${state.namespace}`;
    findings.push(info('could-resize', kindName(claim), 'Its class can grow it without a copy.', fix));
  }
  const modes = successor.spec.accessModes ?? [];
  if (modes.every((mode) => mode === 'ReadOnlyMany')) {
    const fix = 'Pass --access-mode with a mode that can write.';
    findings.push(error('access-mode', kindName(claim), 'A ReadOnlyMany volume cannot be copied to.', fix));
  }
  const nodes = new Set(pods.map(({ spec }) => spec.nodeName));
  const sharers = modes.includes('ReadWriteOncePod') ? pods.length : isShared(successor) ? 0 : nodes.size;
  if (sharers > 1) {
    const message = `${pods.length} pods share it, and ${modes.join(', ')} would not let all of them start again.`;
    const fix = 'Scale down to one pod first, or keep a mode that is shared.';
    findings.push(error('access-mode', kindName(claim), message, fix));
  }
  return findings;
}

/** The temporary claims exist beside the old ones at first, and beside their successors at the end. */
function roomForCopies(state: ClusterState, moves: ClaimMove[]): Finding[] {
  const temporary = moves.map((move) => move.temporary);
  const shortfall =
    quotaShortfall(state, temporary) ??
    quotaShortfall(
      state,
      [...temporary, ...moves.map((move) => move.successor)],
      moves.map((move) => move.claim),
    );
  const fix = ['Raise it for the length of the move:', shell`kubectl edit quota -n ${state.namespace}`];
  return [
    ...(shortfall
      ? [error('quota', '', `There is no room for the temporary claim of the copy: ${shortfall}.`, fix)]
      : []),
    ...podsFitQuota(
      state,
      moves.map(({ copyPods }) => copyPods.final.spec),
      [],
    ).map((finding) => ({
      ...finding,
      message: 'It has no room for the copy pods beside the application.',
    })),
  ];
}

function templateStays(
  state: ClusterState,
  { claim }: ClaimMove,
  { target, className }: MoveRequest,
): Finding[] {
  return all(state, 'StatefulSet')
    .filter((statefulSet) => target.kind !== 'StatefulSet' && templateClaims(statefulSet, [claim]).length > 0)
    .map((statefulSet) =>
      warning(
        'template-unchanged',
        kindName(statefulSet),
        'Its claim template and its other claims stay as they are.',
        [
          'To move them all:',
          shell`kubectl storage move ${kindName(statefulSet)} --class ${className} -n ${state.namespace}`,
        ],
      ),
    );
}

export function checkMove(state: ClusterState, moves: ClaimMove[], request: MoveRequest): Finding[] {
  const leftover = 'If an earlier move left it and nothing uses it, delete it.';
  return [
    ...moves.flatMap((move) => [
      ...copyCanRun(move, request),
      ...newVolumeSuits(state, move, request),
      ...nameTaken(state, move.temporary, leftover),
      ...nameTaken(state, move.copyPods.final, leftover),
      ...withinLimitRange(state, move.successor),
      ...claimDeletable(state, move.claim, true),
      ...volumeInSource(state, move.volume, false),
      ...templateStays(state, move, request),
    ]),
    ...roomForCopies(state, moves),
  ];
}
