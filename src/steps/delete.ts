import * as z from 'zod/mini';
import type { Cluster } from '../cluster/cluster.ts';
import { Failure } from '../model/errors.ts';
import { fingerprint } from '../model/fingerprint.ts';
import { address, ref, refOf, spell } from '../model/kinds.ts';
import type { Claim, KubeObject, Workload } from '../model/objects.ts';
import { shell } from '../model/shell.ts';
import { stampOf, type Stamp } from '../model/stamp.ts';
import { policyOf } from '../model/volumes.ts';
import { anyTarget } from '../model/fields.ts';
import { watching, writing, type StepContext, type StepDefinition } from './step.ts';

export const deleteSchema = z.object({
  action: z.literal('delete'),
  /** Deleted only if it has this uid, or was created from the manifest `made`. */
  object: anyTarget,
  made: z.optional(z.string()),
  remark: z.optional(z.string()),
  /** Of a workload as planned: one that has been edited since is not deleted. */
  fingerprint: z.optional(z.string()),
  replicas: z.optional(z.number()),
  orphan: z.optional(z.boolean()),
  /** Wait until it is gone, for a later step that needs its name or its share of a quota. */
  wait: z.optional(z.boolean()),
});
type Delete = z.infer<typeof deleteSchema>;

function isMeant(live: KubeObject, { object, made }: Delete, stamp: Stamp): boolean {
  return live.metadata.uid === object.uid || (made !== undefined && stampOf(live, stamp)?.made === made);
}

async function assertDiskOutlives(claim: Claim, cluster: Cluster): Promise<void> {
  const { volumeName } = claim.spec;
  const volume = volumeName ? await cluster.get(ref('PersistentVolume', volumeName)) : undefined;
  if (!volume || policyOf(volume) === 'Retain') return;
  const boundTo = volume.spec.claimRef?.uid;
  if (boundTo !== undefined && boundTo !== claim.metadata.uid) return;
  throw new Failure(
    `${spell(volume)} is ${policyOf(volume)}, so deleting ${spell(claim)} would destroy the disk.`,
    [
      'Find out what changed the policy, set it to Retain, and resume:',
      shell`kubectl patch ${spell(volume)} -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`,
    ],
  );
}

function isAsPlanned(live: KubeObject, step: Delete, context: StepContext): boolean {
  if (!step.fingerprint || live.metadata.deletionTimestamp) return true;
  const workload = live as Workload;
  const isScaled = step.replicas !== undefined && workload.spec.replicas !== step.replicas;
  if (!isScaled && fingerprint(workload) === step.fingerprint) return true;
  const message = `${spell(live)} has been ${isScaled ? 'scaled' : 'edited'} since the plan, and deleting it would lose the edit.`;
  if (!context.undoing) {
    throw new Failure(message, [
      step.orphan
        ? 'A rollback keeps the edit; then run the command again to plan with it.'
        : 'Make the same edit to its replacement, delete it yourself, and resume. A rollback keeps the edit.',
    ]);
  }
  context.notice(`${message} It is left as it is.`);
  return false;
}

export async function awaitGone(object: KubeObject, context: StepContext): Promise<void> {
  const { name, namespace, uid } = object.metadata;
  const list = context.cluster.live(refOf(object).kind, namespace);
  const next = [
    'A finalizer holds it. For a claim: any pod that names it, a finished one too, or a snapshot or clone that is not ready.',
    shell`kubectl describe ${address(object)}`,
  ];
  await context.until({
    lists: [list],
    outstanding: () =>
      list.find(name)?.metadata.uid === uid
        ? { what: `${spell(object)} is still being deleted`, next }
        : undefined,
  });
}

export const deleteObject: StepDefinition<Delete> = {
  describe: ({ object, remark }) => `Delete ${spell(object)}${remark ? ` ${remark}` : ''}`,
  kubectl: ({ object, orphan }) => [
    shell`kubectl delete ${address(object)} ${orphan ? ['--cascade=orphan'] : []}`,
  ],
  writes: ({ object }) => [writing('delete', object)],
  reads: ({ object, wait }) => [
    ...(wait ? watching([object.kind], object.namespace) : []),
    ...(object.kind === 'PersistentVolumeClaim' ? [{ verb: 'get', kind: 'PersistentVolume' } as const] : []),
  ],
  async isDone(step, { cluster, stamp }) {
    const live = await cluster.get(step.object);
    return !live || !isMeant(live, step, stamp);
  },
  async run(step, context) {
    const confirm = async (live: KubeObject): Promise<boolean> => {
      if (!isMeant(live, step, context.stamp)) return false;
      if (live.kind === 'PersistentVolumeClaim') await assertDiskOutlives(live as Claim, context.cluster);
      return isAsPlanned(live, step, context);
    };
    const deleted = await context.remove(step.object, confirm, step.orphan ? 'Orphan' : undefined);
    if (deleted && step.wait) await awaitGone(deleted, context);
  },
};
