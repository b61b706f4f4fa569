import * as z from 'zod/mini';
import { adoptVolume } from './adopt-volume.ts';
import { awaitAttributes, setAttributes } from './attributes.ts';
import { awaitAdoption } from './await-adoption.ts';
import { awaitCapacity } from './await-capacity.ts';
import { awaitJobs } from './await-jobs.ts';
import { awaitOwner } from './await-owner.ts';
import { awaitRelease } from './await-release.ts';
import { awaitReplica } from './await-replica.ts';
import { awaitSnapshot } from './await-snapshot.ts';
import { awaitSource } from './await-source.ts';
import { confirmCopy } from './confirm-copy.ts';
import { copyBySnapshot } from './copy-by-snapshot.ts';
import { borrowVolume, returnVolume } from './copy-to/borrow-volume.ts';
import { copyToClaim } from './copy-to/copy-to-claim.ts';
import { discardCopy } from './copy-to/discard-copy.ts';
import { dropPermit } from './copy-to/drop-permit.ts';
import { confirmStopped, leaveStopped } from './copy-to/leave-stopped.ts';
import { copyIn, copyOut, discardFiles, nameFiles } from './copy-to/local.ts';
import { confirmClaims } from './copy-to/confirm-claims.ts';
import { confirmNames, nameCopy } from './copy-to/name-copy.ts';
import { openCopy } from './copy-to/open-copy.ts';
import { confirmIdle } from './copy-to/writers.ts';
import { copy } from './copy.ts';
import { create } from './create.ts';
import { deleteFinished } from './delete-finished.ts';
import { deleteScratch } from './delete-scratch.ts';
import { deleteSnapshots } from './delete-snapshots.ts';
import { awaitDeletion, deleteVolume } from './delete-volume.ts';
import { deleteObject } from './delete.ts';
import { edit } from './edit.ts';
import { evict, releasePod } from './evict.ts';
import { keepClaims } from './keep-claims.ts';
import { leavePaused, pause, unpause } from './pause.ts';
import { protectClaims, unprotectClaims } from './protect-claims.ts';
import { clearProof, proveDisk, tryProof } from './prove-disk.ts';
import { rebind } from './rebind.ts';
import { removeRecord } from './remove-record.ts';
import { redescribe } from './replace-volume.ts';
import { repoint } from './repoint.ts';
import { retire, skipSuccessor } from './retire.ts';
import { returnSpare } from './return-spare.ts';
import { roll } from './roll.ts';
import { setOwners } from './set-owners.ts';
import { setPolicy } from './set-policy.ts';
import { snapshot } from './snapshot.ts';
import { start } from './start.ts';
import type { StepDefinition } from './step.ts';
import { stop } from './stop.ts';
import { tryMount } from './try-mount.ts';
import { trySnapshot } from './try-snapshot.ts';
import { createTwin, removeTwin } from './twin.ts';

const DEFINITIONS = {
  'adopt-volume': adoptVolume,
  'await-adoption': awaitAdoption,
  'await-attributes': awaitAttributes,
  'await-capacity': awaitCapacity,
  'await-deletion': awaitDeletion,
  'await-jobs': awaitJobs,
  'await-owner': awaitOwner,
  'await-release': awaitRelease,
  'await-replica': awaitReplica,
  'await-snapshot': awaitSnapshot,
  'await-source': awaitSource,
  'borrow-volume': borrowVolume,
  'clear-proof': clearProof,
  'confirm-copy': confirmCopy,
  'confirm-idle': confirmIdle,
  copy,
  'copy-by-snapshot': copyBySnapshot,
  'copy-in': copyIn,
  'copy-out': copyOut,
  'copy-to-claim': copyToClaim,
  create,
  'create-twin': createTwin,
  delete: deleteObject,
  'delete-finished': deleteFinished,
  'delete-scratch': deleteScratch,
  'delete-snapshots': deleteSnapshots,
  'delete-volume': deleteVolume,
  'discard-copy': discardCopy,
  'discard-files': discardFiles,
  'drop-permit': dropPermit,
  edit,
  evict,
  'keep-claims': keepClaims,
  'leave-paused': leavePaused,
  'leave-stopped': leaveStopped,
  'confirm-stopped': confirmStopped,
  'confirm-claims': confirmClaims,
  'confirm-names': confirmNames,
  'name-copy': nameCopy,
  'name-files': nameFiles,
  'open-copy': openCopy,
  pause,
  'protect-claims': protectClaims,
  'prove-disk': proveDisk,
  rebind,
  'release-pod': releasePod,
  'remove-record': removeRecord,
  'remove-twin': removeTwin,
  'replace-volume': redescribe,
  repoint,
  retire,
  'return-spare': returnSpare,
  'return-volume': returnVolume,
  roll,
  'set-attributes': setAttributes,
  'set-owners': setOwners,
  'set-policy': setPolicy,
  'skip-successor': skipSuccessor,
  snapshot,
  start,
  stop,
  'try-mount': tryMount,
  'try-proof': tryProof,
  'try-snapshot': trySnapshot,
  unpause,
  'unprotect-claims': unprotectClaims,
};
export type Step = z.infer<(typeof DEFINITIONS)[keyof typeof DEFINITIONS]['schema']>;

export type StepOf<Action extends Step['action']> = Extract<Step, { action: Action }>;

/** Whether the step puts the data of a stopped application on its new volume. */
export function isFinalPass<S extends Step>(
  step: S,
): step is Extract<S, { action: 'copy' | 'copy-by-snapshot' }> {
  return step.action === 'copy-by-snapshot' || (step.action === 'copy' && step.pass === 'final');
}

/** The schema of any step, plus these fields. An unknown field is refused, since ignoring it could be unsafe. */
export function stepSchemaWith<Shape extends z.core.$ZodShape>(
  shape: Shape,
): z.ZodMiniType<Step & z.infer<z.ZodMiniObject<Shape>>> {
  const options = Object.values(DEFINITIONS).map(({ schema }) =>
    z.strictObject({ ...schema.shape, ...shape }),
  );
  return z.discriminatedUnion('action', options as never);
}

export function definitionOf(step: Step): StepDefinition<Step> {
  return DEFINITIONS[step.action];
}
