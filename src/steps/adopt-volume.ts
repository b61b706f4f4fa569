import * as z from 'zod/mini';
import { deletionAdvice } from '../storage/cleanup-commands.ts';
import { claimTarget, name } from '../storage/fields.ts';
import { placeholder } from '../storage/placeholders.ts';
import { holdingOfNewVolume, WAS_EMPTY } from '../storage/retirement.ts';
import { isTarget } from '../storage/stamp.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { ClusterReader } from '../kube/client/cluster.ts';
import { kindName, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import type { Volume } from '../kube/objects/types.ts';
import { storagePath } from '../kube/objects/volumes.ts';
import { RollbackRequired } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { setAt } from '../lib/json.ts';
import { awaitBound } from './create.ts';
import { endsInTime } from './shared/backoff.ts';
import { giveSpareBack } from './return-spare.ts';
import { assertFilledFromSource } from './shared/origin.ts';
import { defineStep, watching, writing, type StepContext } from './step.ts';

/** How long a rollback waits for a volume that may still be provisioning. The driver may never create it. */
const LATE_VOLUME_MS = 5000;

const adoptVolumeSchema = z.strictObject({
  action: z.literal('adopt-volume'),
  /** A claim that the plan creates. */
  claim: claimTarget,
  /** The number in the volume's placeholder. */
  number: z.number(),
  /** The volume whose files the new volume will receive. */
  oldVolume: z.optional(name),
});
type AdoptVolume = z.infer<typeof adoptVolumeSchema>;

async function volumeOf({ claim }: AdoptVolume, context: StepContext): Promise<string | undefined> {
  const read = async () => {
    const live = await context.cluster.get(claim);
    return live && isTarget(live, claim, context.stamp) ? live.spec : undefined;
  };
  const before = await read();
  if (before?.volumeName ?? (!before && context.rollingBack)) return before?.volumeName;
  if (context.rollingBack) await endsInTime(awaitBound(claim, context, LATE_VOLUME_MS));
  else await awaitBound(claim, context);
  return (await read())?.volumeName;
}

/**
 * Volumes are listed once per run. That is enough, because a run provisions all its volumes before it adopts the first.
 */
const volumeLists = new WeakMap<ClusterReader, Promise<{ name: string; path?: string }[]>>();

/** Keeps only names and paths, because the list is held until the run ends, and many runs may be under way. */
async function listStoragePaths(cluster: ClusterReader): Promise<{ name: string; path?: string }[]> {
  const volumes = (await ignoreStatus([403], cluster.list('PersistentVolume'))) ?? [];
  return volumes.map((volume) => ({ name: volume.metadata.name, path: storagePath(volume) }));
}

/**
 * Fails if the new volume shares its storage with another. A provisioner that names folders after claims reuses a
 * folder that already exists.
 */
export async function assertOwnStorage(
  volume: Volume,
  { oldVolume }: Pick<AdoptVolume, 'oldVolume'>,
  { cluster }: StepContext,
): Promise<void> {
  const path = storagePath(volume);
  if (!path) return;
  if (!volumeLists.has(cluster)) volumeLists.set(cluster, listStoragePaths(cluster));
  const old = oldVolume ? await cluster.get(ref('PersistentVolume', oldVolume)) : undefined;
  const oldPath = old && storagePath(old);
  const other =
    oldPath && (path.startsWith(oldPath) || oldPath.startsWith(path))
      ? old.metadata
      : (await volumeLists.get(cluster))?.find(
          (one) => one.name !== volume.metadata.name && one.path === path,
        );
  if (other)
    throw new RollbackRequired(
      `The new volume, ${kindName(volume)}, shares its storage with pv/${other.name}.`,
      ['Choose a class that gives each claim a folder of its own.'],
    );
}

async function reportRetainedVolume(
  { claim, oldVolume }: AdoptVolume,
  name: string | undefined,
  context: StepContext,
): Promise<void> {
  const volume = name && (await context.cluster.get(ref('PersistentVolume', name)));
  if (!volume) return;
  const holds = holdingOfNewVolume(volume, claim.name, context.stamp.command);
  const fix =
    volume.metadata.annotations?.[WAS_EMPTY] === context.stamp.id
      ? oldVolume
        ? deletionAdvice(context.namespace, volume.metadata.name, holds)
        : []
      : [
          'The operation did not confirm that the volume was empty, so its files may be in use elsewhere. Leave its policy at Retain.',
        ];
  context.notice(`The new volume, ${kindName(volume)}, is retained.`, fix);
}

/**
 * Records which volume was provisioned for a new claim, and stamps it so that later steps may change it. If the claim
 * has a `dataSource`, the volume must come from that.
 */
export const adoptVolume = defineStep(adoptVolumeSchema, {
  describe: ({ claim, number }) =>
    `Record the volume of ${kindName(claim)}, shown here as ${placeholder('NEW-VOLUME', number)}`,
  kubectl: ({ claim }) => [shell`kubectl get ${kubectlArgs(claim)} -o jsonpath={.spec.volumeName}`],
  writes: ({ number }) => [writing('patch', ref('PersistentVolume', placeholder('NEW-VOLUME', number)))],
  reads: ({ claim }) => watching(['PersistentVolumeClaim'], claim.namespace),
  async isDone({ claim }, { cluster }) {
    const live = await cluster.get(claim);
    return !live || live.spec.volumeName !== undefined;
  },
  async run(step, context) {
    const key = placeholder('NEW-VOLUME', step.number);
    const name = await volumeOf(step, context);
    if (!context.rollingBack) await assertFilledFromSource(step.claim, context);
    // No step uses a volume before its name is recorded. Until then a spare volume is unchanged, and can be given back.
    else if (!context.names.of(key) && (await giveSpareBack(step.claim, context))) return;
    if (name) {
      await context.names.set(key, name);
      const mark = async (draft: Volume): Promise<void> => {
        if (context.rollingBack) return;
        await assertOwnStorage(draft, step, context);
        setAt(draft, ['metadata', 'annotations', WAS_EMPTY], context.stamp.id);
      };
      await context.change(ref('PersistentVolume', name), mark, { stamp: true });
    }
    if (context.rollingBack) await reportRetainedVolume(step, context.names.of(key), context);
  },
});
