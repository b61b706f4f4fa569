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
import { rebind, rebindSchema } from './rebind.ts';
import { setOwners, setOwnersSchema } from './set-owners.ts';
import { setPolicy, setPolicySchema } from './set-policy.ts';
import { snapshot, snapshotSchema } from './snapshot.ts';
import { start, startSchema } from './start.ts';
import type { StepDefinition } from './step.ts';
import { stop, stopSchema } from './stop.ts';

export const stepSchema = z.discriminatedUnion('action', [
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
  rebindSchema,
  setOwnersSchema,
  setPolicySchema,
  snapshotSchema,
  startSchema,
  stopSchema,
  unpauseSchema,
]);
export type Step = z.infer<typeof stepSchema>;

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
  rebind,
  'set-owners': setOwners,
  'set-policy': setPolicy,
  snapshot,
  start,
  stop,
  unpause,
};

export function definitionOf(step: Step): StepDefinition<Step> {
  return DEFINITIONS[step.action];
}
