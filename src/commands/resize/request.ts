import * as z from 'zod/mini';
import { anyTarget } from '../../storage/fields.ts';

export const resizeRequest = z.object({
  command: z.literal('resize'),
  target: anyTarget,
  size: z.string(),
  template: z.optional(z.string()),
  /** The `-l` of a batch, by which a repeated command knows the operation as its own. */
  selector: z.optional(z.string()),
  sourcePaused: z.optional(z.boolean()),
});

export type ResizeRequest = z.infer<typeof resizeRequest>;

/** A request without its target. */
export type Choices = Omit<ResizeRequest, 'command' | 'target'>;
