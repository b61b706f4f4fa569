// A StatefulSet's retention policy can be set by anyone at any time, so only Retain on a volume protects its disk.
import pLimit from 'p-limit';
import * as z from 'zod/mini';
import { name, workloadTarget } from '../bookkeeping/fields.ts';
import { ORIGINAL_POLICY, originalPolicy, type Protection } from '../bookkeeping/protection.ts';
import { removeStamp } from '../bookkeeping/stamp.ts';
import { kindName, kubectlArgs, ref, type Write } from '../kube/objects/kinds.ts';
import type { Claim, KubeObject, StatefulSet, Volume } from '../kube/objects/types.ts';
import {
  areBound,
  claimsAtRisk,
  POLICIES,
  policyOf,
  RETAIN_CLAIMS,
  retainsClaims,
} from '../kube/objects/volumes.ts';
import { shell } from '../messages/shell.ts';
import { setAt } from '../plumbing/json.ts';
import { applyPolicy } from './set-policy.ts';
import { awaitObserved } from './shared/observed.ts';
import { watching, WRITES_AT_ONCE, writing, type StepContext, type StepDefinition } from './step.ts';

/** What there was to protect at planning, for the plan to show. The steps go by what there is when they run. */
const fields = {
  statefulSet: workloadTarget,
  retention: z.optional(z.record(z.string(), z.string())),
  volumes: z.record(name, z.enum(POLICIES)),
};
export const protectClaimsSchema = z.strictObject({ action: z.literal('protect-claims'), ...fields });
export const unprotectClaimsSchema = z.strictObject({ action: z.literal('unprotect-claims'), ...fields });
type Fields = Omit<z.infer<typeof protectClaimsSchema>, 'action'>;

function retain(volume: Volume): void {
  if (policyOf(volume) === 'Retain') return;
  setAt(volume, ['metadata', 'annotations', ORIGINAL_POLICY], policyOf(volume));
  volume.spec.persistentVolumeReclaimPolicy = 'Retain';
}

/** Resolves to the name of the claim's volume, if it has one. */
export async function retainVolumeOf(claim: Claim, context: StepContext): Promise<string | undefined> {
  const { volumeName } = claim.spec;
  const volume = volumeName ? await context.cluster.get(ref('PersistentVolume', volumeName)) : undefined;
  if (!volume || !areBound(volume, claim)) return undefined;
  if (policyOf(volume) !== 'Retain') await retainVolume(volume, context);
  return volumeName;
}

function retainVolume(volume: Volume, context: StepContext): Promise<unknown> {
  return context.change(ref('PersistentVolume', volume.metadata.name), retain, {
    known: volume,
    stamp: true,
  });
}

async function boundVolumes(
  statefulSet: StatefulSet,
  { cluster, namespace }: StepContext,
): Promise<[Claim, Volume][]> {
  const claims = claimsAtRisk(statefulSet, await cluster.list('PersistentVolumeClaim', { namespace }));
  const pairs = await pLimit(WRITES_AT_ONCE).map(claims, async (claim): Promise<[Claim, Volume][]> => {
    const { volumeName } = claim.spec;
    const volume = volumeName ? await cluster.get(ref('PersistentVolume', volumeName)) : undefined;
    return volume && areBound(volume, claim) ? [[claim, volume]] : [];
  });
  return pairs.flat();
}

/**
 * Sets to Retain every volume that Kubernetes could reclaim if the StatefulSet lost pods or were deleted, and has
 * `draft` keep its claims. The journal gets what is to be put back first. The writer calls this for each such write.
 */
export async function protectStatefulSet(
  draft: StatefulSet,
  context: StepContext,
  butPlanned = false,
): Promise<void> {
  const [all, planned] = [context.protection.all, context.protection.planned()];
  const record: Protection = (all[draft.metadata.name] ??= { claims: {} });
  const before = JSON.stringify(record);
  const exposed: Volume[] = [];
  for (const [{ metadata }, volume] of await boundVolumes(draft, context)) {
    const isPlanned = planned.claims.has(metadata.name) || planned.volumes.has(volume.metadata.name);
    const entry = isPlanned ? undefined : (record.claims[metadata.name] ??= { volume: volume.metadata.name });
    if (policyOf(volume) === 'Retain' || (isPlanned && butPlanned)) continue;
    exposed.push(volume);
    if (entry?.volume === volume.metadata.name)
      Object.assign(entry, { policy: policyOf(volume), original: originalPolicy(volume) });
  }
  if (!retainsClaims(draft)) {
    record.retention = { ...draft.spec.persistentVolumeClaimRetentionPolicy };
    draft.spec.persistentVolumeClaimRetentionPolicy = RETAIN_CLAIMS;
  }
  if (JSON.stringify(record) !== before) await context.protection.save();
  await pLimit(WRITES_AT_ONCE).map(exposed, (volume) => retainVolume(volume, context));
}

/** Puts back what `protectStatefulSet` has changed. A policy that someone has set since stays. */
export async function unprotectStatefulSet(statefulSet: string, context: StepContext): Promise<void> {
  const { retention, claims = {} } = context.protection.all[statefulSet] ?? {};
  await pLimit(WRITES_AT_ONCE).map(Object.values(claims), ({ volume, policy, original }) =>
    context.change(ref('PersistentVolume', volume), async (draft) => {
      if (policy && policyOf(draft) === 'Retain')
        await applyPolicy({ volume, policy, original }, draft, context);
      removeStamp(draft, context.stamp);
    }),
  );
  if (retention)
    await context.change(ref('StatefulSet', statefulSet, context.namespace), (draft) => {
      if (retainsClaims(draft)) draft.spec.persistentVolumeClaimRetentionPolicy = retention;
    });
  delete context.protection.all[statefulSet];
}

function writes({ statefulSet, retention, volumes }: Fields): Write[] {
  return [
    ...Object.keys(volumes).map((volume) => writing('patch', ref('PersistentVolume', volume))),
    ...(retention ? [writing('patch', statefulSet)] : []),
  ];
}

function commands({ statefulSet, retention, volumes }: Fields): string[] {
  const patch = (spec: object): string => JSON.stringify({ spec });
  return [
    ...Object.entries(volumes).map(
      ([volume, policy]) =>
        shell`kubectl patch pv ${volume} -p ${patch({ persistentVolumeReclaimPolicy: policy })}`,
    ),
    ...(retention
      ? [
          shell`kubectl patch ${kubectlArgs(statefulSet)} -p ${patch({ persistentVolumeClaimRetentionPolicy: retention })}`,
        ]
      : []),
  ];
}

function preview({ retention, volumes }: Fields, draft: KubeObject): void {
  if (draft.kind === 'StatefulSet') setAt(draft, ['spec', 'persistentVolumeClaimRetentionPolicy'], retention);
  else setAt(draft, ['spec', 'persistentVolumeReclaimPolicy'], volumes[draft.metadata.name]);
}

function whileProtected(step: Fields): Fields {
  const volumes = Object.fromEntries(Object.keys(step.volumes).map((volume) => [volume, 'Retain' as const]));
  return { ...step, retention: step.retention && RETAIN_CLAIMS, volumes };
}

function someVolumes({ volumes }: Fields): string | undefined {
  const [first, ...others] = Object.keys(volumes);
  return first && (others.length > 0 ? `${others.length + 1} volumes` : `pv/${first}`);
}

export const protectClaims: StepDefinition<z.infer<typeof protectClaimsSchema>> = {
  describe(step) {
    const [statefulSet, volumes] = [kindName(step.statefulSet), someVolumes(step)];
    if (!step.retention) return `Set ${volumes} of ${statefulSet} to Retain meanwhile`;
    return `Make ${statefulSet} keep its claims${volumes ? `, and set ${volumes} to Retain,` : ''} meanwhile`;
  },
  kubectl: (step) => commands(whileProtected(step)),
  writes,
  reads: (_, namespace) => watching(['StatefulSet'], namespace),
  isPrecondition: () => true,
  preview: (step, draft) => preview(whileProtected(step), draft),
  async run({ statefulSet }, context) {
    const live = await context.change({ ...statefulSet, kind: 'StatefulSet' }, (draft) =>
      protectStatefulSet(draft, context, true),
    );
    // Until its controller has seen a new retention policy, it goes on enforcing the old one.
    if (live) await awaitObserved(live, context);
  },
};

export const unprotectClaims: StepDefinition<z.infer<typeof unprotectClaimsSchema>> = {
  describe(step) {
    const volumes = someVolumes(step);
    const policies = [
      step.retention && `the claim retention policy of ${kindName(step.statefulSet)}`,
      volumes && `the reclaim policy of ${volumes}`,
    ];
    return `Restore ${policies.filter(Boolean).join(' and ')}`;
  },
  kubectl: commands,
  writes,
  reads: () => [],
  preview,
  run: ({ statefulSet }, context) => unprotectStatefulSet(statefulSet.name, context),
};
