import * as z from 'zod/mini';
import { stoppingOptions, STOPPING_FLAGS } from '../../engine/plan/request.ts';
import { type Invocation, asFlags, asRepeat, shell } from '../../lib/shell.ts';
import { name } from '../../storage/fields.ts';

export const rebindRequest = z.object({
  command: z.literal('rebind'),
  volume: name,
  claim: name,
  replace: z.optional(z.boolean()),
  discardWrites: z.optional(z.boolean()),
  ...stoppingOptions,
});

export type RebindRequest = z.infer<typeof rebindRequest>;

/** The command that makes this request. */
export function rebindCommand(request: RebindRequest, namespace: string): Invocation {
  const flags = asFlags<Omit<RebindRequest, 'command' | 'volume' | 'claim'>>(request, {
    replace: 'replace',
    discardWrites: 'discard-writes',
    ...STOPPING_FLAGS,
  });
  return asRepeat(
    shell`kubectl storage rebind pv/${request.volume} ${request.claim} ${flags} -n ${namespace}`,
  );
}
