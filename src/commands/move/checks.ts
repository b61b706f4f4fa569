import { all, named, usedBytesOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef } from '../../kube/objects/kinds.ts';
import { formatBytes, quantity } from '../../kube/objects/quantity.ts';
import { NEARLY_FULL_PERCENT } from '../../kube/objects/volume-stats.ts';
import { capacityOf, isShared, requestOf, templateClaims } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { shell, type Invocation } from '../../lib/shell.ts';
import { claimDeletable } from '../../planning/checks/claim-deletion.ts';
import { nameTaken } from '../../planning/checks/existence.ts';
import { annotationsLeftOut, provisionable } from '../../planning/checks/provisioning.ts';
import { podsFitQuota, quotaShortfall, withinLimitRange } from '../../planning/checks/quota.ts';
import { volumeInSource } from '../../planning/checks/sources.ts';
import { metadataSurvives } from '../../planning/copy-pods/metadata.ts';
import { isPlaced } from '../../planning/placement/replicas.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import { SENDER_PORT } from '../../steps/copying/protocol.ts';
import type { CopyMove } from './claim-move.ts';
import { ownerStillFits, fsGroupStartsToApply, nodesAttachNewDisk } from './platform-checks.ts';
import { bySnapshot, quickerWays } from './quicker-ways.ts';
import { moveCommand, type MoveRequest } from './request.ts';
import { checkSnapshotMove } from './snapshot-checks.ts';
import { type ClaimMove, podsOfFinalPass, isBySnapshot } from './snapshot-move.ts';

function copyCanRun(
  { claim, coldBecause, placement, passes, identity }: CopyMove,
  snapshot: Invocation | undefined,
): Finding[] {
  const object = kindName(claim);
  if (claim.spec.volumeMode === 'Block') {
    const fix = snapshot
      ? ['To move it by snapshot:', snapshot]
      : 'Within one driver that has snapshots, pass --method snapshot. Otherwise copy it with the tools of the application that uses it.';
    return [error('block-mode', object, 'It is a raw block device, and move copies files.', fix)];
  }
  const findings: Finding[] = [];
  if (coldBecause) {
    const fix = identity.relabels
      ? 'For a shorter downtime, first give the pod a fixed seLinuxOptions.level.'
      : '';
    findings.push(
      warning('no-first-pass', object, `${coldBecause}, so all of it is copied in the downtime.`, fix),
    );
  }
  if (placement.sender) {
    const message = `Two pods of ${passes.final.pod.spec.containers[0]?.image} copy it over the pod network, encrypted, on TCP port ${SENDER_PORT}.`;
    findings.push(info('network-copy', object, message));
  }
  return findings;
}

function ownerIsKnown({ claim, identity: { container } }: CopyMove): Finding[] {
  if (!container.runAsNonRoot) return [];
  if (!container.runAsUser) {
    const message =
      container.runAsUser === 0 ? 'Its pod runs as root.' : 'Nothing shows which user its pod runs as.';
    const fix = 'Leave out --copy-as-owner, or set runAsUser in the pod template first.';
    return [error('owner-unknown', kindName(claim), message, fix)];
  }
  const message = `Every file of the copy will belong to user ${container.runAsUser}. One that this user cannot read fails the move. Only root's own lost+found is left behind unread.`;
  return [warning('owner-changes', '', message)];
}

function dataFits(state: ClusterState, { claim, volume, temporary }: ClaimMove): Finding[] {
  const object = kindName(claim);
  const before = capacityOf(volume);
  const after = requestOf(temporary);
  const used = usedBytesOf(state, claim);
  // A folder on a share or a node can hold more than its volume's size, which nothing enforces.
  if (quantity(after) >= quantity(before) && (used ?? 0) <= quantity(after)) return [];
  const change = `It goes from ${before} to ${after}`;
  if (used === undefined)
    return [
      info(
        'smaller',
        object,
        `${change}. How much it holds is unknown; if that does not fit, it stays where it is.`,
      ),
    ];
  const holds = formatBytes(used);
  const share = Math.ceil((100 * used) / quantity(after));
  if (share < NEARLY_FULL_PERCENT)
    return [info('smaller', object, `${change}, and its ${holds} of data fit.`)];
  const fix = 'Pass a larger --size, or delete data first. A kubelet measures about once a minute.';
  return [
    used > quantity(after)
      ? error('does-not-fit', object, `It holds ${holds}, so the data does not fit in ${after}.`, fix)
      : warning(
          'does-not-fit',
          object,
          `Its ${holds} would fill ${share}% of ${after}, and may not fit.`,
          fix,
        ),
  ];
}

function newVolumeSuits(
  state: ClusterState,
  { claim, volume, className, temporary, successor, pods }: ClaimMove,
  request: MoveRequest,
): Finding[] {
  const findings: Finding[] = [];
  const before = capacityOf(volume);
  const after = requestOf(temporary);
  const isSame =
    !request.recopy &&
    volume.spec.storageClassName === className &&
    !request.accessMode &&
    !isPlaced(request);
  if (
    isSame &&
    quantity(after) > quantity(before) &&
    quantity(requestOf(claim)) <= quantity(before) &&
    named(state, 'StorageClass', className)?.allowVolumeExpansion
  ) {
    const fix = shell`kubectl storage resize ${kindName(claim)} --size ${after} -n ${state.namespace}`;
    findings.push(info('could-resize', kindName(claim), 'Its class can grow it without a copy.', fix));
  }
  const modes = successor.spec.accessModes ?? [];
  if (!request.method && modes.every((mode) => mode === 'ReadOnlyMany')) {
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

/**
 * Checks that the quota has room for the copy pods, and for the claims at two moments: at the start (old and
 * temporary claims) and at the end (temporary and final claims).
 */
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
      moves.slice(0, COPIES_AT_ONCE).flatMap((move) => podsOfFinalPass(move).map(({ spec }) => spec)),
      [],
    ).map((finding) => ({
      ...finding,
      message: 'The quota has no room for the copy pods beside the application.',
    })),
  ];
}

function templateStays(state: ClusterState, { claim }: ClaimMove, request: MoveRequest): Finding[] {
  return all(state, 'StatefulSet')
    .filter(
      (statefulSet) =>
        !sameRef(request.target, refOf(statefulSet)) &&
        !isPlaced(request) &&
        templateClaims(statefulSet, [claim]).length > 0,
    )
    .map((statefulSet) =>
      warning(
        'template-unchanged',
        kindName(statefulSet),
        'Its claim template and its other claims stay as they are.',
        ['To move them all:', moveCommand({ ...request, target: refOf(statefulSet), targets: undefined })],
      ),
    );
}

function classCanProvision(state: ClusterState, move: ClaimMove): Finding[] {
  const storageClass = named(state, 'StorageClass', move.className);
  const claims = isBySnapshot(move) ? [move.restores.trial.claim, move.temporary] : [move.temporary];
  const namesakes = [move.claim.metadata.name];
  return claims.flatMap((temporary) => provisionable(state, { temporary, storageClass, namesakes }));
}

export function checkMove(state: ClusterState, moves: ClaimMove[], request: MoveRequest): Finding[] {
  const leftover = 'If an earlier move left it and nothing uses it, delete it.';
  const snapshot = bySnapshot(state, moves, request);
  return [
    ...moves.flatMap((move) => [
      ...(isBySnapshot(move)
        ? checkSnapshotMove(state, move, request)
        : [
            ...copyCanRun(move, snapshot),
            ...ownerIsKnown(move),
            ...ownerStillFits(state, move),
            ...metadataSurvives(
              move.claim,
              named(state, 'StorageClass', move.className),
              request,
              (discardMetadata) => moveCommand({ ...request, discardMetadata }),
            ),
            ...dataFits(state, move),
          ]),
      ...fsGroupStartsToApply(state, move),
      ...nodesAttachNewDisk(state, move),
      ...classCanProvision(state, move),
      ...annotationsLeftOut(move.claim, 'Its new volume', named(state, 'StorageClass', move.className)),
      ...newVolumeSuits(state, move, request),
      ...[move.temporary, ...podsOfFinalPass(move)].flatMap((object) => nameTaken(state, object, leftover)),
      ...withinLimitRange(state, move.temporary),
      ...claimDeletable(state, move.claim, true),
      ...volumeInSource(state, move.volume),
      ...templateStays(state, move, request),
    ]),
    ...roomForCopies(state, moves),
    ...quickerWays(state, moves, request),
  ];
}
