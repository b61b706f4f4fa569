import { OUR_PREFIX } from './metadata.ts';
import { sharedStorageFinder, type Sharer } from './shared-storage.ts';
import type { Volume } from './types.ts';

// Two groups of pods can write to a disk: those that use its claim (`claimsOfPod`), and those that use another volume
// on the same storage. This file finds the claims of those other volumes.

/**
 * An annotation with which the user declares that two volumes share no data. It can be on either volume. The value is
 * the other volume's name, a comma-separated list of names, or `*`.
 */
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

/**
 * Returns a function that, given a volume, finds the claims of the other `volumes` that share its storage or may share
 * it.
 */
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
 * The other claims that keep using the old storage after an application moves to the volume `successor`. The
 * successor's own claim is left out if the successor is the same storage as the old volume, or only looks like it.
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
