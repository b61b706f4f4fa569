// Anyone can change a StatefulSet's retention policy at any time, so only Retain on a volume protects its disk.
import pLimit from 'p-limit';
import { ORIGINAL_POLICY, originalPolicy, type Protection } from '../../storage/protection.ts';
import { removeStamp } from '../../storage/stamp.ts';
import { ref } from '../../kube/objects/kinds.ts';
import type { Claim, StatefulSet, Volume } from '../../kube/objects/types.ts';
import {
  areBound,
  claimsAtRisk,
  policyOf,
  RETAIN_CLAIMS,
  retainsClaims,
} from '../../kube/objects/volumes.ts';
import { setAt } from '../../lib/json.ts';
import { applyPolicy } from '../set-policy.ts';
import { WRITES_AT_ONCE, type StepContext } from '../step.ts';
import { readVolumeOf } from './claims.ts';

function retain(volume: Volume): void {
  if (policyOf(volume) === 'Retain') return;
  setAt(volume, ['metadata', 'annotations', ORIGINAL_POLICY], policyOf(volume));
  volume.spec.persistentVolumeReclaimPolicy = 'Retain';
}

export function retainVolume(known: Volume, context: StepContext): Promise<unknown> {
  return context.change(ref('PersistentVolume', known.metadata.name), retain, { known, stamp: true });
}

async function boundVolumes(
  statefulSet: StatefulSet,
  counts: (claim: Claim) => boolean,
  { cluster, namespace }: StepContext,
) {
  const claims = claimsAtRisk(statefulSet, await cluster.list('PersistentVolumeClaim', { namespace })).filter(
    counts,
  );
  const pairs = await pLimit(WRITES_AT_ONCE).map(claims, async (claim) => {
    const volume = await readVolumeOf(claim, cluster);
    return volume && areBound(volume, claim) ? [[claim, volume] as const] : [];
  });
  return pairs.flat();
}

/**
 * Sets to Retain every volume that Kubernetes could reclaim if the StatefulSet were scaled down or deleted, and makes
 * `draft` keep its claims. The old values are saved in the journal first. The Writer calls this before each such write.
 */
export async function protectStatefulSet(
  draft: StatefulSet,
  context: StepContext,
  { skipPlanned, orphans }: { skipPlanned?: boolean; orphans?: boolean } = {},
): Promise<void> {
  const all = context.protection.all;
  const planned = context.protection.planned();
  const record: Protection = (all[draft.metadata.name] ??= { claims: {} });
  const before = JSON.stringify(record);
  const exposed: Volume[] = [];
  // Deleting with `--cascade=orphan` stops no pod, so only claims that already have an owner could be garbage
  // collected.
  const counts = ({ metadata }: Claim): boolean =>
    orphans ? !!metadata.ownerReferences?.length : !(skipPlanned && planned.claims.has(metadata.name));
  for (const [{ metadata }, volume] of await boundVolumes(draft, counts, context)) {
    const isPlanned = planned.claims.has(metadata.name) || planned.volumes.has(volume.metadata.name);
    const entry = isPlanned ? undefined : (record.claims[metadata.name] ??= { volume: volume.metadata.name });
    if (policyOf(volume) === 'Retain' || (isPlanned && skipPlanned)) continue;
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

/**
 * Restores what `protectStatefulSet` changed. A policy that someone has set since is kept. With `keepsClaims`, the
 * retention policy is left for a later call.
 */
export async function unprotectStatefulSet(
  statefulSet: string,
  context: StepContext,
  keepsClaims = false,
): Promise<void> {
  const { retention, claims = {} } = context.protection.all[statefulSet] ?? {};
  await pLimit(WRITES_AT_ONCE).map(Object.values(claims), ({ volume, policy, original }) =>
    context.change(ref('PersistentVolume', volume), async (draft) => {
      if (policy && policyOf(draft) === 'Retain')
        await applyPolicy({ volume, policy, original }, draft, context);
      removeStamp(draft, context.stamp);
    }),
  );
  if (retention && keepsClaims) return void (context.protection.all[statefulSet] = { retention, claims: {} });
  if (retention)
    await context.change(ref('StatefulSet', statefulSet, context.namespace), (draft) => {
      if (retainsClaims(draft)) draft.spec.persistentVolumeClaimRetentionPolicy = retention;
    });
  delete context.protection.all[statefulSet];
}
