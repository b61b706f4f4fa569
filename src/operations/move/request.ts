import * as z from 'zod/mini';
import { anyTarget, name } from '../../bookkeeping/fields.ts';
import { WRITABLE_MODES } from '../../kube/objects/volumes.ts';
import { snapshotClass, stoppingOptions } from '../../plan/request.ts';

export const moveRequest = z.object({
  command: z.literal('move'),
  target: anyTarget,
  ...stoppingOptions,
  snapshot: snapshotClass,
  className: name,
  size: z.optional(z.string()),
  accessMode: z.optional(z.enum(Object.values(WRITABLE_MODES))),
  image: z.optional(z.string()),
});

export type MoveRequest = z.infer<typeof moveRequest>;
