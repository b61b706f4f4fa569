import { error, info, warning, type Finding } from '../model/findings.ts';
import { ref, spell } from '../model/kinds.ts';
import { quantity } from '../model/quantity.ts';
import { shell } from '../model/shell.ts';
import { all, named, type Snapshot } from '../model/snapshot.ts';
import { capacityOf, isShared, requestOf, templateClaims } from '../model/volumes.ts';
import type { Relocation } from '../plans/relocation.ts';
import type { RequestFor } from '../model/request.ts';
import { nameTaken, notFound } from './existence.ts';
import { podsFitQuota, quotaShortfall, withinLimitRange } from './quota.ts';
import { volumeInSource } from './sources.ts';
import { claimDeletable } from './claim-deletion.ts';

type Request = RequestFor<'move'>;

export function classExists(snapshot: Snapshot, { className }: Request): Finding[] {
  return notFound(snapshot, ref('StorageClass', className));
}

function copyCanRun({ claim, volume, placement }: Relocation, { className }: Request): Finding[] {
  if (claim.spec.volumeMode === 'Block') {
    const fix = 'Copy it with the tools of the application that uses it.';
    return [error('block-mode', spell(claim), 'It is a raw block device, and move copies files.', fix)];
  }
  if (placement.obstacle === 'no node') {
    const message = `The copy needs a node that can mount both it and a volume of class ${className}, and there is none.`;
    const fix =
      'Choose a class that its zone has. To change zones, move it to a class that all zones reach first.';
    return [error('no-common-node', spell(volume), message, fix)];
  }
  if (placement.obstacle === 'node unknown') {
    const message =
      'It is a folder on whichever node runs the pod, and no pod shows which node has the data.';
    return [error('host-path-unknown', spell(volume), message, 'Start the application first.')];
  }
  if (!placement.coldBecause) return [];
  const message = `${placement.coldBecause}, so all of it is copied in the downtime.`;
  return [warning('no-first-pass', spell(claim), message)];
}

function newVolumeSuits(
  snapshot: Snapshot,
  { claim, volume, successor, pods }: Relocation,
  request: Request,
): Finding[] {
  const findings: Finding[] = [];
  const [before, after] = [capacityOf(volume), requestOf(successor)];
  if (quantity(after) < quantity(before)) {
    const message = `It goes from ${before} to ${after}. If the data does not fit, it stays where it is.`;
    findings.push(info('smaller', spell(claim), message));
  }
  const isSame = volume.spec.storageClassName === request.className && !request.accessMode;
  if (
    isSame &&
    quantity(after) > quantity(before) &&
    named(snapshot, 'StorageClass', request.className)?.allowVolumeExpansion
  ) {
    const fix = shell`kubectl storage resize ${spell(claim)} --size ${after} -n ${snapshot.namespace}`;
    findings.push(info('could-resize', spell(claim), 'Its class can grow it without a copy.', fix));
  }
  const modes = successor.spec.accessModes ?? [];
  if (modes.every((mode) => mode === 'ReadOnlyMany')) {
    const fix = 'Pass --access-mode with a mode that can write.';
    findings.push(error('access-mode', spell(claim), 'A ReadOnlyMany volume cannot be copied to.', fix));
  }
  const nodes = new Set(pods.map(({ spec }) => spec.nodeName));
  const sharers = modes.includes('ReadWriteOncePod') ? pods.length : isShared(successor) ? 0 : nodes.size;
  if (sharers > 1) {
    const message = `${pods.length} pods share it, and ${modes.join(', ')} would not let all of them start again.`;
    findings.push(
      error(
        'access-mode',
        spell(claim),
        message,
        'Scale down to one pod first, or keep a mode that is shared.',
      ),
    );
  }
  return findings;
}

/** The temporary claims exist beside the old ones at first, and beside their successors at the end. */
function roomForCopies(snapshot: Snapshot, moves: Relocation[]): Finding[] {
  const temporary = moves.map((move) => move.temporary);
  const shortfall =
    quotaShortfall(snapshot, temporary) ??
    quotaShortfall(
      snapshot,
      [...temporary, ...moves.map((move) => move.successor)],
      moves.map((move) => move.claim),
    );
  const fix = ['Raise it for the length of the move:', shell`kubectl edit quota -n ${snapshot.namespace}`];
  return [
    ...(shortfall
      ? [error('quota', '', `There is no room for the temporary claim of the copy: ${shortfall}.`, fix)]
      : []),
    ...podsFitQuota(
      snapshot,
      moves.map(({ copyPods }) => copyPods.final.spec),
      [],
    ).map((finding) => ({
      ...finding,
      message: 'It has no room for the copy pods beside the application.',
    })),
  ];
}

function templateStays(snapshot: Snapshot, { claim }: Relocation, { target, className }: Request): Finding[] {
  return all(snapshot, 'StatefulSet')
    .filter((statefulSet) => target.kind !== 'StatefulSet' && templateClaims(statefulSet, [claim]).length > 0)
    .map((statefulSet) =>
      warning(
        'template-unchanged',
        spell(statefulSet),
        'Its claim template and its other claims stay as they are.',
        [
          'To move them all:',
          shell`kubectl storage move ${spell(statefulSet)} --class ${className} -n ${snapshot.namespace}`,
        ],
      ),
    );
}

export function checkMove(snapshot: Snapshot, moves: Relocation[], request: Request): Finding[] {
  const leftover = 'If an earlier move left it and nothing uses it, delete it.';
  return [
    ...moves.flatMap((move) => [
      ...copyCanRun(move, request),
      ...newVolumeSuits(snapshot, move, request),
      ...nameTaken(snapshot, move.temporary, leftover),
      ...nameTaken(snapshot, move.copyPods.final, leftover),
      ...withinLimitRange(snapshot, move.successor),
      ...claimDeletable(snapshot, move.claim, true),
      ...volumeInSource(snapshot, move.volume, false),
      ...templateStays(snapshot, move, request),
    ]),
    ...roomForCopies(snapshot, moves),
  ];
}
