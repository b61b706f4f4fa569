import * as z from 'zod/mini';
import { stoppingOptions, STOPPING_FLAGS } from '../../engine/plan/request.ts';
import { kubectlArgs } from '../../kube/objects/kinds.ts';
import { type Invocation, asFlags, asRepeat, shell } from '../../lib/shell.ts';
import { anyTarget, name } from '../../storage/fields.ts';

export const snapshotRequest = z.object({
  command: z.literal('snapshot'),
  target: anyTarget,
  /** Each driver's default class if absent. */
  className: z.optional(name),
  stop: z.optional(z.boolean()),
  ...stoppingOptions,
});

export type SnapshotRequest = z.infer<typeof snapshotRequest>;

/** The command that makes this request. */
export function snapshotCommand(request: SnapshotRequest): Invocation {
  const flags = asFlags<Omit<SnapshotRequest, 'command' | 'target'>>(request, {
    stop: 'stop',
    className: 'class',
    ...STOPPING_FLAGS,
  });
  return asRepeat(shell`kubectl storage snapshot ${kubectlArgs(request.target)} ${flags}`);
}
