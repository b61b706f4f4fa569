import * as z from 'zod/mini';
import { STOPPING_FLAGS } from '../../engine/plan/request.ts';
import { kubectlArgs } from '../../kube/objects/kinds.ts';
import { type Invocation, asFlags, asRepeat, shell } from '../../lib/shell.ts';
import { anyTarget } from '../../storage/fields.ts';

export const resizeRequest = z.object({
  command: z.literal('resize'),
  target: anyTarget,
  size: z.string(),
  template: z.optional(z.string()),
  /** The batch's `-l` selector. Stored so that running the same command again finds and resumes this operation. */
  selector: z.optional(z.string()),
  sourcePaused: z.optional(z.boolean()),
});

export type ResizeRequest = z.infer<typeof resizeRequest>;

/** A request without its target. */
export type Choices = Omit<ResizeRequest, 'command' | 'target'>;

/** The command that makes this request. */
export function resizeCommand(request: ResizeRequest): Invocation {
  // The command names the target that the selector found.
  const flags = asFlags<Choices>(request, {
    selector: null,
    template: 'template',
    size: 'size',
    ...STOPPING_FLAGS,
  });
  return asRepeat(shell`kubectl storage resize ${kubectlArgs(request.target)} ${flags}`);
}
