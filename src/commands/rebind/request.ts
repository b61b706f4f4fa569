import * as z from 'zod/mini';
import { name } from '../../storage/fields.ts';
import { stoppingOptions } from '../../engine/plan/request.ts';

export const rebindRequest = z.object({
  command: z.literal('rebind'),
  volume: name,
  claim: name,
  replace: z.optional(z.boolean()),
  discardWrites: z.optional(z.boolean()),
  ...stoppingOptions,
});

export type RebindRequest = z.infer<typeof rebindRequest>;
