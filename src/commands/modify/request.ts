import * as z from 'zod/mini';
import { stoppingOptions, STOPPING_FLAGS } from '../../engine/plan/request.ts';
import { type Ref, kindName } from '../../kube/objects/kinds.ts';
import { type Invocation, asFlags, asRepeat, shell } from '../../lib/shell.ts';
import { anyTarget, name } from '../../storage/fields.ts';

export const modifyRequest = z.object({
  command: z.literal('modify'),
  target: anyTarget,
  /** In a batch: every target that shares this outage. Absent if `target` is the only one. */
  targets: z.optional(z.array(anyTarget)),
  /** The batch's `-l` selector. Stored so that running the same command again finds and resumes this operation. */
  selector: z.optional(z.string()),
  /** Only the claims of this class are modified. Empty for those that have none. */
  fromClass: z.optional(z.string()),
  attributesClass: z.optional(name),
  className: z.optional(name),
  toCsi: z.optional(z.boolean()),
  /** The new values, by the path of each field in the volume's spec, such as `nfs.server`. */
  set: z.optional(z.record(z.string(), z.string())),
  node: z.optional(name),
  /** How to know the disk, where the old volume no longer reaches it. */
  expectFile: z.optional(z.object({ path: z.string(), text: z.string() })),
  image: z.optional(z.string()),
  asOwner: z.optional(z.boolean()),
  ...stoppingOptions,
});

export type ModifyRequest = z.infer<typeof modifyRequest>;

/** A request without its targets. */
export type Changes = Omit<ModifyRequest, 'command' | 'target' | 'targets'>;

export function modifyTargets({ target, targets }: ModifyRequest): Ref[] {
  return targets ?? [target];
}

/** Whether the user says where the disk is. Every other change follows from the volume as it is. */
export function givesAddress({ set, node }: Changes): boolean {
  return (set ?? node) !== undefined;
}

/** The command that makes this request. */
export function modifyCommand(request: ModifyRequest): Invocation {
  const flags = asFlags<Changes>(request, {
    // The command names the targets that the selector found.
    selector: null,
    fromClass: 'from-class',
    toCsi: 'to-csi',
    className: 'class',
    attributesClass: 'attributes-class',
    set: (set) => Object.entries(set).flatMap((pair) => ['--set', pair.join('=')]),
    node: 'node',
    expectFile: ({ path, text }) => ['--expect-file', `${path}=${text}`],
    image: 'image',
    asOwner: 'as-owner',
    ...STOPPING_FLAGS,
  });
  const names = modifyTargets(request).map(kindName);
  return asRepeat(shell`kubectl storage modify ${names} ${flags} -n ${request.target.namespace ?? ''}`);
}
