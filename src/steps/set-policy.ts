import * as z from 'zod/mini';
import type { ClusterReader } from '../kube/client/cluster.ts';
import { ref } from '../kube/objects/kinds.ts';
import type { Volume } from '../kube/objects/types.ts';
import { POLICIES, policyOf } from '../kube/objects/volumes.ts';
import { Failure, RollbackRequired } from '../lib/errors.ts';
import { setAt } from '../lib/json.ts';
import { type Invocation, shell } from '../lib/shell.ts';
import { volumeName } from '../storage/fields.ts';
import { deletionHazard, ORIGINAL_POLICY } from '../storage/protection.ts';
import { stampOf } from '../storage/stamp.ts';
import { missingOwners } from './shared/owners.ts';
import { defineStep, WRITES_AT_ONCE, writing, type StepContext } from './step.ts';

const setPolicySchema = z.strictObject({
  action: z.literal('set-policy'),
  volume: volumeName,
  policy: z.enum(POLICIES),
  /** The policy that `retain --undo` restores. It is written in the same patch. */
  original: z.optional(z.enum(POLICIES)),
  /** The uid of the claim that the volume must be bound to when the operation first touches it. */
  boundTo: z.optional(z.string()),
  /** If a destructive policy is not safe, fail instead of keeping `Retain` with a notice. */
  required: z.optional(z.boolean()),
});
type SetPolicy = z.infer<typeof setPolicySchema>;

async function liveHazard(volume: Volume, cluster: ClusterReader): Promise<string | undefined> {
  const { name, namespace } = volume.spec.claimRef ?? {};
  const claim = name ? await cluster.get(ref('PersistentVolumeClaim', name, namespace)) : undefined;
  const missing = await missingOwners(cluster, claim?.metadata.ownerReferences ?? [], namespace);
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

export function policyCommand(volume: string, policy: string): Invocation {
  return shell`kubectl patch pv ${volume} -p ${JSON.stringify({ spec: { persistentVolumeReclaimPolicy: policy } })}`;
}

export const setPolicy = defineStep(setPolicySchema, {
  describe: ({ volume, policy }) => `Set pv/${volume} to ${policy}`,
  kubectl: ({ volume, policy }) => [policyCommand(volume, policy)],
  writes: ({ volume }) => [writing('patch', ref('PersistentVolume', volume))],
  reads: ({ policy }, namespace) =>
    policy === 'Retain' ? [] : [{ verb: 'get', kind: 'PersistentVolumeClaim', namespace }],
  async isDone({ volume, policy, original }, { cluster }) {
    const live = await cluster.get(ref('PersistentVolume', volume));
    if (!live) return false;
    return policyOf(live) === policy && live.metadata.annotations?.[ORIGINAL_POLICY] === original;
  },
  atOnce: WRITES_AT_ONCE,
  isPrecondition: ({ policy }) => policy === 'Retain',
  preview: ({ policy }, draft) => void ((draft as Volume).spec.persistentVolumeReclaimPolicy = policy),
  makesWorkFor: ['set-policy'],
  async run(step, context) {
    const volume = await context.change(ref('PersistentVolume', step.volume), (draft) =>
      applyPolicy(step, draft, context),
    );
    if (!volume && !context.rollingBack) throw new Failure(`pv/${step.volume} no longer exists.`);
  },
});
