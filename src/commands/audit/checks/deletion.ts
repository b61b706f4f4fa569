import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import type { KubeObject, StatefulSet } from '../../../kube/objects/types.ts';
import { isEphemeral, policyOf, retainsClaims, templateClaims } from '../../../kube/objects/volumes.ts';
import { asWarning, info, warning, type Finding } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { type Invocation, shell } from '../../../lib/shell.ts';
import { beingDeleted, isBeingDeleted } from '../../../planning/checks/being-deleted.ts';
import { K3S_PRUNE, keepAnnotations, nameSource, sourcesOf } from '../../../storage/owners/marks.ts';
import { ORIGINAL_FIELDS } from '../../../storage/protection.ts';
import {
  eachClaim,
  eachWorkload,
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
  type User,
} from '../../../workflow/inventory/inventory.ts';
import { statesWithDeletedClaims } from './deleted-claims.ts';
import { sizeOfAll } from './sizes.ts';

function retain(object: KubeObject): Invocation {
  return shell`kubectl storage retain ${kubectlArgs(object)}`;
}

/** Whether deleting the claim deletes its disk. Ephemeral volumes do not count: they are meant to go with their pod. */
function deletesDisk({ claim, volume }: ClaimUsage): boolean {
  return volume !== undefined && policyOf(volume) !== 'Retain' && !isEphemeral(claim);
}

function dataOn(usages: ClaimUsage[]): string {
  const [only] = usages;
  const what = only && usages.length === 1 ? kindName(only.claim) : `${usages.length} claims`;
  return `the data of ${what} (${sizeOfAll(usages.flatMap(({ volume }) => volume ?? []))})`;
}

function ownerDestroys(usage: ClaimUsage): Finding[] {
  const { claim, workloads } = usage;
  // A StatefulSet's ownership comes from its retention policy, which is reported once for all its claims.
  const owner = claim.metadata.ownerReferences?.find(
    (one) =>
      one.kind !== 'StatefulSet' ||
      !workloads.some((user) => kindName(user) === kindName(one) && deletesClaims(user)),
  );
  if (!owner || !deletesDisk(usage)) return [];
  // Kubernetes collects an object only once all its owners are gone.
  const owners = (claim.metadata.ownerReferences ?? []).map(kindName);
  const message = `Deleting ${owners.length > 1 ? 'all its owners' : 'its owner'}, ${owners.join(' and ')}, destroys ${dataOn([usage])}.`;
  return [warning('owner-destroys', kindName(claim), message, retain(claim))];
}

function deletesClaims(user: User): user is StatefulSet {
  return user.kind === 'StatefulSet' && !retainsClaims(user as StatefulSet);
}

function retentionDestroys(user: User, usages: ClaimUsage[]): Finding[] {
  if (!deletesClaims(user)) return [];
  const exposed = usages.filter((one) => deletesDisk(one) && templateClaims(user, [one.claim]).length > 0);
  if (exposed.length === 0) return [];
  const { whenDeleted, whenScaled } = user.spec.persistentVolumeClaimRetentionPolicy ?? {};
  const acts = [whenDeleted === 'Delete' && 'deleting it', whenScaled === 'Delete' && 'scaling it down'];
  const message = `By its retention policy, ${acts.filter(Boolean).join(' or ')} destroys ${dataOn(exposed)}.`;
  return [warning('retention-deletes', kindName(user), message, retain(user))];
}

function releaseDestroys(usage: ClaimUsage): Finding[] {
  const { claim } = usage;
  const { annotations = {} } = claim.metadata;
  const source = sourcesOf(claim).find((one) => {
    // `helm uninstall` reads the keep annotation from the chart's manifest, so it ignores one that `retain` has added
    // to the live claim.
    const isOurs = one.kind === 'Helm' && ORIGINAL_FIELDS in annotations;
    const isKept = Object.entries(keepAnnotations(claim, [one])).every(([key, value]) =>
      value.split(',').every((option) => annotations[key]?.includes(option)),
    );
    return one.kind === 'Addon' ? claim.metadata.labels?.[K3S_PRUNE] !== 'false' : isOurs || !isKept;
  });
  if (!source || !deletesDisk(usage)) return [];
  const message = `Removing ${nameSource(source)}, or an upgrade that drops the claim, destroys ${dataOn([usage])}.`;
  return [warning('release-destroys', kindName(claim), message, retain(claim))];
}

function recycled({ claim, volume }: ClaimUsage): Finding[] {
  if (!volume || policyOf(volume) !== 'Recycle') return [];
  const message = `Its policy is Recycle: once ${kindName(claim)} is deleted, it is wiped and given to any other claim.`;
  return [warning('recycle', kindName(volume), message, retain(claim))];
}

function deletedInUse(usage: ClaimUsage): Finding[] {
  const { state, claim, inOperation, pods } = usage;
  // With no pod to hold it, a deleted claim is gone in a moment.
  if (inOperation || (pods.length === 0 && isBeingDeleted(claim))) return [];
  const findings = beingDeleted(state, claim);
  return !usage.volume || deletesDisk(usage) ? findings : findings.map(asWarning);
}

/** Delete is most clusters' default, so this is one note for a namespace rather than a warning for each claim. */
function namespacesDestroy({ usages }: Inventory): NamespacedFinding[] {
  const exposed = groupBy([...usages.values()].filter(deletesDisk), ({ namespace }) => [namespace]);
  return [...exposed].map(([namespace, group]) => {
    const message = `Deleting it destroys ${dataOn(group)}.`;
    const fix = shell`kubectl storage retain --all -n ${namespace}`;
    return { ...info('namespace-destroys', `namespace/${namespace}`, message, fix), namespace };
  });
}

/** Objects whose deletion would destroy data. */
export function checkDeletion(storage: Inventory): NamespacedFinding[] {
  const stateOf = statesWithDeletedClaims(storage);
  return [
    ...eachClaim(storage, (usage) => deletedInUse({ ...usage, state: stateOf(usage) })),
    ...[recycled, ownerDestroys, releaseDestroys].flatMap((check) => eachClaim(storage, check)),
    ...eachWorkload(storage, retentionDestroys),
    ...namespacesDestroy(storage),
  ];
}
