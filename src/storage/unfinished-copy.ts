import * as z from 'zod/mini';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import type { Volume } from '../kube/objects/types.ts';
import { POLICIES, policyOf } from '../kube/objects/volumes.ts';
import { parseJson, setAt } from '../lib/json.ts';
import { originalPolicy, ORIGINAL_POLICY } from './protection.ts';
import { type Stamp, isTemporaryName } from './stamp.ts';

/** On a volume that `copy` has taken for its destination, until the copy has its name. */
export const UNFINISHED_COPY = `${OUR_PREFIX}unfinished-copy`;

const markSchema = z.object({
  /** The operation's id. */
  operation: z.string(),
  /** The reclaim policy that the volume had, and the one that `retain --undo` would have restored. */
  policy: z.enum(POLICIES),
  original: z.optional(z.enum(POLICIES)),
  /** It was empty when only the temporary claim had it, so all that it holds is the operation's. */
  isFilling: z.boolean(),
});
type UnfinishedCopy = z.infer<typeof markSchema>;

export function unfinishedCopyOn({ metadata }: Volume, { id }: Stamp): UnfinishedCopy | undefined {
  const { data } = markSchema.safeParse(parseJson(metadata.annotations?.[UNFINISHED_COPY]));
  return data?.operation === id ? data : undefined;
}

/** Also sets the volume to Retain, since its claims are about to change. */
export function markUnfinished(volume: Volume, stamp: Stamp, isFilling: boolean): void {
  const policy = policyOf(volume);
  const original = originalPolicy(volume);
  const mark = { operation: stamp.id, policy, original, ...unfinishedCopyOn(volume, stamp), isFilling };
  setAt(volume, ['metadata', 'annotations', UNFINISHED_COPY], JSON.stringify(mark));
  if (policy !== 'Retain') setAt(volume, ['metadata', 'annotations', ORIGINAL_POLICY], policy);
  volume.spec.persistentVolumeReclaimPolicy = 'Retain';
}

/** Whether any operation has begun to fill the volume, and has not given it its name. Its journal may be out of sight. */
export function holdsUnfinishedCopy({ metadata, spec }: Volume): boolean {
  const { data } = markSchema.safeParse(parseJson(metadata.annotations?.[UNFINISHED_COPY]));
  return data?.isFilling === true && isTemporaryName(spec.claimRef?.name ?? '');
}
