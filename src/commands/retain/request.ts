import * as z from 'zod/mini';
import { anyTarget } from '../../storage/fields.ts';

export const retainRequest = z.object({
  command: z.literal('retain'),
  targets: z.array(anyTarget),
  goal: z.enum(['Retain', 'Delete', 'undo']),
});

export type RetainRequest = z.infer<typeof retainRequest>;
