import * as z from 'zod/mini';
import { snapshotClass, stoppingOptions, STOPPING_FLAGS, snapshotArgs } from '../../engine/plan/request.ts';
import { type Invocation, asFlags, asRepeat, shell } from '../../lib/shell.ts';
import { name } from '../../storage/fields.ts';

export const renameRequest = z.object({
  command: z.literal('rename'),
  claim: name,
  to: name,
  /** Absent if the claim stays in its namespace. */
  toNamespace: z.optional(name),
  replace: z.optional(z.boolean()),
  ...stoppingOptions,
  snapshot: snapshotClass,
});

export type RenameRequest = z.infer<typeof renameRequest>;

/** The command that makes this request. */
export function renameCommand(request: RenameRequest, namespace: string): Invocation {
  const flags = asFlags<Omit<RenameRequest, 'command' | 'claim' | 'to'>>(request, {
    toNamespace: 'to-namespace',
    replace: 'replace',
    ...STOPPING_FLAGS,
    snapshot: snapshotArgs,
  });
  return asRepeat(shell`kubectl storage rename pvc/${request.claim} ${request.to} ${flags} -n ${namespace}`);
}
