import * as z from 'zod/mini';
import { anyTarget, name } from '../../bookkeeping/fields.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { WRITABLE_MODES } from '../../kube/objects/volumes.ts';
import { shell } from '../../messages/shell.ts';
import { snapshotClass, stoppingOptions } from '../../plan/request.ts';

export const RESOURCES = ['cpu', 'memory', 'ephemeral-storage'] as const;
const amounts = z.optional(z.partialRecord(z.enum(RESOURCES), z.string()));

export const moveRequest = z.object({
  command: z.literal('move'),
  target: anyTarget,
  ...stoppingOptions,
  snapshot: snapshotClass,
  /** Each claim's present class by default. */
  className: z.optional(name),
  size: z.optional(z.string()),
  accessMode: z.optional(z.enum(Object.values(WRITABLE_MODES))),
  zone: z.optional(z.string()),
  node: z.optional(name),
  rolling: z.optional(z.boolean()),
  cold: z.optional(z.boolean()),
  verifyFull: z.optional(z.boolean()),
  image: z.optional(z.string()),
  asOwner: z.optional(z.boolean()),
  resources: z.optional(z.object({ requests: amounts, limits: amounts })),
});

export type MoveRequest = z.infer<typeof moveRequest>;

/** The command that makes this request, with the options that say where the data goes. */
export function moveCommand(
  { target, className, size, accessMode, zone, node }: MoveRequest,
  ...more: string[]
): string {
  const options = { class: className, size, 'access-mode': accessMode, zone, node };
  const flags = Object.entries(options).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : []));
  return shell`kubectl storage move ${kindName(target)} ${[...flags, ...more]} -n ${target.namespace ?? ''}`;
}
