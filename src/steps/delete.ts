import * as z from 'zod/mini';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { ClusterReader } from '../kube/client/cluster.ts';
import { kindName, kubectlArgs, ref, refOf, sameRef } from '../kube/objects/kinds.ts';
import { IMMUTABLE_FIELDS } from '../kube/objects/statefulsets.ts';
import type { Claim, KubeObject, StatefulSet, Workload } from '../kube/objects/types.ts';
import { areBound, policyOf } from '../kube/objects/volumes.ts';
import { CannotResume, Failure } from '../lib/errors.ts';
import { sameJson } from '../lib/json.ts';
import { shell } from '../lib/shell.ts';
import { claimDisplacedCommand } from '../lib/volume-advice.ts';
import { anyTarget, volumeName } from '../storage/fields.ts';
import { differenceFromPlan, RESUME_TO_REPLAN } from '../storage/fingerprint.ts';
import { withClaimEdits } from '../storage/manifests/claim-edits.ts';
import { withFieldsOf } from '../storage/manifests/statefulsets.ts';
import { markRetired } from '../storage/retirement.ts';
import { stampOf, type Stamp } from '../storage/stamp.ts';
import { readVolumeOf } from './shared/claims.ts';
import { retainVolume } from './shared/statefulset-protection.ts';
import { defineStep, watching, writing, type StepContext } from './step.ts';

const deleteSchema = z.strictObject({
  action: z.literal('delete'),
  /** Deleted only if it has this uid, or was created from the manifest `made`. */
  object: anyTarget,
  made: z.optional(z.string()),
  remark: z.optional(z.string()),
  /** The workload's fingerprint at planning. A workload that has been edited since is not deleted. */
  fingerprint: z.optional(z.string()),
  replicas: z.optional(z.number()),
  /**
   * Delete a StatefulSet but leave its pods, to recreate it with other claim templates. Edits made since planning are
   * carried over.
   */
  orphan: z.optional(z.boolean()),
  /** With `orphan`: the fields in which its replacement differs, if those are not only sizes and classes. */
  changes: z.optional(z.array(z.enum(IMMUTABLE_FIELDS))),
  /** With `orphan`: the keys of the StatefulSet's manifests that a `roll` reads. They get none of the edits. */
  rolledTo: z.optional(z.array(z.string())),
  /**
   * The key of a manifest that holds the edits made to this workload since planning. It is saved in the journal before
   * the deletion, which would otherwise lose them.
   */
  editsIn: z.optional(z.string()),
  /**
   * For a claim that is created again: the keys of its own manifest and of its successor's. Both get the edits that
   * have been made to it since.
   */
  carriesEdits: z.optional(z.strictObject({ own: z.string(), next: z.string() })),
  /** The plan did not create this claim, so its volume is set to Retain first. */
  displace: z.optional(z.boolean()),
  /** With `displace`: the volume that the next claim of this name will be bound to. */
  successor: z.optional(volumeName),
  /** Wait until it is gone, for a later step that needs its name or its share of a quota. */
  wait: z.optional(z.boolean()),
  /** For a claim that was Pending at planning. If it has got a volume since, it may hold data, and the step fails. */
  onlyIfUnbound: z.optional(z.boolean()),
});
type Delete = z.infer<typeof deleteSchema>;

export function isObjectToDelete(live: KubeObject, { object, made }: Delete, stamp: Stamp): boolean {
  return live.metadata.uid === object.uid || (made !== undefined && stampOf(live, stamp)?.made === made);
}

async function assertDiskSurvives(claim: Claim, cluster: ClusterReader): Promise<void> {
  const volume = await readVolumeOf(claim, cluster);
  if (!volume || policyOf(volume) === 'Retain') return;
  const boundTo = volume.spec.claimRef?.uid;
  if (boundTo !== undefined && boundTo !== claim.metadata.uid) return;
  throw new Failure(
    `${kindName(volume)} is ${policyOf(volume)}, so deleting ${kindName(claim)} would destroy the disk.`,
    [
      'Find out what changed the policy, set it to Retain, and resume:',
      shell`kubectl patch ${kindName(volume)} -p {"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`,
    ],
  );
}

function assertAsPlanned(live: KubeObject, step: Delete, { rollingBack }: StepContext): void {
  const departure =
    step.fingerprint && !live.metadata.deletionTimestamp && differenceFromPlan(live as Workload, step);
  if (!departure) return;
  const message = `${kindName(live)} ${departure}, and deleting it would lose that.`;
  throw rollingBack
    ? new Failure(message, [RESUME_TO_REPLAN])
    : new CannotResume(message, [
        'Make the same edit to its replacement, delete it yourself, and resume. A rollback keeps the edit.',
      ]);
}

/** Saves the live StatefulSet's edits into each manifest that replaces it. Only immutable fields differ. */
async function saveReplacements(
  live: StatefulSet,
  { changes, rolledTo = [] }: Delete,
  { manifests }: StepContext,
): Promise<void> {
  const replacements = Object.entries(manifests.all)
    .filter(([key, manifest]) => sameRef(refOf(manifest), refOf(live)) && !rolledTo.includes(key))
    .map(([key, manifest]) => {
      const replacement = withFieldsOf(live, manifest as StatefulSet, changes);
      replacement.metadata.managedFields = live.metadata.managedFields;
      return [key, replacement] as const;
    });
  await manifests.save(Object.fromEntries(replacements));
}

async function saveClaimEdits(
  live: Claim,
  { carriesEdits }: Delete,
  { manifests }: StepContext,
): Promise<void> {
  if (!carriesEdits) return;
  const before = manifests.all[carriesEdits.own] as Claim;
  const edited = Object.values(carriesEdits)
    .map((key) => [key, withClaimEdits(manifests.all[key] as Claim, before, live)] as const)
    .filter(([key, manifest]) => !sameJson(manifest, manifests.all[key]));
  if (edited.length > 0) await manifests.save(Object.fromEntries(edited));
}

/** Kubernetes binds the volume first and the claim second, so a volume may belong to a claim that does not name it yet. */
async function retainHalfBound({ metadata }: Claim, context: StepContext): Promise<void> {
  const volumes = (await ignoreStatus([403], context.cluster.list('PersistentVolume'))) ?? [];
  for (const volume of volumes.filter(({ spec }) => spec.claimRef?.uid === metadata.uid)) {
    await retainVolume(volume, context);
    context.notice(`${kindName(volume)} was about to be bound to pvc/${metadata.name}, and is retained.`);
  }
}

async function retainAndReport(claim: Claim, context: StepContext): Promise<void> {
  if (!claim.spec.volumeName) return retainHalfBound(claim, context);
  const volume = await readVolumeOf(claim, context.cluster);
  if (!volume || !areBound(volume, claim)) return;
  if (policyOf(volume) !== 'Retain') await retainVolume(volume, context);
  context.notice(`What was written to the replaced ${kindName(claim)} is kept on ${kindName(volume)}.`, [
    'To look at it:',
    claimDisplacedCommand(volume.metadata.name, claim.metadata.name, context.namespace),
  ]);
}

async function retireDisplaced(claim: Claim, successor: string, context: StepContext): Promise<void> {
  if (!claim.spec.volumeName) return;
  await context.change(ref('PersistentVolume', claim.spec.volumeName), (draft) => {
    if (areBound(draft, claim)) markRetired(draft, 'displaced', { name: successor }, context.stamp);
  });
}

function assertUnbound(claim: Claim): void {
  if (!claim.spec.volumeName) return;
  throw new Failure(`${kindName(claim)} has got a volume since the plan was made, so it is not deleted.`, [
    'Resuming leaves it as it is. Run the same command again afterwards, to copy its data.',
  ]);
}

export async function awaitGone(object: KubeObject, context: StepContext): Promise<void> {
  const { name, namespace, uid } = object.metadata;
  const list = context.cluster.informer(refOf(object).kind, namespace);
  const next = [
    'A finalizer holds it. A claim is held by any pod that names it, even a finished one, and by a snapshot or clone that is not ready.',
    shell`kubectl describe ${kubectlArgs(object)}`,
  ];
  const deleting = { what: `${kindName(object)} is still being deleted`, next };
  const outstanding = () => (list.find(name)?.metadata.uid === uid ? deleting : undefined);
  await context.until({ informers: [list], outstanding });
}

export const deleteObject = defineStep(deleteSchema, {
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
    return !live || !isObjectToDelete(live, step, stamp);
  },
  // This step deletes a pod only if the operation created it. Later steps need that pod gone, so that its volumes are
  // unmounted.
  isPrecondition: ({ object }) => object.kind === 'Pod',
  makesWorkFor: ['create'],
  async run(step, context) {
    const confirm = async (live: KubeObject): Promise<boolean> => {
      if (!isObjectToDelete(live, step, context.stamp)) return false;
      if (step.orphan) await saveReplacements(live as StatefulSet, step, context);
      else assertAsPlanned(live, step, context);
      if (step.editsIn)
        await context.manifests.save({ [step.editsIn]: context.manifests.all[step.editsIn]! });
      if (step.onlyIfUnbound) assertUnbound(live as Claim);
      await saveClaimEdits(live as Claim, step, context);
      if (step.displace || step.onlyIfUnbound) await retainAndReport(live as Claim, context);
      if (live.kind === 'PersistentVolumeClaim') await assertDiskSurvives(live as Claim, context.cluster);
      return true;
    };
    const deleted = await context.remove(step.object, confirm, step.orphan ? 'Orphan' : undefined);
    if (deleted && step.successor) await retireDisplaced(deleted as Claim, step.successor, context);
    if (deleted && step.wait) await awaitGone(deleted, context);
  },
});
