import * as z from 'zod/mini';
import { awaitRelease, awaitReleaseSchema } from './await-release.ts';
import { awaitSource, awaitSourceSchema } from './await-source.ts';
import { create, createSchema } from './create.ts';
import { deleteObject, deleteSchema } from './delete.ts';
import { edit, editSchema } from './edit.ts';
import { keepClaims, keepClaimsSchema } from './keep-claims.ts';
import { pause, pauseSchema, unpause, unpauseSchema } from './pause.ts';
import { rebind, rebindSchema } from './rebind.ts';
import { setOwners, setOwnersSchema } from './set-owners.ts';
import { setPolicy, setPolicySchema } from './set-policy.ts';
import { start, startSchema } from './start.ts';
import type { StepDefinition } from './step.ts';
import { stop, stopSchema } from './stop.ts';

export const stepSchema = z.discriminatedUnion('action', [
  awaitReleaseSchema,
  awaitSourceSchema,
  createSchema,
  deleteSchema,
  editSchema,
  keepClaimsSchema,
  pauseSchema,
  rebindSchema,
  setOwnersSchema,
  setPolicySchema,
  startSchema,
  stopSchema,
  unpauseSchema,
]);
export type Step = z.infer<typeof stepSchema>;

const DEFINITIONS: { [Action in Step['action']]: StepDefinition<Extract<Step, { action: Action }>> } = {
  'await-release': awaitRelease,
  'await-source': awaitSource,
  create,
  delete: deleteObject,
  edit,
  'keep-claims': keepClaims,
  pause,
  rebind,
  'set-owners': setOwners,
  'set-policy': setPolicy,
  start,
  stop,
  unpause,
};

export function definitionOf(step: Step): StepDefinition<Step> {
  return DEFINITIONS[step.action];
}
