import { OUR_PREFIX } from './metadata.ts';
import { sharedStorageFinder, type Sharer } from './shared-storage.ts';
import type { Volume } from './types.ts';

// Who can write to a disk: the pods of its claim (`claimsOfPod`), and those of the claims that are found here.

/** On either of two volumes, the user's word that they have no data in common: the other's name, a list, or `*`. */
export const SEPARATE_FROM = `${OUR_PREFIX}separate-from`;

/** A claim, in any namespace, that reaches a volume's storage through another volume. */
export interface OtherClaim extends Sharer {
  namespace: string;
  name: string;
}

function isDeclaredSeparate({ metadata }: Volume, other: Volume): boolean {
  const names = metadata.annotations?.[SEPARATE_FROM]?.split(',').map((name) => name.trim()) ?? [];
  return names.includes('*') || names.includes(other.metadata.name);
}

/** No pod can mount a volume that has no claim. One that is reserved for a claim may be mounted at any moment. */
export function isClaimed({ spec, status }: Volume): boolean {
  return spec.claimRef?.name !== undefined && status?.phase !== 'Released' && status?.phase !== 'Failed';
}

/** Returns a lookup for the claims of those of `volumes` that are on a volume's storage, or may be. */
export function otherClaimsFinder(volumes: Volume[]): (volume: Volume) => OtherClaim[] {
  const sharersOf = sharedStorageFinder(volumes.filter(isClaimed));
  return (volume) =>
    sharersOf(volume)
      .filter(({ volume: other }) => !isDeclaredSeparate(volume, other) && !isDeclaredSeparate(other, volume))
      .map((sharer) => {
        const { namespace = '', name = '' } = sharer.volume.spec.claimRef ?? {};
        return { ...sharer, namespace, name };
      });
}

/**
 * Those that stay on the old storage when an application goes to `successor`. A successor that only looks like the old
 * volume, or is its very storage, parts nobody.
 */
export function leftOnOldStorage(others: OtherClaim[], successor: string): OtherClaim[] {
  return others.filter(
    ({ volume, certain, isSame }) => volume.metadata.name !== successor || (certain && !isSame),
  );
}

/** Such as "pvc/data in namespace blog has the same storage, through pv/nfs-blog". */
export function describeOtherClaim({ volume, certain, isSame, namespace, name }: OtherClaim): string {
  const what = isSame ? 'the same storage' : 'a folder within or around its storage';
  return `pvc/${name} in namespace ${namespace} ${certain ? 'has' : 'may have'} ${what}, through pv/${volume.metadata.name}`;
}
