import * as z from 'zod/mini';
import { name, volumeName } from '../bookkeeping/fields.ts';
import { markRetired, RETIRED, retiredBySchema, retirementOf, WAS_EMPTY } from '../bookkeeping/retirement.ts';
import { ref } from '../kube/objects/kinds.ts';
import type { Volume } from '../kube/objects/types.ts';
import { shell } from '../messages/shell.ts';
import { defineStep, WRITES_AT_ONCE, writing, type ReadContext } from './step.ts';

const retireSchema = z.strictObject({
  action: z.literal('retire'),
  volume: volumeName,
  /** Its `claimRef` must name one of these. Any other claim is someone else's. */
  claims: z.array(name),
  /** The volume that has taken its place. */
  successor: volumeName,
  /** For the new volume of an operation that is rolled back: only if that operation saw that it held nothing of anyone's. */
  onlyIfNew: z.optional(z.boolean()),
  /** The operation that left it, if that is another than this one. */
  by: z.optional(retiredBySchema),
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
      if (isDue(step, draft, context) && (await hasLostClaim(step, draft, context)))
        markRetired(draft, step.successor, step.by ?? context.stamp);
    });
  },
});
