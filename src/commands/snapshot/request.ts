import { anyTarget, name } from '../../storage/fields.ts';
import { stoppingOptions } from '../../engine/plan/request.ts';
import * as z from 'zod/mini';

export const snapshotRequest = z.object({
  command: z.literal('snapshot'),
  target: anyTarget,
  /** Each driver's default class if absent. */
  className: z.optional(name),
  stop: z.optional(z.boolean()),
  ...stoppingOptions,
});

export type SnapshotRequest = z.infer<typeof snapshotRequest>;
