// Which volumes a rehearsal may destroy. A volume has no label of ours, since a provisioner makes it.
import { kindName } from '../../kube/objects/kinds.ts';
import { claimNamed } from '../../kube/objects/workloads.ts';
import { sharedStorageFinder } from '../../kube/objects/shared-storage.ts';
import { wasProvisionedFor } from '../../kube/objects/spare-volumes.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { diskId, storagePath, wasProvisioned } from '../../kube/objects/volumes.ts';
import { isClaimName, isOwn, type Scope } from './marks.ts';

/** Whether the volume's claim is, or was, one of the rehearsal's. `claims` are all those of the namespace. */
export function isClaimedBy({ spec }: Volume, scope: Scope, claims: Claim[]): boolean {
  const { namespace, name = '', uid } = spec.claimRef ?? {};
  const claim = claims.find(({ metadata }) => metadata.uid === uid);
  return namespace === scope.namespace && isClaimName(name, scope) && (!claim || isOwn(claim, scope));
}

/** A class can name a volume's folder by a pattern that gives every claim the same one, or one that has old data. */
function hasOwnFolder(volume: Volume, { id }: Scope): boolean {
  const path = storagePath(volume);
  const isFolder = path !== undefined && path !== `${diskId(volume)}/`;
  const unique = [id, volume.metadata.name.replace(/^pvc-/, '')];
  return !isFolder || unique.some((word) => path.includes(word));
}

/**
 * Why a volume that one of the rehearsal's claims has got may hold the data of others, as the end of a sentence.
 * `began` is when the API server created the anchor.
 */
export function whyNotScratch(
  volume: Volume,
  scope: Scope,
  began: string | undefined,
  all: Volume[],
): string | undefined {
  const { name = '', uid } = volume.spec.claimRef ?? {};
  const claim = { ...claimNamed(name), metadata: { name, uid, creationTimestamp: began } };
  if (!wasProvisioned(volume) || !wasProvisionedFor(volume, claim))
    return 'no provisioner made it for this rehearsal';
  if (!hasOwnFolder(volume, scope))
    return 'its class gave it a folder that is not named after it or its claim';
  const sharer = sharedStorageFinder(all)(volume).find(
    (other) => other.isSame && !isClaimedBy(other.volume, scope, []),
  );
  return sharer && `${kindName(sharer.volume)} has the same disk or folder`;
}
