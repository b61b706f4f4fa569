// Kubernetes binds a new claim to any Available volume that fits before it provisions one, and then ignores the
// claim's dataSource. Such a volume is a spare, and may hold anyone's data.
import { quantity } from './quantity.ts';
import type { Claim, Volume } from './types.ts';
import { BETA_CLASS, capacityOf, classOfClaim, PROVISIONED_BY, requestOf } from './volumes.ts';

/** On a volume whose `claimRef` was set by the binder or the scheduler. A provisioner sets its own. */
export const BOUND_BY_CONTROLLER = 'pv.kubernetes.io/bound-by-controller';

export function isSpare({ metadata, spec }: Volume): boolean {
  return !spec.claimRef && !metadata.deletionTimestamp;
}

export function fitsClaim(volume: Volume, claim: Claim): boolean {
  const { metadata, spec } = volume;
  return (
    (metadata.annotations?.[BETA_CLASS] ?? spec.storageClassName ?? '') === (classOfClaim(claim) ?? '') &&
    (spec.volumeMode ?? 'Filesystem') === (claim.spec.volumeMode ?? 'Filesystem') &&
    spec.volumeAttributesClassName === claim.spec.volumeAttributesClassName &&
    (claim.spec.accessModes ?? []).every((mode) => spec.accessModes?.includes(mode)) &&
    quantity(capacityOf(volume)) >= quantity(requestOf(claim))
  );
}

/** Whether a provisioner made the claim's volume for that very claim. Most name it after the claim's uid, but not all. */
export function wasProvisionedFor({ metadata }: Volume, claim: Claim): boolean {
  const { name, annotations = {}, creationTimestamp = '' } = metadata;
  if (claim.metadata.uid && name.includes(claim.metadata.uid)) return true;
  return (
    PROVISIONED_BY in annotations &&
    !(BOUND_BY_CONTROLLER in annotations) &&
    creationTimestamp >= (claim.metadata.creationTimestamp ?? '')
  );
}
