import type { z } from 'zod/mini';
import type { Request } from '../engine/plan/request.ts';
import { type Journal, Damaged } from '../engine/journal/read.ts';
import type { PlannedStep } from '../engine/plan/plan.ts';
import { Refusal } from '../lib/errors.ts';
import type { Planner } from '../planning/planner.ts';
import type { RecoveryRules } from '../recovery/context.ts';
import { type Traits, declareTraits } from '../storage/traits.ts';

/**
 * What the shared code knows about a command that has a journal. Each such command defines this in its `operation.ts`.
 */
export interface OperationDefinition<R extends Request = Request> extends Planner<R>, RecoveryRules {
  request: z.ZodMiniType<R>;
  traits: Traits;
  /** Whether the step changes something that Helm or Git must be given too, before `finish` unpauses them. */
  needsChangeInSource?(step: PlannedStep): boolean;
  /** Why the request cannot be planned again from the journal alone, if it cannot. */
  whyNotRepeatable?(request: R): Refusal | undefined;
}

const definitions = new Map<string, OperationDefinition>();

export function declareOperations(byCommand: [string, OperationDefinition][]): void {
  for (const [command, definition] of byCommand) definitions.set(command, definition);
  declareTraits(new Map(byCommand.map(([command, { traits }]) => [command, traits])));
}

/** The definition of the command that wrote a journal. */
export function operationOf({ plan: { request }, configMap }: Journal): OperationDefinition {
  const definition = definitions.get(request.command);
  if (!definition?.request.safeParse(request).success)
    throw new Damaged(configMap, 'plan.request is not valid');
  return definition;
}
