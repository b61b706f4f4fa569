import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import type { Volume } from '../kube/objects/types.ts';
import { parseJson, setAt } from '../plumbing/json.ts';
import type { Stamp } from './stamp.ts';
import * as z from 'zod/mini';

/** On a volume whose place another has taken. Only such a volume is ever deleted, and only by `cleanup`. */
export const RETIRED = `${OUR_PREFIX}retired`;
/** On a new volume that held nothing of anyone's, and has storage of its own: the id of the operation that saw it. */
export const WAS_EMPTY = `${OUR_PREFIX}was-empty`;

export const retiredBySchema = z.object({
  /** `namespace/name` */
  journal: z.string(),
  command: z.string(),
  at: z.iso.datetime(),
});

const retirementSchema = z.extend(retiredBySchema, {
  /** The uid in the volume's `claimRef`. Once another claim has had the volume, the mark no longer counts. */
  claimUid: z.string(),
  successor: z.string(),
  /** Written with the policy Delete. From then on the disk may be gone, whatever the policy is set back to. */
  deleting: z.optional(z.literal(true)),
});
export type Retirement = z.infer<typeof retirementSchema>;

export function retirementOf({ metadata, spec }: Volume): Retirement | undefined {
  const { data } = retirementSchema.safeParse(parseJson(metadata.annotations?.[RETIRED]));
  return data?.claimUid === spec.claimRef?.uid ? data : undefined;
}

export function setRetirement(volume: Volume, retirement: Retirement | undefined): void {
  setAt(volume, ['metadata', 'annotations', RETIRED], retirement && JSON.stringify(retirement));
}

/** Marks a volume that its claim has just left. */
export function markRetired(
  volume: Volume,
  successor: string,
  by: Stamp | z.infer<typeof retiredBySchema>,
): void {
  const [{ journal, command }, claimUid] = [by, volume.spec.claimRef?.uid];
  const at = 'at' in by ? by.at : new Date().toISOString();
  if (claimUid) setRetirement(volume, { journal, command, at, claimUid, successor });
}
