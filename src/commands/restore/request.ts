import * as z from 'zod/mini';
import { type Invocation, asFlags, asRepeat } from '../../lib/shell.ts';
import { restoreCommand } from '../../planning/snapshots.ts';
import { name } from '../../storage/fields.ts';
import { STOPPING_FLAGS, stoppingOptions } from '../../engine/plan/request.ts';

const pair = z.object({ snapshot: name, claim: name });
export type Pair = z.infer<typeof pair>;

export const restoreRequest = z.object({
  command: z.literal('restore'),
  ...pair.shape,
  /** Further pairs that are restored in the same outage. The operation is named after the first claim. */
  others: z.optional(z.array(pair)),
  replace: z.optional(z.boolean()),
  /** The user accepts that the rest of the snapshots' set is not restored. */
  alone: z.optional(z.boolean()),
  /** The user accepts restoring a snapshot that has been restored into this claim before. */
  discardWrites: z.optional(z.boolean()),
  className: z.optional(name),
  size: z.optional(z.string()),
  node: z.optional(name),
  image: z.optional(z.string()),
  restoreReclaimPolicy: z.optional(z.boolean()),
  ...stoppingOptions,
});

export type RestoreRequest = z.infer<typeof restoreRequest>;

export function pairsOf({ snapshot, claim, others = [] }: RestoreRequest): Pair[] {
  return [{ snapshot, claim }, ...others];
}

/** The restore command with all of the request's options, so that advice does not drop any. */
export function commandOf(request: RestoreRequest, namespace: string, pairs = pairsOf(request)): Invocation {
  const flags = asFlags<Omit<RestoreRequest, 'command' | 'snapshot' | 'claim' | 'others'>>(request, {
    replace: 'replace',
    alone: 'alone',
    discardWrites: 'discard-writes',
    className: 'class',
    size: 'size',
    node: 'node',
    image: 'image',
    restoreReclaimPolicy: 'restore-reclaim-policy',
    ...STOPPING_FLAGS,
  });
  return asRepeat(restoreCommand(pairs, flags, namespace));
}
