import * as z from 'zod/mini';
import { parseJson, type Path } from '../model/json.ts';
import { address, refOf, spell } from '../model/kinds.ts';
import { keepAnnotations } from '../model/marks.ts';
import type { Claim, KubeObject, StatefulSet, Volume } from '../model/objects.ts';
import { ORIGINAL_FIELDS, originalPolicy } from '../model/protection.ts';
import { shell } from '../model/shell.ts';
import { volumeOf, type Snapshot } from '../model/snapshot.ts';
import { allSourcesOf } from '../model/sources.ts';
import { policyOf, RETAIN_CLAIMS, retainsClaims, type Policy } from '../model/volumes.ts';
import { ownerReference } from '../model/fields.ts';
import type { Draft } from './draft.ts';

const RECORD: Path = ['metadata', 'annotations', ORIGINAL_FIELDS];
const RETENTION: Path = ['spec', 'persistentVolumeClaimRetentionPolicy'];

/** What an object's `original` annotation holds. A null annotation was absent. */
const originalSchema = z.object({
  annotations: z.optional(z.record(z.string(), z.nullable(z.string()))),
  ownerReferences: z.optional(z.array(ownerReference)),
  retention: z.optional(z.record(z.string(), z.string())),
});

function originalOf({ metadata }: KubeObject): z.infer<typeof originalSchema> | undefined {
  return originalSchema.safeParse(parseJson(metadata.annotations?.[ORIGINAL_FIELDS])).data;
}

function annotationFields(annotations: Record<string, string | null>): [Path, unknown][] {
  return Object.entries(annotations).map(([key, value]) => [['metadata', 'annotations', key], value]);
}

/** Sets a volume's policy, and has a rollback set it back. `original` is what `retain --undo` will then restore. */
export function changePolicy(
  draft: Draft,
  volume: Volume,
  to: { policy: Policy; original?: Policy; boundTo?: string },
): void {
  const step = { action: 'set-policy', volume: volume.metadata.name } as const;
  draft.touches(volume);
  if (to.policy === 'Retain') draft.add('prepare', { ...step, ...to });
  // A policy that can destroy the disk is written last, when all else is as it will stay.
  else draft.defer('prepare', { ...step, ...to, required: true });
  draft.revert({ ...step, policy: policyOf(volume), original: originalPolicy(volume) });
}

/** The step is there for a volume that is Retain already too, since it also stamps it. */
export function retainVolume(draft: Draft, snapshot: Snapshot, volume: Volume, claim?: Claim): void {
  const original = policyOf(volume) === 'Retain' ? originalPolicy(volume) : policyOf(volume);
  changePolicy(draft, volume, { policy: 'Retain', original, boundTo: claim?.metadata.uid });
  draft.onUndo(
    'prepare',
    { action: 'set-policy', volume: volume.metadata.name, policy: 'Retain', original },
    { since: 'stop' },
  );
  keepFromOwners(draft, snapshot, volume);
}

/** Stops a chart, a repository or an owner from deleting the object. */
export function keepFromOwners(draft: Draft, snapshot: Snapshot, object: Claim | Volume): void {
  const { annotations = {} } = object.metadata;
  const owners = object.kind === 'PersistentVolumeClaim' ? (object.metadata.ownerReferences ?? []) : [];
  const wanted = Object.entries(keepAnnotations(object, allSourcesOf(snapshot, object))).filter(
    ([key, value]) => annotations[key] !== value,
  );
  if (wanted.length === 0 && owners.length === 0) return;
  const earlier = originalOf(object);
  const record = {
    annotations: {
      ...Object.fromEntries(wanted.map(([key]) => [key, annotations[key] ?? null])),
      ...earlier?.annotations,
    },
    ownerReferences: owners.length > 0 ? owners : earlier?.ownerReferences,
  };
  const purpose =
    wanted.length > 0
      ? `Mark ${spell(object)} to be kept by upgrades and syncs`
      : `Record the owners of ${spell(object)}`;
  draft.edit(
    'prepare',
    object,
    [purpose, `Restore the annotations of ${spell(object)}`],
    [...annotationFields(Object.fromEntries(wanted)), [RECORD, JSON.stringify(record)]],
  );
  if (owners.length === 0) return;
  draft.add('prepare', { action: 'set-owners', object: refOf(object), remove: owners, add: [] });
  draft.revert({ action: 'set-owners', object: refOf(object), remove: [], add: owners });
}

export function protectClaim(draft: Draft, snapshot: Snapshot, claim: Claim): void {
  const volume = volumeOf(snapshot, claim);
  if (volume) retainVolume(draft, snapshot, volume, claim);
  keepFromOwners(draft, snapshot, claim);
}

/** Must come before its claims are protected, or its controller puts their owner references back. */
export function retainClaimsOf(draft: Draft, statefulSet: StatefulSet): void {
  if (retainsClaims(statefulSet)) return;
  const name = spell(statefulSet);
  draft.edit(
    'prepare',
    statefulSet,
    [
      `Make ${name} keep its claims when scaled down or deleted`,
      `Restore the claim retention policy of ${name}`,
    ],
    [
      [RETENTION, RETAIN_CLAIMS],
      [RECORD, JSON.stringify({ retention: statefulSet.spec.persistentVolumeClaimRetentionPolicy })],
    ],
  );
}

/** Puts back what the object's `original` annotation records, and drops the record last. */
export function restoreOriginal(draft: Draft, object: KubeObject): void {
  const original = originalOf(object);
  if (!original) return;
  const owners = original.ownerReferences ?? [];
  if (owners.length > 0) {
    draft.add('prepare', { action: 'set-owners', object: refOf(object), remove: [], add: owners });
    draft.revert({ action: 'set-owners', object: refOf(object), remove: owners, add: [] });
  }
  const retention: [Path, unknown][] = original.retention ? [[RETENTION, original.retention]] : [];
  const what = original.retention ? 'claim retention policy' : 'annotations';
  draft.edit(
    'prepare',
    object,
    [`Restore the ${what} of ${spell(object)}`, `Protect ${spell(object)} again`],
    [...retention, ...annotationFields(original.annotations ?? {}), [RECORD, null]],
  );
}

/** For an operation that leaves the volumes of `holder` Retain, which they were not. */
export function noteRetained(draft: Draft, holder: KubeObject): void {
  draft.notes.push(
    'The disk now outlives its claim. To restore its old policy:',
    shell`kubectl storage retain --undo ${address(holder)}`,
  );
}
