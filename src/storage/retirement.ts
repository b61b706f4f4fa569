import * as z from 'zod/mini';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import type { Volume } from '../kube/objects/types.ts';
import { diskId } from '../kube/objects/volumes.ts';
import { parseJson, setAt } from '../lib/json.ts';
import { stampsOn, type Stamp } from './stamp.ts';
import { traitsOf } from './traits.ts';

/**
 * Marks a volume that another volume has replaced. Only a volume with this mark is ever deleted, and only by `cleanup`.
 */
export const RETIRED = `${OUR_PREFIX}retired`;
/**
 * Marks a new volume that held nobody's data and shares its storage with no other volume. The value is the id of the
 * operation that checked this.
 */
export const WAS_EMPTY = `${OUR_PREFIX}was-empty`;
/** On a new volume. It has `afterPods` while the volume holds a verified copy. */
export const VERIFIED = `${OUR_PREFIX}verified-copy`;

/** What a retired volume holds. Only `moved` and `copy` say that the successor has the same data. */
export const holdingSchema = z.enum([
  'moved',
  'copy',
  'displaced',
  'newer-writes',
  'restored',
  'unwatched',
  'unread',
  'unknown',
]);
export type Holding = z.infer<typeof holdingSchema>;

export const retiredBySchema = z.object({
  /** `namespace/name` */
  journal: z.string(),
  command: z.string(),
  at: z.iso.datetime(),
});
type RetiredBy = z.infer<typeof retiredBySchema>;

/**
 * Identifies the volume that replaced a retired one. A name is not enough: a local disk can be wiped and offered again
 * under the same name.
 */
const successorSchema = z.object({
  name: z.string(),
  uid: z.optional(z.string()),
  handle: z.optional(z.string()),
  claimUid: z.optional(z.string()),
});
export type Successor = z.infer<typeof successorSchema>;

const commonFields = {
  /** The uid in the volume's `claimRef`. Once another claim has had the volume, the mark no longer counts. */
  claimUid: z.string(),
  /**
   * Set in the same patch as the reclaim policy Delete. From then on the disk may be gone, even if someone sets the
   * policy back.
   */
  deleting: z.optional(z.literal(true)),
};

/**
 * Version 0.1 deletes any volume whose mark it can parse. Here `successor` is an object and not a string, so version
 * 0.1 cannot parse the mark and leaves the volume alone.
 */
const markSchema = z.extend(retiredBySchema, {
  ...commonFields,
  format: z.literal(2),
  holds: holdingSchema,
  successor: successorSchema,
});
const format1Schema = z.extend(retiredBySchema, { ...commonFields, successor: z.string() });
export type Retirement = Omit<z.infer<typeof markSchema>, 'format'>;

export function retirementOf({ metadata, spec }: Volume): Retirement | undefined {
  const stored = parseJson(metadata.annotations?.[RETIRED]);
  if (stored === undefined) return undefined;
  const old = format1Schema.safeParse(stored).data;
  const mark: Retirement | undefined = old
    ? { ...old, holds: 'unknown', successor: { name: old.successor } }
    : markSchema.safeParse(stored).data;
  return mark?.claimUid === spec.claimRef?.uid ? mark : undefined;
}

export function setRetirement(volume: Volume, mark: Retirement | undefined): void {
  setAt(volume, ['metadata', 'annotations', RETIRED], mark && JSON.stringify({ format: 2, ...mark }));
}

/**
 * Keeps the mark's format, so that the plugin version that wrote the mark can still read it and see that the disk may
 * be gone.
 */
export function markDeleting(volume: Volume): void {
  const stored = parseJson(volume.metadata.annotations?.[RETIRED]) as object;
  setAt(volume, ['metadata', 'annotations', RETIRED], JSON.stringify({ ...stored, deleting: true }));
}

/** Marks a volume as retired, just after it has lost its claim. */
export function markRetired(
  volume: Volume,
  holds: Holding,
  successor: Successor,
  by: Stamp | RetiredBy,
): void {
  const { journal, command } = by;
  const claimUid = volume.spec.claimRef?.uid;
  const at = 'at' in by ? by.at : new Date().toISOString();
  if (claimUid) setRetirement(volume, { journal, command, at, claimUid, holds, successor });
}

export function asSuccessor(volume: Volume): Successor {
  const { csi, nfs, hostPath, local, claimRef } = volume.spec;
  const handle = csi?.volumeHandle ?? diskId(volume) ?? (nfs ?? hostPath ?? local)?.path;
  return { name: volume.metadata.name, uid: volume.metadata.uid, handle, claimUid: claimRef?.uid };
}

/** On a volume that has been created again for the same disk: the uids that it had before, with commas between. */
const FORMER_UIDS = `${OUR_PREFIX}former-uids`;
const MAX_FORMER_UIDS = 20;

function formerUids({ metadata }: Volume): string[] {
  return metadata.annotations?.[FORMER_UIDS]?.split(',') ?? [];
}

/** Has `volume` count as the successor wherever `before` did. If nothing proves that the disk is the same, it does not. */
export function inheritSuccession(volume: Volume, before: Volume, isSameDisk: boolean): void {
  const uids = [...formerUids(before), before.metadata.uid].slice(-MAX_FORMER_UIDS);
  setAt(volume, ['metadata', 'annotations', FORMER_UIDS], isSameDisk ? uids.join() : undefined);
}

export function isSuccessor(volume: Volume, { uid, handle }: Successor): boolean {
  if (uid === undefined) return false;
  return (
    formerUids(volume).includes(uid) || (volume.metadata.uid === uid && asSuccessor(volume).handle === handle)
  );
}

export function hasCopy({ holds }: Pick<Retirement, 'holds'>): boolean {
  return holds === 'moved' || holds === 'copy';
}

export const verifiedCopySchema = z.object({
  /** The id of the operation that made it. */
  operation: z.string(),
  /** The uids of the pods that had stopped before the copy began. */
  afterPods: z.optional(z.array(z.string())),
  /** The claim that the old volume had during the copy. */
  claimUid: z.optional(z.string()),
  result: z.optional(z.object({ unread: z.optional(z.boolean()) })),
});

export function verifiedCopyOn({ metadata }: Volume): z.infer<typeof verifiedCopySchema> | undefined {
  const { data } = verifiedCopySchema.safeParse(parseJson(metadata.annotations?.[VERIFIED]));
  return data?.afterPods && data;
}

/**
 * A mark of format 1 does not say what its volume holds. This upgrades such a mark to `moved` if all of these are true:
 * - The move took a single run, which therefore watched the old claim throughout.
 * - The successor is no newer than the mark, so it is not a later volume with the same name.
 * - The successor has that operation's verified copy.
 */
export function withEvidence(mark: Retirement, volume: Volume, successor: Volume | undefined): Retirement {
  if (mark.holds !== 'unknown' || traitsOf(mark).fillsNewVolume !== 'copy' || !successor) return mark;
  const stamp = stampsOn(volume).findLast(({ journal }) => journal === mark.journal);
  const isSameObject = Date.parse(successor.metadata.creationTimestamp ?? '') <= Date.parse(mark.at);
  return stamp?.epoch === 1 && verifiedCopyOn(successor)?.operation === stamp.id && isSameObject
    ? { ...mark, holds: 'moved', successor: { ...asSuccessor(successor), claimUid: undefined } }
    : mark;
}

/**
 * What the volume of a temporary claim holds: only what the operation put there, since no application mounts that
 * claim.
 */
export function holdingOfTemporaryClaim(command: string): Holding {
  return traitsOf({ command }).fillsNewVolume ?? 'restored';
}

/** What the new volume of an operation holds after a rollback. */
export function holdingOfNewVolume({ spec }: Volume, temporaryClaim: string, command: string): Holding {
  return spec.claimRef?.name === temporaryClaim ? holdingOfTemporaryClaim(command) : 'newer-writes';
}

/** What a retired volume holds, worded to follow "It holds". */
export function describeHolding({ holds, command, successor }: Retirement, { spec }: Volume): string {
  const claim = `pvc/${spec.claimRef?.name}`;
  return {
    moved: `${claim} as it was at the move`,
    copy: `an unused copy of pv/${successor.name}`,
    displaced: `what was in ${claim} before the ${command} gave that name another volume`,
    'newer-writes': `all that was written to ${claim} between the ${command} and its rollback`,
    restored: 'what was restored from a snapshot, which may be gone',
    unwatched: `the data of ${claim}, with all that a pod may have written while no operation was watching`,
    unread: `the data of ${claim}, with a lost+found that the ${command} could not read`,
    unknown: `the data of ${claim}, as a ${command} by an earlier release left it`,
  }[holds];
}
