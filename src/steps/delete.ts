import * as z from 'zod/mini';
import { anyTarget } from '../bookkeeping/fields.ts';
import { departureFromPlan, RESUME_WITH_IT } from '../bookkeeping/fingerprint.ts';
import { stampOf, type Stamp } from '../bookkeeping/stamp.ts';
import type { ClusterReader } from '../kube/client/cluster.ts';
import { kindName, kubectlArgs, ref, refOf, sameRef } from '../kube/objects/kinds.ts';
import type { Claim, KubeObject, StatefulSet, Workload } from '../kube/objects/types.ts';
import { policyOf } from '../kube/objects/volumes.ts';
import { withClaimTemplates } from '../manifests/statefulsets.ts';
import { CannotResume, Failure } from '../messages/errors.ts';
import { shell } from '../messages/shell.ts';
import { retainVolumeOf } from './protect-claims.ts';
import { watching, writing, type StepContext, type StepDefinition } from './step.ts';

export const deleteSchema = z.strictObject({
  action: z.literal('delete'),
  /** Deleted only if it has this uid, or was created from the manifest `made`. */
  object: anyTarget,
  made: z.optional(z.string()),
  remark: z.optional(z.string()),
  /** Of a workload as planned: one that has been edited since is not deleted. */
  fingerprint: z.optional(z.string()),
  replicas: z.optional(z.number()),
  /** For a StatefulSet that is created again with other claim templates. Its edits are carried over. */
  orphan: z.optional(z.boolean()),
  /** For a claim that the plan did not make, and whose volume is therefore retained first. */
  displace: z.optional(z.boolean()),
  /** Wait until it is gone, for a later step that needs its name or its share of a quota. */
  wait: z.optional(z.boolean()),
});
type Delete = z.infer<typeof deleteSchema>;

export function isMeant(live: KubeObject, { object, made }: Delete, stamp: Stamp): boolean {
  return live.metadata.uid === object.uid || (made !== undefined && stampOf(live, stamp)?.made === made);
}

async function assertDiskOutlives(claim: Claim, cluster: ClusterReader): Promise<void> {
  const { volumeName } = claim.spec;
  const volume = volumeName ? await cluster.get(ref('PersistentVolume', volumeName)) : undefined;
  if (!volume || policyOf(volume) === 'Retain') return;
  const boundTo = volume.spec.claimRef?.uid;
  if (boundTo !== undefined && boundTo !== claim.metadata.uid) return;
  throw new Failure(
    `${kindName(volume)} is ${policyOf(volume)}, so deleting ${kindName(claim)} would destroy the disk.`,
    [
      'Find out what changed the policy, set it to Retain, and resume:',
      shell`kubectl patch ${kindName(volume)} -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`,
    ],
  );
}

function assertAsPlanned(live: KubeObject, step: Delete, { undoing }: StepContext): void {
  const departure =
    step.fingerprint && !live.metadata.deletionTimestamp && departureFromPlan(live as Workload, step);
  if (!departure) return;
  const message = `${kindName(live)} ${departure}, and deleting it would lose that.`;
  throw undoing
    ? new Failure(message, [RESUME_WITH_IT])
    : new CannotResume(message, [
        'Make the same edit to its replacement, delete it yourself, and resume. A rollback keeps the edit.',
      ]);
}

/** What takes its place, forward or back, gets all but the claim templates from it. So no edit is lost. */
async function saveSuccessors(live: StatefulSet, { manifests }: StepContext): Promise<void> {
  const successors = Object.entries(manifests.all)
    .filter(([, manifest]) => sameRef(refOf(manifest), refOf(live)))
    .map(([key, manifest]) => {
      const successor = withClaimTemplates(live, (manifest as StatefulSet).spec.volumeClaimTemplates);
      successor.metadata.managedFields = live.metadata.managedFields;
      return [key, successor] as const;
    });
  await manifests.save(Object.fromEntries(successors));
}

async function displace(claim: Claim, context: StepContext): Promise<void> {
  const volume = await retainVolumeOf(claim, context);
  const rebind = shell`kubectl storage rebind pv/${volume ?? ''} CLAIM -n ${context.namespace}`;
  if (volume)
    context.notice(`What was written to the displaced ${kindName(claim)} is kept on pv/${volume}.`, [
      'To look at it:',
      rebind,
    ]);
}

export async function awaitGone(object: KubeObject, context: StepContext): Promise<void> {
  const { name, namespace, uid } = object.metadata;
  const list = context.cluster.informer(refOf(object).kind, namespace);
  const next = [
    'A finalizer holds it. For a claim: any pod that names it, a finished one too, or a snapshot or clone that is not ready.',
    shell`kubectl describe ${kubectlArgs(object)}`,
  ];
  await context.until({
    lists: [list],
    outstanding: () =>
      list.find(name)?.metadata.uid === uid
        ? { what: `${kindName(object)} is still being deleted`, next }
        : undefined,
  });
}

export const deleteObject: StepDefinition<Delete> = {
  describe: ({ object, remark }) => `Delete ${kindName(object)}${remark ? ` ${remark}` : ''}`,
  kubectl: ({ object, orphan }) => [
    shell`kubectl delete ${kubectlArgs(object)} ${orphan ? ['--cascade=orphan'] : []}`,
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
  makesWorkFor: 'create',
  async run(step, context) {
    const confirm = async (live: KubeObject): Promise<boolean> => {
      if (!isMeant(live, step, context.stamp)) return false;
      if (step.orphan) await saveSuccessors(live as StatefulSet, context);
      else assertAsPlanned(live, step, context);
      if (step.displace) await displace(live as Claim, context);
      if (live.kind === 'PersistentVolumeClaim') await assertDiskOutlives(live as Claim, context.cluster);
      return true;
    };
    const deleted = await context.remove(step.object, confirm, step.orphan ? 'Orphan' : undefined);
    if (deleted && step.wait) await awaitGone(deleted, context);
  },
};
