import * as z from 'zod/mini';
import { volumeName } from '../bookkeeping/fields.ts';
import { deletionHazard, ORIGINAL_POLICY } from '../bookkeeping/protection.ts';
import { stampOf } from '../bookkeeping/stamp.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { ClusterReader } from '../kube/client/cluster.ts';
import { ref } from '../kube/objects/kinds.ts';
import type { Volume } from '../kube/objects/types.ts';
import { POLICIES, policyOf } from '../kube/objects/volumes.ts';
import { Failure, RollbackRequired } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import { setAt } from '../plumbing/json.ts';
import { WRITES_AT_ONCE, writing, type StepContext, type StepDefinition } from './step.ts';

export const setPolicySchema = z.strictObject({
  action: z.literal('set-policy'),
  volume: volumeName,
  policy: z.enum(POLICIES),
  /** What `retain --undo` is to restore afterwards; written in the same patch. */
  original: z.optional(z.enum(POLICIES)),
  /** The uid of the claim that the volume must be bound to when the operation first touches it. */
  boundTo: z.optional(z.string()),
  /** Fail, rather than stay `Retain` and say why, if a destructive policy is not safe. */
  required: z.optional(z.boolean()),
});
type SetPolicy = z.infer<typeof setPolicySchema>;

async function liveHazard(volume: Volume, cluster: ClusterReader): Promise<string | undefined> {
  const { name, namespace } = volume.spec.claimRef ?? {};
  const claim = name ? await cluster.get(ref('PersistentVolumeClaim', name, namespace)) : undefined;
  const missing: string[] = [];
  for (const owner of claim?.metadata.ownerReferences ?? []) {
    const live = await ignoreStatus([403], cluster.getOwner(owner, namespace));
    if (live?.metadata.uid !== owner.uid || live.metadata.deletionTimestamp) missing.push(owner.uid);
  }
  return deletionHazard(volume, claim, missing);
}

export async function applyPolicy(
  step: Omit<SetPolicy, 'action'>,
  volume: Volume,
  context: StepContext,
): Promise<void> {
  const isBound = volume.status?.phase === 'Bound' && volume.spec.claimRef?.uid === step.boundTo;
  if (step.boundTo && !isBound && !stampOf(volume, context.stamp)) {
    throw new RollbackRequired(
      `pv/${step.volume} is no longer bound to the claim that the plan was made for.`,
    );
  }
  if (step.policy !== 'Retain' && policyOf(volume) !== step.policy) {
    const hazard = await liveHazard(volume, context.cluster);
    if (hazard) {
      const message = `pv/${step.volume} stays ${policyOf(volume)}: ${hazard}, so ${step.policy} could destroy the disk at once.`;
      if (step.required) throw new Failure(message);
      return context.notice(message);
    }
  }
  volume.spec.persistentVolumeReclaimPolicy = step.policy;
  setAt(volume, ['metadata', 'annotations', ORIGINAL_POLICY], step.original);
}

/** The one step that writes a reclaim policy. */
export const setPolicy: StepDefinition<SetPolicy> = {
  describe: ({ volume, policy }) => `Set pv/${volume} to ${policy}`,
  kubectl: ({ volume, policy }) => [
    shell`kubectl patch pv ${volume} -p ${JSON.stringify({ spec: { persistentVolumeReclaimPolicy: policy } })}`,
  ],
  writes: ({ volume }) => [writing('patch', ref('PersistentVolume', volume))],
  reads: ({ policy }, namespace) =>
    policy === 'Retain' ? [] : [{ verb: 'get', kind: 'PersistentVolumeClaim', namespace }],
  async isDone({ volume, policy, original }, { cluster }) {
    const live = await cluster.get(ref('PersistentVolume', volume));
    return (
      live !== undefined &&
      policyOf(live) === policy &&
      live.metadata.annotations?.[ORIGINAL_POLICY] === original
    );
  },
  atOnce: WRITES_AT_ONCE,
  isPrecondition: ({ policy }) => policy === 'Retain',
  preview: ({ policy }, draft) => void ((draft as Volume).spec.persistentVolumeReclaimPolicy = policy),
  makesWorkFor: 'set-policy',
  async run(step, context) {
    const volume = await context.change(ref('PersistentVolume', step.volume), (draft) =>
      applyPolicy(step, draft, context),
    );
    if (!volume && !context.undoing) throw new Failure(`pv/${step.volume} no longer exists.`);
  },
};
