import * as z from 'zod/mini';
import { kindName } from '../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import type { Claim, Volume } from '../kube/objects/types.ts';
import { areBound, POLICIES, type Policy } from '../kube/objects/volumes.ts';
import { name } from './fields.ts';

/** On a volume: the reclaim policy that `retain --undo` restores. */
export const ORIGINAL_POLICY = `${OUR_PREFIX}original-reclaim-policy`;
/** On a claim or StatefulSet: the other fields that `retain --undo` restores, as JSON. */
export const ORIGINAL_FIELDS = `${OUR_PREFIX}original`;

export function originalPolicy({ metadata }: Volume): Policy | undefined {
  return POLICIES.find((policy) => policy === metadata.annotations?.[ORIGINAL_POLICY]);
}

/** Why `Delete` or `Recycle` might destroy the disk at once, if it might. */
export function deletionHazard(
  volume: Volume,
  claim: Claim | undefined,
  missingOwners: string[] = [],
): string | undefined {
  if (volume.metadata.deletionTimestamp) return 'it is being deleted';
  if (!claim || !areBound(volume, claim) || volume.status?.phase !== 'Bound')
    return 'it is not bound to a claim';
  if (claim.metadata.deletionTimestamp) return `its claim, ${kindName(claim)}, is being deleted`;
  const owner = claim.metadata.ownerReferences?.find(({ uid }) => missingOwners.includes(uid));
  return owner && `${kindName(owner)}, which owns its claim, is gone or cannot be read`;
}

/** The record of how a StatefulSet was protected, so that scaling it down or deleting it loses no disk. */
export const protectionSchema = z.strictObject({
  /** The claim retention policy to restore. */
  retention: z.optional(z.record(z.string(), z.string())),
  /** Each replica's claim and its volume. `policy` is the reclaim policy to restore, if it was changed. */
  claims: z.record(
    name,
    z.strictObject({
      volume: name,
      policy: z.optional(z.enum(POLICIES)),
      original: z.optional(z.enum(POLICIES)),
    }),
  ),
});
export type Protection = z.infer<typeof protectionSchema>;
