import * as z from 'zod/mini';
import { volumeOf, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import type { Claim, KubeObject, StatefulSet, Volume } from '../kube/objects/types.ts';
import { policyOf, RETAIN_CLAIMS, retainsClaims, type Policy } from '../kube/objects/volumes.ts';
import { type Finding, warning } from '../lib/findings.ts';
import { parseJson, type Path } from '../lib/json.ts';
import { shell } from '../lib/shell.ts';
import type { Step } from '../steps/index.ts';
import { ownerReference } from '../storage/fields.ts';
import { keepAnnotations } from '../storage/owners/marks.ts';
import { allSourcesOf } from '../storage/owners/sources.ts';
import { ORIGINAL_FIELDS, originalPolicy } from '../storage/protection.ts';
import { editOf, setOwners, type PlanBuilder } from './builder.ts';

const RECORD: Path = ['metadata', 'annotations', ORIGINAL_FIELDS];
const RETENTION: Path = ['spec', 'persistentVolumeClaimRetentionPolicy'];

/** The content of an object's `original` annotation. `null` means that an annotation did not exist. */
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

/** The policy that `retain --undo` is to restore, once the volume has been set to Retain. */
function policyToRestore(volume: Volume): Policy | undefined {
  return policyOf(volume) === 'Retain' ? originalPolicy(volume) : policyOf(volume);
}

/** With `permanent`, a rollback leaves the protection in place. */
interface ProtectOptions {
  permanent?: boolean;
}

/** Sets a volume's policy, and has a rollback set it back. `original` is what `retain --undo` will then restore. */
export function changePolicy(
  builder: PlanBuilder,
  volume: Volume,
  to: { policy: Policy; original?: Policy; boundTo?: string },
  { permanent }: ProtectOptions = {},
): void {
  const step = { action: 'set-policy', volume: volume.metadata.name } as const;
  builder.touches(volume);
  if (to.policy === 'Retain') builder.add('prepare', { ...step, ...to });
  // A policy that can destroy the disk is written last, after every other change.
  else builder.add('prepare', { ...step, ...to, required: true }, { last: true });
  if (!permanent)
    builder.addRollback('cleanup', { ...step, policy: policyOf(volume), original: originalPolicy(volume) });
}

/** Sets Retain even if the volume has it already, since that step also stamps the volume with the operation. */
export function retainVolume(
  builder: PlanBuilder,
  state: ClusterState,
  volume: Volume,
  options: ProtectOptions & { claim?: Claim } = {},
): void {
  const retain = { policy: 'Retain', original: policyToRestore(volume) } as const;
  changePolicy(builder, volume, { ...retain, boundTo: options.claim?.metadata.uid }, options);
  const retainAgain: Step = { action: 'set-policy', volume: volume.metadata.name, ...retain };
  builder.addRollback('prepare', retainAgain, { since: 'stop' });
  keepFromOwners(builder, state, volume, options);
}

/** Stops a chart, a repository or an owner from deleting the object. */
export function keepFromOwners(
  builder: PlanBuilder,
  state: ClusterState,
  object: Claim | Volume,
  { permanent }: ProtectOptions = {},
): void {
  const { annotations = {} } = object.metadata;
  const owners = object.kind === 'PersistentVolumeClaim' ? (object.metadata.ownerReferences ?? []) : [];
  const wanted = Object.entries(keepAnnotations(object, allSourcesOf(state, object))).filter(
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
      ? `Mark ${kindName(object)} to be kept by upgrades and syncs`
      : `Record the owners of ${kindName(object)}`;
  const fields = annotationFields({
    ...Object.fromEntries(wanted),
    [ORIGINAL_FIELDS]: JSON.stringify(record),
  });
  const restore = permanent ? undefined : `Restore the annotations of ${kindName(object)}`;
  builder.edit('prepare', object, [purpose, restore], fields);
  // A rollback may create the claim again from a manifest saved before this edit, so it must repeat the edit.
  const again = permanent && object.kind === 'PersistentVolumeClaim' && editOf(object, purpose, fields);
  if (again) builder.addRollback('cleanup', again, { since: 'stop' });
  if (owners.length === 0) return;
  builder.add('prepare', setOwners(object, { remove: owners }));
  if (!permanent) builder.addRollback('cleanup', setOwners(object, { add: owners }));
}

export function protectClaim(
  builder: PlanBuilder,
  state: ClusterState,
  claim: Claim,
  options: ProtectOptions = {},
): void {
  const volume = volumeOf(state, claim);
  if (volume) retainVolume(builder, state, volume, { ...options, claim });
  keepFromOwners(builder, state, claim, options);
}

/** Makes a StatefulSet keep its claims, and records the policy that `retain --undo` restores. */
export function retentionFields({ spec }: StatefulSet): [Path, unknown][] {
  return [
    [RETENTION, RETAIN_CLAIMS],
    [RECORD, JSON.stringify({ retention: spec.persistentVolumeClaimRetentionPolicy })],
  ];
}

/** The StatefulSets are changed first, since their controller would put the claims' owner references back. */
export function keepClaimsFromOwners(
  builder: PlanBuilder,
  state: ClusterState,
  statefulSets: StatefulSet[],
  claims: Claim[],
): void {
  for (const statefulSet of statefulSets.filter((one) => !retainsClaims(one))) {
    const name = kindName(statefulSet);
    const purpose = `Make ${name} keep its claims when scaled down or deleted`;
    builder.edit(
      'prepare',
      statefulSet,
      [purpose, `Restore the claim retention policy of ${name}`],
      retentionFields(statefulSet),
    );
  }
  for (const claim of claims) keepFromOwners(builder, state, claim);
}

/** Puts back what the object's `original` annotation records, and drops the record last. */
export function restoreOriginal(builder: PlanBuilder, object: KubeObject): void {
  const original = originalOf(object);
  if (!original) return;
  const owners = original.ownerReferences ?? [];
  if (owners.length > 0) {
    builder.add('prepare', setOwners(object, { add: owners }));
    builder.addRollback('cleanup', setOwners(object, { remove: owners }));
  }
  const retention: [Path, unknown][] = original.retention ? [[RETENTION, original.retention]] : [];
  const what = original.retention ? 'claim retention policy' : 'annotations';
  builder.edit(
    'prepare',
    object,
    [`Restore the ${what} of ${kindName(object)}`, `Protect ${kindName(object)} again`],
    [...retention, ...annotationFields(original.annotations ?? {}), [RECORD, null]],
  );
}

/** Tells the user that the operation leaves the volumes of `user` Retain, and how to restore their policy. */
export function noteRetained(builder: PlanBuilder, user: KubeObject): void {
  builder.notes.push(
    'The disk now outlives its claim. To restore its old policy:',
    shell`kubectl storage retain --undo ${kubectlArgs(user)}`,
  );
}

/** Keeps a volume Retain while no pod holds its claim, and gives it its own policy again at the end. */
export function retainForOutage(builder: PlanBuilder, claim: Claim, volume: Volume): void {
  const policy = policyOf(volume);
  const original = originalPolicy(volume);
  changePolicy(builder, volume, {
    policy: 'Retain',
    original: policyToRestore(volume),
    boundTo: claim.metadata.uid,
  });
  if (policy !== 'Retain')
    builder.add(
      'cleanup',
      { action: 'set-policy', volume: volume.metadata.name, policy, original },
      { last: true },
    );
}

/** For the rollback of an operation whose protection is permanent. */
export function staysRetained(user: KubeObject): Finding {
  const message = 'Its data stays protected, in case a sync or an upgrade deletes the claim.';
  const undo = shell`kubectl storage retain --undo ${kubectlArgs(user)}`;
  return warning('stays-retained', kindName(user), message, ['Once it is in sync:', undo]);
}
