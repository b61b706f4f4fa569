import * as z from 'zod/mini';
import { anyTarget } from '../../bookkeeping/fields.ts';

export const resizeRequest = z.object({
  command: z.literal('resize'),
  target: anyTarget,
  size: z.string(),
  template: z.optional(z.string()),
  sourcePaused: z.optional(z.boolean()),
});

export type ResizeRequest = z.infer<typeof resizeRequest>;
