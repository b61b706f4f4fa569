import * as z from 'zod/mini';
import { name } from '../../storage/fields.ts';
import { retiredBySchema } from '../../storage/retirement.ts';

/** What one namespace is to lose, in the order of deletion. Each step looks again, and may keep its object. */
export const cleanupRequest = z.object({
  command: z.literal('cleanup'),
  /** What the command line narrowed it to, as text. Only the same command line continues it. */
  only: z.optional(z.string()),
  volumes: z.array(
    z.object({
      name,
      size: z.string(),
      provisioned: z.boolean(),
      claim: name,
      claimUid: z.string(),
      successor: name,
      by: retiredBySchema,
      /** It is known from its journal alone, and has no mark yet. */
      unmarked: z.optional(z.boolean()),
      /** For a volume that is not superseded, and goes by `--discard-data`: what it holds. */
      discards: z.optional(z.string()),
      /** The namespace of its claim, if that has been deleted and cannot hold a journal. */
      deletedNamespace: z.optional(name),
      /** The retired volumes that stay, and whose successor it is. */
      predecessors: z.optional(z.array(name)),
    }),
  ),
  /** Temporary claims. The volume of one, if it was made for a copy, is retired with it. */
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
