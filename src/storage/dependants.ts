// What would break if a volume's disk were deleted: its snapshots, and the clones that still read from it.

import { kindName } from '../kube/objects/kinds.ts';
import { claimsOf } from '../kube/objects/pods.ts';
import type { Claim, Custom, KubeObject, Volume } from '../kube/objects/types.ts';
import { textAt } from '../lib/json.ts';
import type { Retirement } from './retirement.ts';
import type { Sight } from './sight.ts';
import { sourceOfSnapshot } from './snapshot-source.ts';
import { stampsOn, subjectClaimOf } from './stamp.ts';

/**
 * How long a Bound clone is assumed to be still reading from its source. Longhorn binds a clone at once and fills it
 * afterwards, and the only sign that it has finished is a pod running on the clone.
 */
const LONGEST_FILLING_MS = 24 * 3600_000;

function createdAt({ metadata }: KubeObject): number {
  return Date.parse(metadata.creationTimestamp ?? '');
}

/**
 * The names that the volume's claims have had: the one in `claimRef`, and those of the claims that its stamps'
 * operations worked on.
 */
function claimNamesOf(volume: Volume): string[] {
  const subjects = stampsOn(volume).flatMap((stamp) => subjectClaimOf(stamp) ?? []);
  return [...new Set([volume.spec.claimRef?.name ?? '', ...subjects])];
}

/**
 * Whether a snapshot or clone was created in the period when the claim of this name may have been bound to the volume.
 */
function isOfItsTime(
  object: KubeObject,
  claim: string,
  volume: Volume,
  mark: Retirement,
  sight: Sight,
): boolean {
  const namesake = sight.claim(claim, volume.spec.claimRef?.namespace);
  // The period ends when the next claim was created, if that is known. The API server's clock is more reliable than the
  // one that wrote the mark.
  const isNext = namesake && namesake.metadata.uid === mark.successor.claimUid;
  const end = isNext ? createdAt(namesake) : Date.parse(mark.at);
  return createdAt(object) >= createdAt(volume) && createdAt(object) <= end;
}

function handleOf(content: Custom | undefined): string | undefined {
  return textAt(content, ['spec', 'source', 'volumeHandle']);
}

/**
 * Whether a snapshot is probably of this volume, for a snapshot with no VolumeSnapshotContent that names a disk. Uses
 * our source annotation if there is one, and otherwise the snapshot's claim name and creation time.
 */
function seemsToBeOf(snapshot: Custom, volume: Volume, mark: Retirement, sight: Sight): boolean {
  const content = textAt(snapshot, ['status', 'boundVolumeSnapshotContentName']);
  if (handleOf(sight.named('VolumeSnapshotContent', content))) return false;
  const source = sourceOfSnapshot(snapshot);
  if (source?.volume) return source.volume === volume.metadata.name;
  const claim = textAt(snapshot, ['spec', 'source', 'persistentVolumeClaimName']) ?? '';
  const isOfItsClaim = claimNamesOf(volume).includes(source?.claim ?? claim);
  return isOfItsClaim && isOfItsTime(snapshot, claim, volume, mark, sight);
}

/**
 * The volume's snapshots, as `volumesnapshot/NAME`. A VolumeSnapshotContent is listed instead where its VolumeSnapshot
 * is gone or was not read.
 */
export function snapshotsOf(volume: Volume, mark: Retirement, sight: Sight): string[] {
  const { csi, claimRef } = volume.spec;
  const contents = sight
    .having('VolumeSnapshotContent', 'handle', (content) => [handleOf(content)], csi?.volumeHandle)
    .filter((content) => textAt(content, ['spec', 'driver']) === csi?.driver);
  const certain = contents.map((content) => {
    const field = (key: string): string | undefined => textAt(content, ['spec', 'volumeSnapshotRef', key]);
    return sight.named('VolumeSnapshot', field('name'), field('namespace')) ?? content;
  });
  const likely = sight
    .in(claimRef?.namespace, 'VolumeSnapshot')
    .filter((snapshot) => seemsToBeOf(snapshot, volume, mark, sight));
  return [...new Set([...certain, ...likely].map(kindName))];
}

function clonedClaim({ metadata, spec }: Claim): string | undefined {
  const source = spec.dataSourceRef ?? spec.dataSource;
  const namespace = spec.dataSourceRef?.namespace ?? metadata.namespace;
  return source?.kind === 'PersistentVolumeClaim' ? `${namespace}/${source.name}` : undefined;
}

function mayBeFilling(clone: Claim, sight: Sight): boolean {
  if (clone.status?.phase !== 'Bound') return clone.status?.phase !== 'Lost';
  const isMounted = sight
    .in(clone.metadata.namespace, 'Pod')
    .some(({ spec, status }) => status?.phase !== 'Pending' && claimsOf(spec).includes(clone.metadata.name));
  return !isMounted && Date.now() - createdAt(clone) < LONGEST_FILLING_MS;
}

/**
 * A clone that may still be reading from the volume. Restores from a snapshot need no such check, because the snapshot
 * itself keeps the volume from being deleted.
 */
export function unfinishedCloneOf(volume: Volume, mark: Retirement, sight: Sight): Claim | undefined {
  const { namespace } = volume.spec.claimRef ?? {};
  return claimNamesOf(volume)
    .flatMap((claim) =>
      sight
        .having('PersistentVolumeClaim', 'source', (one) => [clonedClaim(one)], `${namespace}/${claim}`)
        .filter((clone) => isOfItsTime(clone, claim, volume, mark, sight)),
    )
    .find((clone) => mayBeFilling(clone, sight));
}
