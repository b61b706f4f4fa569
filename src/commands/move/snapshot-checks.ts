import { maxDowntimeOf } from '../../engine/plan/request.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import { requestOf, capacityOf } from '../../kube/objects/volumes.ts';
import { type Finding, error, warning, info } from '../../lib/findings.ts';
import { textAt } from '../../lib/json.ts';
import { nameTaken } from '../../planning/checks/existence.ts';
import { snapshotClassesFor, canBeSnapshotted } from '../../planning/checks/snapshots.ts';
import { noSpareVolume } from '../../planning/checks/spare-volumes.ts';
import { whyNotRestorable, snapshotsAreWhole, restoresAsClone } from '../../planning/snapshot-method.ts';
import { type MoveRequest, moveCommand } from './request.ts';
import { type SnapshotMove, snapshotClassAskedFor } from './snapshot-move.ts';

function isOpen(
  state: ClusterState,
  { claim, volume, className, snapshotClass }: SnapshotMove,
  request: MoveRequest,
): Finding[] {
  const why = whyNotRestorable(state, volume, { className, size: request.size });
  const copy =
    claim.spec.volumeMode === 'Block'
      ? ['Copy it with the tools of the application that uses it.']
      : [
          'To copy its files instead:',
          moveCommand({ ...request, method: undefined, snapshotClass: undefined }),
        ];
  if (why) return [error('snapshot-method', kindName(claim), why, copy)];
  if (snapshotClass) return [];
  const flag = request.snapshot ? '--snapshot' : '--snapshot-class';
  const found = canBeSnapshotted(state, volume, snapshotClassAskedFor(request) ?? '', flag);
  if (snapshotClassesFor(state, volume, '').fitting.length > 0) return found;
  const remedy = state.unreadable.includes('VolumeSnapshotClass')
    ? 'Ask for that right.'
    : 'Create a VolumeSnapshotClass for its driver.';
  return found.map(({ message }) => error('snapshot-method', kindName(claim), message, [remedy, ...copy]));
}

function whatToExpect({ volume, snapshotClass, temporary }: SnapshotMove, request: MoveRequest): Finding[] {
  const driver = volume.spec.csi?.driver;
  const findings = [
    warning(
      'restored-disk-slow',
      '',
      'A restored disk can be slow at first: some drivers fetch each block from the snapshot when it is first read.',
      'Allow for that, or read the whole disk once before it gets its full load.',
    ),
    info(
      'snapshot-wait',
      '',
      `If the final snapshot and its restore take longer than ${Number.isFinite(maxDowntimeOf(request)) ? request.maxDowntime : '--timeout'}, the application starts again on its old volume. The driver makes the copy, and no checksums are compared.`,
    ),
  ];
  if (snapshotsAreWhole(volume))
    findings.push(
      warning(
        'snapshot-not-quicker',
        '',
        `Each snapshot of ${driver} copies every file, so all of them are copied in the downtime.`,
        'Leave out --method snapshot.',
      ),
    );
  if (restoresAsClone(volume))
    findings.push(
      warning(
        'restored-as-clone',
        '',
        `A volume that ${driver} restores may go on reading from its snapshot. So the final snapshot is kept, and cleanup keeps the old volume.`,
        'To be rid of the old volume, leave out --method snapshot.',
      ),
    );
  if (snapshotClass && textAt(snapshotClass, ['deletionPolicy']) === 'Retain')
    findings.push(
      warning(
        'snapshots-retained',
        kindName(snapshotClass),
        'Its deletionPolicy is Retain, so the data of both snapshots outlives the move, and cleanup keeps the old volume until that is gone.',
        'Pass --snapshot-class with a class whose policy is Delete, or delete the VolumeSnapshotContents and their data afterwards.',
      ),
    );
  if (request.recopy || quantity(requestOf(temporary)) > quantity(capacityOf(volume)))
    findings.push(
      warning(
        'restored-as-it-was',
        '',
        "A restored disk has the old file system. Whether it grows, and whether the disk gets the class's encryption, is up to the driver.",
        'Check the new disk afterwards, or leave out --method snapshot.',
      ),
    );
  return findings;
}

export function checkSnapshotMove(state: ClusterState, move: SnapshotMove, request: MoveRequest): Finding[] {
  const obstacles = isOpen(state, move, request);
  if (obstacles.length > 0) return obstacles;
  return [
    ...whatToExpect(move, request),
    ...noSpareVolume(state, move.restores.trial.claim),
    ...nameTaken(
      state,
      move.restores.trial.claim,
      'If an earlier move left it and nothing uses it, delete it.',
    ),
  ];
}
