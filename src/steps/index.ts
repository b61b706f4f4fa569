import * as z from 'zod/mini';
import { adoptVolume, adoptVolumeSchema } from './adopt-volume.ts';
import { awaitCapacity, awaitCapacitySchema } from './await-capacity.ts';
import { awaitRelease, awaitReleaseSchema } from './await-release.ts';
import { awaitSource, awaitSourceSchema } from './await-source.ts';
import { confirmCopy, confirmCopySchema } from './confirm-copy.ts';
import { copy, copySchema } from './copy.ts';
import { create, createSchema } from './create.ts';
import { deleteObject, deleteSchema } from './delete.ts';
import { edit, editSchema } from './edit.ts';
import { keepClaims, keepClaimsSchema } from './keep-claims.ts';
import { pause, pauseSchema, unpause, unpauseSchema } from './pause.ts';
import {
  protectClaims,
  protectClaimsSchema,
  unprotectClaims,
  unprotectClaimsSchema,
} from './protect-claims.ts';
import { rebind, rebindSchema } from './rebind.ts';
import { setOwners, setOwnersSchema } from './set-owners.ts';
import { setPolicy, setPolicySchema } from './set-policy.ts';
import { snapshot, snapshotSchema } from './snapshot.ts';
import { start, startSchema } from './start.ts';
import type { StepDefinition } from './step.ts';
import { stop, stopSchema } from './stop.ts';

const SCHEMAS = [
  adoptVolumeSchema,
  awaitCapacitySchema,
  awaitReleaseSchema,
  awaitSourceSchema,
  confirmCopySchema,
  copySchema,
  createSchema,
  deleteSchema,
  editSchema,
  keepClaimsSchema,
  pauseSchema,
  protectClaimsSchema,
  rebindSchema,
  setOwnersSchema,
  setPolicySchema,
  snapshotSchema,
  startSchema,
  stopSchema,
  unpauseSchema,
  unprotectClaimsSchema,
] as const;
export type Step = z.infer<(typeof SCHEMAS)[number]>;

/** Any step, with these fields besides its own. One with any other field is refused: it might have mattered. */
export function stepSchemaWith<Shape extends z.core.$ZodShape>(
  shape: Shape,
): z.ZodMiniType<Step & z.infer<z.ZodMiniObject<Shape>>> {
  const options = SCHEMAS.map((schema) => z.strictObject({ ...schema.shape, ...shape }));
  return z.discriminatedUnion('action', options as never);
}

const DEFINITIONS: { [Action in Step['action']]: StepDefinition<Extract<Step, { action: Action }>> } = {
  'adopt-volume': adoptVolume,
  'await-capacity': awaitCapacity,
  'await-release': awaitRelease,
  'await-source': awaitSource,
  'confirm-copy': confirmCopy,
  copy,
  create,
  delete: deleteObject,
  edit,
  'keep-claims': keepClaims,
  pause,
  'protect-claims': protectClaims,
  rebind,
  'set-owners': setOwners,
  'set-policy': setPolicy,
  snapshot,
  start,
  stop,
  unpause,
  'unprotect-claims': unprotectClaims,
};

export function definitionOf(step: Step): StepDefinition<Step> {
  return DEFINITIONS[step.action];
}
