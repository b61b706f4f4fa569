import * as z from 'zod/mini';
import { snapshotClass, stoppingOptions, STOPPING_FLAGS, snapshotArgs } from '../../engine/plan/request.ts';
import { kindName, type Ref } from '../../kube/objects/kinds.ts';
import { shell, type Invocation, asFlags, asRepeat } from '../../lib/shell.ts';
import { accessMode, COPY_POD_FLAGS, copyPodChoices } from '../../planning/copy-pods/options.ts';
import { anyTarget, name } from '../../storage/fields.ts';

/** The `fromClass` that selects the claims without a class, as Kubernetes writes it. */
export const NO_CLASS = '';

export const moveRequest = z.object({
  command: z.literal('move'),
  target: anyTarget,
  /** In a batch: every target that moves in this outage. Absent if `target` is the only one. */
  targets: z.optional(z.array(anyTarget)),
  /** The batch's `-l` selector. Stored so that running the same command again finds and resumes this operation. */
  selector: z.optional(z.string()),
  /** Only the claims that are in this class, or tied to this node, move. */
  fromClass: z.optional(z.union([name, z.literal(NO_CLASS)])),
  fromNode: z.optional(name),
  ...stoppingOptions,
  snapshot: snapshotClass,
  /** Each claim's present class by default. */
  className: z.optional(name),
  size: z.optional(z.string()),
  accessMode,
  zone: z.optional(z.string()),
  node: z.optional(name),
  restoreReclaimPolicy: z.optional(z.boolean()),
  /** Absent for a copy of the files. */
  method: z.optional(z.literal('snapshot')),
  snapshotClass: z.optional(name),
  /** Also move the claims that are in `className` already. */
  recopy: z.optional(z.boolean()),
  rolling: z.optional(z.boolean()),
  cold: z.optional(z.boolean()),
  maxDowntime: z.optional(z.string()),
  verifyFull: z.optional(z.boolean()),
  ...copyPodChoices.shape,
});

export type MoveRequest = z.infer<typeof moveRequest>;

/** A request without its targets. */
export type Choices = Omit<MoveRequest, 'command' | 'target' | 'targets'>;

export function targetsOf({ target, targets }: MoveRequest): Ref[] {
  return targets ?? [target];
}

/** The command that makes this request. */
export function moveCommand(request: MoveRequest): Invocation {
  const flags = asFlags<Choices>(request, {
    // The command names the targets that the selector found.
    selector: null,
    fromClass: 'from-class',
    fromNode: 'from-node',
    className: 'class',
    size: 'size',
    accessMode: 'access-mode',
    zone: 'zone',
    node: 'node',
    recopy: 'recopy',
    method: 'method',
    snapshotClass: 'snapshot-class',
    restoreReclaimPolicy: 'restore-reclaim-policy',
    rolling: 'rolling',
    cold: 'cold',
    maxDowntime: 'max-downtime',
    verifyFull: () => ['--verify', 'full'],
    ...COPY_POD_FLAGS,
    ...STOPPING_FLAGS,
    snapshot: snapshotArgs,
  });
  const names = targetsOf(request).map(kindName);
  return asRepeat(shell`kubectl storage move ${names} ${flags} -n ${request.target.namespace ?? ''}`);
}
