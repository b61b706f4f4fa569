import { RESTORED } from '../../kube/objects/metadata.ts';
import type { Claim, Custom, Volume } from '../../kube/objects/types.ts';
import { stampsOn } from '../../storage/stamp.ts';
import { WAS_EMPTY } from '../../storage/retirement.ts';

const MAX_RECORDED = 20;

/** The uids of the snapshots that have been restored under the claim's name, oldest first. */
export function restoredInto(claim: Claim | undefined): string[] {
  return claim?.metadata.annotations?.[RESTORED]?.split(',') ?? [];
}

/** The annotation for the claim that takes the place of `claim`. */
export function restoredAnnotation(claim: Claim | undefined, snapshot: Custom): Record<string, string> {
  const { uid } = snapshot.metadata;
  const uids = [...restoredInto(claim).filter((one) => one !== uid), uid];
  return { [RESTORED]: uids.slice(-MAX_RECORDED).join() };
}

/** Whether a restore created this claim object. If so, it still has the restored volume: a swap recreates the claim. */
export function isMadeByRestore(claim: Claim): boolean {
  return stampsOn(claim).some(({ command, made }) => command === 'restore' && made);
}

/**
 * Whether a restore provisioned the volume. This is read from the volume, so it is still known after the claim has
 * been deleted and recreated by `rebind`.
 */
export function wasFilledByRestore(volume: Volume): boolean {
  return stampsOn(volume).some(
    ({ command, id }) => command === 'restore' && id === volume.metadata.annotations?.[WAS_EMPTY],
  );
}

/** Whether the claim's volume began as this snapshot. */
export function isRestoredFrom(claim: Claim, { metadata }: Custom): boolean {
  const last = restoredInto(claim).at(-1);
  return isMadeByRestore(claim) && last === metadata.uid;
}
