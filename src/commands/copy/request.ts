import * as z from 'zod/mini';
import { STOPPING_FLAGS, stoppingOptions } from '../../engine/plan/request.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { type Invocation, asFlags, asRepeat, shell } from '../../lib/shell.ts';
import { COPY_POD_FLAGS, accessMode, copyPodChoices } from '../../planning/copy-pods/options.ts';
import { anyTarget, name } from '../../storage/fields.ts';

/** A folder or a tar file by its absolute path, or a stream, whose path is `-`. */
const local = z.object({ kind: z.enum(['folder', 'archive', 'stream']), path: z.string() });
export type Local = z.infer<typeof local>;

export const copyRequest = z.object({
  command: z.literal('copy'),
  /** The source; or, if that is local, the claim that it goes to. */
  target: anyTarget,
  from: z.optional(local),
  to: z.optional(local),
  /** Absent if the copies keep their claims' names, or are local. */
  claim: z.optional(name),
  toNamespace: z.optional(name),
  toContext: z.optional(z.string()),
  /** The uid of kube-system there, or the server's address for a user who may not read that. */
  toCluster: z.optional(z.string()),
  className: z.optional(name),
  size: z.optional(z.string()),
  accessMode,
  restoreReclaimPolicy: z.optional(z.boolean()),
  stop: z.optional(z.boolean()),
  cold: z.optional(z.boolean()),
  sourcePaused: stoppingOptions.sourcePaused,
  leaveStopped: z.optional(z.boolean()),
  fromSnapshot: z.optional(z.boolean()),
  snapshotClass: z.optional(name),
  live: z.optional(z.boolean()),
  ...copyPodChoices.shape,
});
export type CopyRequest = z.infer<typeof copyRequest>;

/** Whether the copy goes to another namespace or cluster than that of its journal. */
export function isFar({ toNamespace, toContext }: CopyRequest): boolean {
  return (toNamespace ?? toContext) !== undefined;
}

/** Such as " in namespace test of context new". Empty for the source's own namespace. */
export function placeOf({ toNamespace, toContext }: CopyRequest): string {
  if (toContext === undefined) return toNamespace === undefined ? '' : ` in namespace ${toNamespace}`;
  return ` in ${toNamespace === undefined ? '' : `namespace ${toNamespace} of `}context ${toContext}`;
}

export function showLocal({ kind, path }: Local, stream: 'input' | 'output'): string {
  return kind === 'stream' ? `standard ${stream}` : path;
}

/** The command that makes this request. */
export function copyCommand(request: CopyRequest, namespace: string): Invocation {
  const { target, from, to, claim } = request;
  const flags = asFlags<Omit<CopyRequest, 'command' | 'target' | 'from' | 'to' | 'claim' | 'toCluster'>>(
    request,
    {
      toNamespace: 'to-namespace',
      toContext: 'to-context',
      className: 'class',
      size: 'size',
      accessMode: 'access-mode',
      restoreReclaimPolicy: 'restore-reclaim-policy',
      stop: 'stop',
      leaveStopped: 'leave-stopped',
      cold: 'cold',
      fromSnapshot: 'from-snapshot',
      snapshotClass: 'snapshot-class',
      live: 'live',
      ...COPY_POD_FLAGS,
      ...STOPPING_FLAGS,
    },
  );
  const operands = [from?.path, kindName(target), to?.path, claim && `pvc/${claim}`].flatMap(
    (one) => one ?? [],
  );
  return asRepeat(shell`kubectl storage copy ${operands} ${flags} -n ${namespace}`);
}
