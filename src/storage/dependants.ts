// What would break if a volume's disk were deleted: its snapshots, and the clones that still read from it.

import { kindName } from '../kube/objects/kinds.ts';
import { claimsOf } from '../kube/objects/pods.ts';
import type { Claim, Custom, KubeObject, Volume } from '../kube/objects/types.ts';
import { textAt } from '../lib/json.ts';
import type { Retirement } from './retirement.ts';
import type { Sight } from './sight.ts';
import { sourceOfSnapshot } from './snapshot-source.ts';
import { splitJournal, stampsOn } from './stamp.ts';

/** Longhorn binds a clone at once and fills it afterwards, and only a pod that runs on it shows the end of that. */
const LONGEST_FILLING_MS = 24 * 3600_000;

function createdAt({ metadata }: KubeObject): number {
  return Date.parse(metadata.creationTimestamp ?? '');
}

/** Its last claim, and those that an operation has renamed or moved. */
function claimNamesOf(volume: Volume): string[] {
  const subjects = stampsOn(volume).flatMap(
    ({ journal }) => /^storage-pvc-(.+)\.\d+$/.exec(splitJournal(journal).name)?.[1] ?? [],
  );
  return [...new Set([volume.spec.claimRef?.name ?? '', ...subjects])];
}

/** Whether the object was made from the claim of this name while that may have had the volume. */
function isOfItsTime(
  object: KubeObject,
  claim: string,
  volume: Volume,
  mark: Retirement,
  sight: Sight,
): boolean {
  const namesake = sight.claim(claim, volume.spec.claimRef?.namespace);
  // The API server's own times are better than the clock that wrote the mark.
  const isNext = namesake && namesake.metadata.uid === mark.successor.claimUid;
  const end = isNext ? createdAt(namesake) : Date.parse(mark.at);
  return createdAt(object) >= createdAt(volume) && createdAt(object) <= end;
}

function handleOf(content: Custom | undefined): string | undefined {
  return textAt(content, ['spec', 'source', 'volumeHandle']);
}

/** A snapshot without a content that names its disk is known by our annotation, or else by its claim and its time. */
function seemsToBeOf(snapshot: Custom, volume: Volume, mark: Retirement, sight: Sight): boolean {
  const content = textAt(snapshot, ['status', 'boundVolumeSnapshotContentName']);
  if (handleOf(sight.named('VolumeSnapshotContent', content))) return false;
  const source = sourceOfSnapshot(snapshot);
  if (source?.volume) return source.volume === volume.metadata.name;
  const claim = textAt(snapshot, ['spec', 'source', 'persistentVolumeClaimName']) ?? '';
  const isOfItsClaim = claimNamesOf(volume).includes(source?.claim ?? claim);
  return isOfItsClaim && isOfItsTime(snapshot, claim, volume, mark, sight);
}

/** As `volumesnapshot/NAME`; or the name of the content, which can outlive its VolumeSnapshot. */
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

/** A claim that is restored from a snapshot needs no rule of its own, since the snapshot keeps the volume. */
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
