import * as z from 'zod/mini';
import { hasStatus, isOverQuota } from '../kube/client/api-error.ts';
import { gaveUp } from '../kube/client/until.ts';
import { kindName, kubectlArgs, type Ref } from '../kube/objects/kinds.ts';
import { withoutAddressesOf } from '../kube/objects/services.ts';
import type { KubeObject, Service } from '../kube/objects/types.ts';
import { Failure } from '../lib/errors.ts';
import { canonical, textAt, sameJson } from '../lib/json.ts';
import { type Invocation, shell } from '../lib/shell.ts';
import { anyTarget } from '../storage/fields.ts';
import { stampOf, type Stamp } from '../storage/stamp.ts';
import { awaitGone } from './delete.ts';
import { backoffDelays, endsInTime } from './shared/backoff.ts';
import { assertFilledFromSource } from './shared/origin.ts';
import { defineStep, watching, writing, type StepContext } from './step.ts';

const createSchema = z.strictObject({
  action: z.literal('create'),
  /** If it has a uid, that is the original object's. The step is skipped while the original exists. */
  object: anyTarget,
  /** The key of its manifest in the plan. */
  manifest: z.string(),
  /** Added to the step's description. */
  remark: z.optional(z.string()),
  applyAs: z.optional(z.string()),
  /** The object needs the name or the quota of one that an earlier step deletes. */
  replaces: z.optional(z.boolean()),
  /** For a claim that the driver must fill before the next step: wait until it is Bound to a volume made for it. */
  awaitBound: z.optional(z.boolean()),
  /**
   * The original object's `managedFields`, to restore. If a manager owned more fields than before, its next apply would
   * remove them.
   */
  managers: z.optional(z.array(z.record(z.string(), z.unknown()))),
  /** Any object of that name will do. */
  optional: z.optional(z.boolean()),
  /** For a Service: if the cluster IP or a node port in its manifest is taken, others will do. */
  anyAddress: z.optional(z.boolean()),
});
type Create = z.infer<typeof createSchema>;

function satisfiesStep(live: KubeObject, { object, manifest, optional }: Create, stamp: Stamp): boolean {
  return optional === true || live.metadata.uid === object.uid || stampOf(live, stamp)?.made === manifest;
}

/** A claim with the same name and volume counts as the planned one, whoever created it. */
function isSameClaim(live: KubeObject, manifest: KubeObject | undefined): boolean {
  const volume = textAt(manifest, ['spec', 'volumeName']);
  return volume !== undefined && volume === textAt(live, ['spec', 'volumeName']);
}

/**
 * Another Service may have got the cluster IP or a node port of one that a rollback creates again. Resolves that by
 * letting Kubernetes choose new ones. Returns whether it has changed the manifest.
 */
function giveUpAddresses(
  { object, manifest, anyAddress }: Create,
  error: unknown,
  context: StepContext,
): boolean {
  if (!anyAddress || !hasStatus(error, 422)) return false;
  const service = context.manifests.all[manifest] as Service;
  const unpinned = withoutAddressesOf(service, service);
  if (sameJson(service, unpinned)) return false;
  context.manifests.all[manifest] = unpinned;
  context.notice(
    `${kindName(object)} cannot have its old cluster IP and node ports again, and gets new ones.`,
  );
  return true;
}

/**
 * Resolves to false if the name is taken. Retries a quota denial, since a quota's usage falls a moment after
 * the deletion that frees it, and the admission plugin sees that later still.
 */
async function createWithinQuota(step: Create, context: StepContext): Promise<boolean> {
  const { object, manifest, applyAs, replaces } = step;
  const quotas = replaces ? context.cluster.informer('ResourceQuota', object.namespace) : undefined;
  const usage = (): string => canonical(quotas?.items.map(({ metadata }) => metadata.resourceVersion));
  const noRoom = `the quota has no room for ${kindName(object)}`;
  for (const timeoutMs of backoffDelays(context.timeoutMs)) {
    const before = usage();
    try {
      await context.create(manifest, applyAs);
      return true;
    } catch (error) {
      if (hasStatus(error, 409)) return false;
      // A retry of a create whose response was lost finds its own addresses taken.
      if (step.object.kind === 'Service' && (await context.cluster.get(object))) return false;
      if (giveUpAddresses(step, error, context)) continue;
      if (!isOverQuota(error)) throw error;
      // Quota is checked before the name, so a retry of a create whose response was lost is denied as over quota.
      if (await context.cluster.get(object)) return false;
      if (!quotas) throw error;
      const outstanding = (): string | undefined => (usage() === before ? noRoom : undefined);
      await endsInTime(context.until({ informers: [quotas], outstanding, timeoutMs }));
    }
  }
  const next = [
    'See what uses the quota, and make room or raise it:',
    shell`kubectl describe resourcequota -n ${object.namespace ?? context.namespace}`,
  ];
  throw gaveUp(context.timeoutMs, { what: noRoom, next });
}

export async function ensureExists(step: Create, context: StepContext): Promise<void> {
  const live = await context.cluster.get(step.object);
  if (live?.metadata.deletionTimestamp) await awaitGone(live, context);
  else if (live) {
    if (satisfiesStep(live, step, context.stamp) || isSameClaim(live, context.manifests.all[step.manifest]))
      return;
    throw new Failure(`${kindName(live)} exists, and this operation did not create it.`, [
      'Resume to see what can be done. To see where the object came from:',
      shell`kubectl get ${kubectlArgs(live)} -o yaml`,
    ]);
  }
  // The name is taken: either our own create succeeded and its response was lost, or someone else was first.
  if (!(await createWithinQuota(step, context))) await ensureExists(step, context);
}

async function restoreManagers({ object, manifest, managers }: Create, context: StepContext): Promise<void> {
  await context.change(object, (draft) => {
    if (stampOf(draft, context.stamp)?.made === manifest)
      draft.metadata.managedFields = context.manifests.all[manifest]?.metadata.managedFields ?? managers;
  });
}

export async function awaitBound(
  object: Ref,
  context: StepContext,
  timeoutMs = context.timeoutMs,
): Promise<void> {
  const claims = context.cluster.informer('PersistentVolumeClaim', object.namespace);
  const pending = {
    what: `${kindName(object)} is not yet Bound`,
    next: [shell`kubectl describe ${kubectlArgs(object)}`],
  };
  await context.until({
    informers: [claims],
    timeoutMs,
    outstanding: () => (claims.find(object.name)?.status?.phase === 'Bound' ? undefined : pending),
  });
}

/** The kubectl equivalent of creating an object that a step makes for its own use, and that no plan prints. */
export function creationOf(object: Ref): Invocation {
  return { ...shell`kubectl create -f -`, comment: `${kindName(object)}, which the step makes` };
}

export const create = defineStep(createSchema, {
  describe: ({ object, remark }) => `Create ${kindName(object)}${remark ? ` ${remark}` : ''}`,
  kubectl: ({ object, applyAs }) => [
    {
      ...(applyAs
        ? shell`kubectl apply --server-side --field-manager=${applyAs} -f -`
        : shell`kubectl create -f -`),
      comment: `${kindName(object)}, from the objects of --dry-run -o yaml --show-secrets`,
    },
  ],
  writes: ({ object, applyAs, managers }) => [
    ...(applyAs ? [] : [writing('create', object)]),
    ...(applyAs || managers ? [writing('patch', object)] : []),
  ],
  reads: ({ object: { kind, namespace }, replaces }) => [
    { verb: 'create', kind, namespace },
    ...(replaces ? watching(['ResourceQuota'], namespace) : []),
  ],
  async isDone(step, { cluster, stamp }) {
    const live = await cluster.get(step.object);
    return live !== undefined && !live.metadata.deletionTimestamp && satisfiesStep(live, step, stamp);
  },
  makesWorkFor: ['rebind', 'delete'],
  async run(step, context) {
    await ensureExists(step, context);
    if (step.managers) await restoreManagers(step, context);
    if (!step.awaitBound) return;
    await awaitBound(step.object, context);
    await assertFilledFromSource({ ...step.object, kind: 'PersistentVolumeClaim' }, context);
  },
});
