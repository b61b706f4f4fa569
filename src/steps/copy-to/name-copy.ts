import * as z from 'zod/mini';
import { ref, type Write, kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { CannotResume, Failure } from '../../lib/errors.ts';
import { setAt } from '../../lib/json.ts';
import { shell } from '../../lib/shell.ts';
import { deleteObject } from '../delete.ts';
import { applyPolicy } from '../set-policy.ts';
import { isBound } from '../shared/claims.ts';
import { type StepContext, writing, defineStep, WRITES_AT_ONCE } from '../step.ts';
import { removeStamp, isTarget } from '../../storage/stamp.ts';
import { unfinishedCopyOn, UNFINISHED_COPY } from '../../storage/unfinished-copy.ts';
import {
  destination,
  type Destination,
  volumeBehind,
  handVolume,
  ITS_VOLUME,
  nameOfCopy,
  commandsAt,
  accessTo,
  verificationOf,
  workAt,
} from './destination.ts';

const nameCopySchema = z.strictObject({ action: z.literal('name-copy'), destination });

/** The volume that the operation has taken or made, under whichever claim has it. */
export async function volumeOfCopy(at: Destination, there: StepContext): Promise<Volume | undefined> {
  return (await volumeBehind(at.temporary, there)) ?? volumeBehind(at.claim, there);
}

/** Whether an earlier run has verified the copy, and has bound its volume to the claim that the user named. */
export async function hasItsName(at: Destination, there: StepContext): Promise<boolean> {
  if (!verificationOf(at, there.verified.all)) return false;
  return (await volumeOfCopy(at, there))?.spec.claimRef?.name === at.claim.name;
}

export function deleteMade(at: Destination, which: 'claim' | 'temporary', there: StepContext): Promise<void> {
  const object = { ...at[which], uid: undefined };
  return deleteObject.run({ action: 'delete', object, made: at.manifests[which], wait: true }, there);
}

/** Binds the volume to the claim that the user named, and leaves no trace of the operation on it. */
export async function giveName(at: Destination, { metadata }: Volume, there: StepContext): Promise<void> {
  await handVolume(at, 'claim', metadata.name, there);
  await deleteMade(at, 'temporary', there);
  await there.change(ref('PersistentVolume', metadata.name), async (draft) => {
    const mark = unfinishedCopyOn(draft, there.stamp);
    if (!mark) return;
    if (at.restoresPolicy) await applyPolicy({ ...mark, volume: metadata.name }, draft, there);
    setAt(draft, ['metadata', 'annotations', UNFINISHED_COPY], undefined);
    // The stamp would block those who cannot read the journal, which may be in another namespace.
    removeStamp(draft, there.stamp);
  });
}

/** A StatefulSet that is deployed too early creates its own claim of that name. */
export async function isNameTaken(at: Destination, { cluster, stamp }: StepContext): Promise<boolean> {
  const live = await cluster.get(at.claim);
  return live !== undefined && !live.metadata.deletionTimestamp && !isTarget(live, at.claim, stamp);
}

async function assertNameFree(at: Destination, there: StepContext): Promise<void> {
  if (!(await isNameTaken(at, there))) return;
  throw new Failure(`Someone has created ${nameOfCopy(at)} meanwhile, so the copy cannot have that name.`, [
    `The whole copy is in ${kindName(at.temporary)}. Stop what uses the other claim, rename or delete that, and resume:`,
    shell`kubectl describe ${kubectlArgs(at.claim)}`,
  ]);
}

const confirmNamesSchema = z.strictObject({ action: z.literal('confirm-names'), destination });

/** With several copies, these steps all come before the first gets its name, so that none is named without the others. */
export const confirmNames = defineStep(confirmNamesSchema, {
  describe: ({ destination: at }) => `Check that nobody has created ${nameOfCopy(at)} meanwhile`,
  kubectl: ({ destination: at }) =>
    commandsAt(at, [shell`kubectl get ${kubectlArgs(at.claim)} --ignore-not-found`]),
  writes: () => [],
  reads: () => [],
  atDestination: ({ destination: at }) => accessTo(at, []),
  atOnce: WRITES_AT_ONCE,
  run: ({ destination: at }, context) => workAt(at, context, (there) => assertNameFree(at, there)),
});

export function namingWrites(at: Destination): Write[] {
  return [
    ...(at.claim.uid ? [] : [writing('create', at.claim)]),
    writing('patch', ITS_VOLUME),
    writing('patch', at.claim),
    writing('delete', at.temporary),
  ];
}

export const nameCopy = defineStep(nameCopySchema, {
  describe: ({ destination: at }) =>
    `Give the copy its name, ${nameOfCopy(at)}, and delete ${kindName(at.temporary)}`,
  kubectl: ({ destination: at }) =>
    commandsAt(at, [shell`kubectl storage rename ${kubectlArgs(at.temporary)} ${at.claim.name}`]),
  writes: () => [],
  reads: () => [],
  atDestination: ({ destination: at }) => accessTo(at, namingWrites(at)),
  atOnce: WRITES_AT_ONCE,
  run: ({ destination: at }, context) =>
    workAt(at, context, async (there) => {
      await assertNameFree(at, there);
      const volume = await volumeOfCopy(at, there);
      if (volume && unfinishedCopyOn(volume, there.stamp)?.isFilling) return giveName(at, volume, there);
      if (!volume || !(await isBound(at.claim, volume.metadata.name, there)))
        throw new CannotResume(`${kindName(at.temporary)}${at.place}, which had the copy, has been deleted.`);
    }),
});
