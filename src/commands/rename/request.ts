import * as z from 'zod/mini';
import { name } from '../../storage/fields.ts';
import { snapshotClass, stoppingOptions } from '../../engine/plan/request.ts';

export const renameRequest = z.object({
  command: z.literal('rename'),
  claim: name,
  to: name,
  /** Absent within the namespace. */
  toNamespace: z.optional(name),
  replace: z.optional(z.boolean()),
  ...stoppingOptions,
  snapshot: snapshotClass,
});

export type RenameRequest = z.infer<typeof renameRequest>;
