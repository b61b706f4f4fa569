import * as z from 'zod/mini';
import { name } from '../../bookkeeping/fields.ts';
import { stoppingOptions } from '../../plan/request.ts';

export const restoreRequest = z.object({
  command: z.literal('restore'),
  snapshot: name,
  claim: name,
  replace: z.optional(z.boolean()),
  className: z.optional(name),
  size: z.optional(z.string()),
  node: z.optional(name),
  ...stoppingOptions,
});

export type RestoreRequest = z.infer<typeof restoreRequest>;
