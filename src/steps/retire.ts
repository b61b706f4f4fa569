import * as z from 'zod/mini';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { ClusterReader } from '../kube/client/cluster.ts';
import { ref } from '../kube/objects/kinds.ts';
import { sharedStorageFinder } from '../kube/objects/shared-storage.ts';
import type { Volume } from '../kube/objects/types.ts';
import { shell } from '../lib/shell.ts';
import { name, volumeName } from '../storage/fields.ts';
import {
  asSuccessor,
  hasCopy,
  holdingOfNewVolume,
  holdingSchema,
  isSuccessor,
  markRetired,
  RETIRED,
  retiredBySchema,
  retirementOf,
  setRetirement,
  verifiedCopyOn,
  WAS_EMPTY,
  withEvidence,
  type Holding,
  type Retirement,
} from '../storage/retirement.ts';
import { traitsOf } from '../storage/traits.ts';
import { defineStep, WRITES_AT_ONCE, writing, type ReadContext } from './step.ts';

const retireSchema = z.strictObject({
  action: z.literal('retire'),
  volume: volumeName,
  /**
   * The volume is retired only if its `claimRef` names one of these claims. Any other claim belongs to someone else.
   */
  claims: z.array(name),
  /** The volume that has taken its place. */
  successor: volumeName,
  /**
   * Set when a rollback retires the operation's new volume. The volume is retired only if it has this operation's
   * `WAS_EMPTY` mark.
   */
  onlyIfNew: z.optional(z.boolean()),
  /** The operation that replaced the volume, if not this one. */
  by: z.optional(retiredBySchema),
  /** With `by`: what the volume holds, if that is known. */
  holds: z.optional(holdingSchema),
});
type Retire = z.infer<typeof retireSchema>;

function isDue({ onlyIfNew }: Retire, volume: Volume, { stamp }: ReadContext): boolean {
  return !retirementOf(volume) && (!onlyIfNew || volume.metadata.annotations?.[WAS_EMPTY] === stamp.id);
}

async function hasLostClaim(
  { claims }: Retire,
  { spec }: Volume,
  { cluster }: ReadContext,
): Promise<boolean> {
  const { name = '', namespace, uid } = spec.claimRef ?? {};
  if (!claims.includes(name)) return false;
  const claim = await cluster.get(ref('PersistentVolumeClaim', name, namespace));
  return !claim || claim.metadata.uid !== uid || claim.metadata.deletionTimestamp !== undefined;
}

/** Volumes are listed once per run. That is enough, because a run retires all its volumes at the end. */
const sharerLookups = new WeakMap<ClusterReader, Promise<ReturnType<typeof sharedStorageFinder>>>();

/**
 * Whether another volume has the same storage, so that a pod could have written through it. Checked now, because that
 * volume may be gone when `cleanup` runs.
 */
async function hasSharer(volume: Volume, { cluster }: ReadContext): Promise<boolean> {
  const lookup =
    sharerLookups.get(cluster) ??
    ignoreStatus([403], cluster.list('PersistentVolume')).then((all = []) => sharedStorageFinder(all));
  sharerLookups.set(cluster, lookup);
  return (await lookup)(volume).length > 0;
}

async function holdingOf(
  step: Retire,
  volume: Volume,
  successor: Volume | undefined,
  view: ReadContext,
): Promise<Holding> {
  const { id, command } = view.stamp;
  if (step.by) return step.holds ?? 'unknown';
  if (step.onlyIfNew) return holdingOfNewVolume(volume, step.claims[0] ?? '', command);
  if (traitsOf(view.stamp).fillsNewVolume !== 'copy') return 'displaced';
  const copy = successor && verifiedCopyOn(successor);
  // If the volume has had another claim since its copy, a pod may have written through that.
  const isCopied = copy?.operation === id && copy.claimUid === volume.spec.claimRef?.uid;
  if (!isCopied || (await hasSharer(volume, view))) return 'unwatched';
  return copy.result?.unread ? 'unread' : 'moved';
}

export const retire = defineStep(retireSchema, {
  describe: ({ volume }) => `Mark pv/${volume} as retired, for a later cleanup`,
  kubectl: ({ volume, successor }) => [
    shell`kubectl annotate pv ${volume} ${`${RETIRED}=${JSON.stringify({ successor })}`}`,
  ],
  writes: ({ volume }) => [writing('patch', ref('PersistentVolume', volume))],
  reads: (_, namespace) => [{ verb: 'get', kind: 'PersistentVolumeClaim', namespace }],
  async isDone(step, view) {
    const live = await view.cluster.get(ref('PersistentVolume', step.volume));
    return !live || !isDue(step, live, view);
  },
  atOnce: WRITES_AT_ONCE,
  async run(step, context) {
    await context.change(ref('PersistentVolume', step.volume), async (draft) => {
      if (!isDue(step, draft, context) || !(await hasLostClaim(step, draft, context))) return;
      const successor = await context.cluster.get(ref('PersistentVolume', step.successor));
      const holds = await holdingOf(step, draft, successor, context);
      markRetired(
        draft,
        holds,
        successor ? asSuccessor(successor) : { name: step.successor },
        step.by ?? context.stamp,
      );
    });
  },
});

const skipSuccessorSchema = z.strictObject({
  action: z.literal('skip-successor'),
  volume: name,
  /** The volume's successor, which is about to be deleted because its data has moved on to a third volume. */
  successor: name,
});

/** If the volume's data is known to be on its successor: the volume's retirement mark, and that successor. */
async function copyOf(
  volume: Volume,
  { cluster }: ReadContext,
): Promise<{ mark: Retirement; on: Volume } | undefined> {
  const stored = retirementOf(volume);
  const on = stored && (await cluster.get(ref('PersistentVolume', stored.successor.name)));
  const mark = stored && withEvidence(stored, volume, on);
  return mark && on && hasCopy(mark) && isSuccessor(on, mark.successor) ? { mark, on } : undefined;
}

/**
 * After moves from A to B to C, points A's mark at C before B is deleted. Otherwise A would look like the only copy of
 * its data.
 */
export const skipSuccessor = defineStep(skipSuccessorSchema, {
  describe: ({ volume, successor }) => `Note on pv/${volume} where its data is once pv/${successor} is gone`,
  kubectl: ({ volume }) => [shell`kubectl edit pv ${volume}`],
  writes: ({ volume }) => [writing('patch', ref('PersistentVolume', volume))],
  reads: () => [],
  async isDone({ volume, successor }, { cluster }) {
    const live = await cluster.get(ref('PersistentVolume', volume));
    return !live || retirementOf(live)?.successor.name !== successor;
  },
  async run(step, context) {
    await context.change(ref('PersistentVolume', step.volume), async (draft) => {
      const own = await copyOf(draft, context);
      const next = own?.on.metadata.name === step.successor ? await copyOf(own.on, context) : undefined;
      if (own && next) setRetirement(draft, { ...own.mark, successor: next.mark.successor });
    });
  },
});
