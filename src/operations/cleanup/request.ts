import * as z from 'zod/mini';
import { name } from '../../bookkeeping/fields.ts';
import { retiredBySchema } from '../../bookkeeping/retirement.ts';

/** What one namespace is to lose, in the order of deletion. Each step looks again, and may keep its object. */
export const cleanupRequest = z.object({
  command: z.literal('cleanup'),
  volumes: z.array(
    z.object({
      name,
      size: z.string(),
      provisioned: z.boolean(),
      claim: name,
      claimUid: z.string(),
      successor: name,
      by: retiredBySchema,
      /** Left by an operation of format 1, so it has no mark yet. */
      unmarked: z.optional(z.boolean()),
    }),
  ),
  /** Temporary claims. The volume of one, if it is known to be a mere copy, is retired with it. */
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
