import * as z from 'zod/mini';
import { claimTarget, disk, podTarget, volumeName } from '../bookkeeping/fields.ts';
import { kindName, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import { concerns, type ObservedPod } from '../kube/objects/release.ts';
import { RollbackRequired } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import { parseJson, setAt } from '../plumbing/json.ts';
import { releaseReads } from './await-release.ts';
import { boundClaim } from './shared/bound-claim.ts';
import type { ReadContext, StepContext, StepDefinition } from './step.ts';

/** On a new volume, for as long as it holds a verified copy. */
const VERIFIED = `${OUR_PREFIX}verified-copy`;
const verifiedSchema = z.object({ operation: z.string(), afterPods: z.array(z.string()) });

export const copyFields = {
  pod: podTarget,
  /** The old claim and its volume. */
  from: claimTarget,
  disk,
  /** The temporary claim and the new volume. */
  to: claimTarget,
  volume: volumeName,
};

export const confirmCopySchema = z.strictObject({ action: z.literal('confirm-copy'), ...copyFields });
type ConfirmCopy = z.infer<typeof confirmCopySchema>;
type CopyFields = Omit<ConfirmCopy, 'action'>;

/** The uids of the pods that had stopped before the verified copy began; undefined if there is no such copy. */
export async function verifiedAfter(
  { volume }: CopyFields,
  { cluster, stamp }: ReadContext,
): Promise<string[] | undefined> {
  const live = await cluster.get(ref('PersistentVolume', volume));
  const { data } = verifiedSchema.safeParse(parseJson(live?.metadata.annotations?.[VERIFIED]));
  return data?.operation === stamp.id ? data.afterPods : undefined;
}

export async function recordVerified(
  { volume }: CopyFields,
  context: StepContext,
  afterPods: string[] | undefined,
): Promise<void> {
  const record = afterPods && JSON.stringify({ operation: context.stamp.id, afterPods });
  await context.change(ref('PersistentVolume', volume), (draft) =>
    setAt(draft, ['metadata', 'annotations', VERIFIED], record),
  );
}

/** Every pod but the copy's own that has been seen on a node with the old claim, gone ones too. */
export function podsSeenOn({ pod, disk }: CopyFields, { release }: StepContext): ObservedPod[] {
  return release.sightings.filter((observed) => concerns(disk, observed) && observed.name !== pod.name);
}

export function assertUndisturbed(step: CopyFields, context: StepContext, earlier: string[]): void {
  const intruder = podsSeenOn(step, context).find(({ uid }) => !earlier.includes(uid));
  if (intruder) {
    throw new RollbackRequired(
      `Someone started pod/${intruder.name} on ${kindName(step.from)}, so the copy may lack what it wrote.`,
    );
  }
}

/** Comes once the old claim can no longer be mounted, and before the new volume takes its name. */
export const confirmCopy: StepDefinition<ConfirmCopy> = {
  describe: ({ from }) => `See that no pod has used ${kindName(from)} since`,
  kubectl: ({ from }) => [shell`kubectl describe ${kubectlArgs(from)}`],
  writes: () => [],
  reads: (_, namespace) => releaseReads(namespace),
  disks: ({ disk }) => [disk],
  isDone: async ({ to, volume }, view) => !(await boundClaim(to, volume, view)),
  async run(step, context) {
    const { cluster, namespace, release } = context;
    const [temporary, earlier, pods] = await Promise.all([
      boundClaim(step.to, step.volume, context),
      verifiedAfter(step, context),
      cluster.list('Pod', { namespace }),
    ]);
    if (!earlier) throw new RollbackRequired(`pv/${step.volume} does not hold a verified copy.`);
    // From here on, pods that name the claim are on the new volume.
    if (!temporary) return;
    // A watch may lag behind this list.
    release.podHolds([step.disk], pods);
    assertUndisturbed(step, context, earlier);
  },
};
