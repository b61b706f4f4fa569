import * as z from 'zod/mini';
import { name } from '../../storage/fields.ts';
import { retiredBySchema } from '../../storage/retirement.ts';

/** What to delete in one namespace, in order. Each step checks again, and may keep its object after all. */
export const cleanupRequest = z.object({
  command: z.literal('cleanup'),
  /** The command line's targets or selector, as text. Only a command with the same text resumes this clean-up. */
  only: z.optional(z.string()),
  volumes: z.array(
    z.object({
      name,
      size: z.string(),
      provisioned: z.boolean(),
      /** Its provisioner keeps the folder, or only renames it. */
      keepsFolder: z.optional(z.boolean()),
      claim: name,
      claimUid: z.string(),
      successor: name,
      by: retiredBySchema,
      /** Only a journal says that the volume is retired: the volume has no retirement annotation yet. */
      unmarked: z.optional(z.boolean()),
      /** What the volume holds. Set only if it is not superseded, and is deleted because of `--discard-data`. */
      discards: z.optional(z.string()),
      /** The namespace of its claim, if that has been deleted and cannot hold a journal. */
      deletedNamespace: z.optional(name),
      /** The retired volumes that are kept, and that name this volume as their successor. */
      predecessors: z.optional(z.array(name)),
    }),
  ),
  /** Temporary claims to delete. If a claim's volume was made for a copy, that volume is marked as retired. */
  claims: z.array(
    z.object({
      name,
      uid: z.string(),
      by: retiredBySchema,
      copy: z.optional(z.object({ volume: name, of: name })),
    }),
  ),
  records: z.array(
    z.object({ name, uid: z.string(), version: z.string(), by: retiredBySchema, volumes: z.array(name) }),
  ),
  /** The operations that can be rolled back now, and cannot afterwards. */
  endsRollbackOf: z.array(z.string()),
});

export type CleanupRequest = z.infer<typeof cleanupRequest>;
