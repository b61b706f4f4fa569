import { asWarning, info, warning, type Finding } from '../../model/findings.ts';
import { address, spell } from '../../model/kinds.ts';
import { groupBy } from '../../model/lists.ts';
import { keepAnnotations, nameSource, sourcesOf } from '../../model/marks.ts';
import type { KubeObject, StatefulSet } from '../../model/objects.ts';
import { ORIGINAL_FIELDS } from '../../model/protection.ts';
import { shell } from '../../model/shell.ts';
import { policyOf, retainsClaims, templateClaims } from '../../model/volumes.ts';
import { beingDeleted, isBeingDeleted } from '../being-deleted.ts';
import { eachHolding, holdingsByWorkload, within } from './estate.ts';
import type { AuditFinding, Estate, Holding, User } from './estate.ts';
import { sizeOfAll } from './sizes.ts';

function retain(object: KubeObject): string {
  return shell`kubectl storage retain ${address(object)}`;
}

/** An ephemeral volume is meant to go with its pod. */
function goesWithClaim({ claim, volume }: Holding): boolean {
  const isEphemeral = claim.metadata.ownerReferences?.some(({ kind }) => kind === 'Pod');
  return volume !== undefined && policyOf(volume) !== 'Retain' && !isEphemeral;
}

function dataOn(holdings: Holding[]): string {
  const [only] = holdings;
  const what = only && holdings.length === 1 ? spell(only.claim) : `${holdings.length} claims`;
  return `the data of ${what} (${sizeOfAll(holdings.flatMap(({ volume }) => volume ?? []))})`;
}

function ownerDestroys(holding: Holding): Finding[] {
  const { claim, workloads } = holding;
  // A StatefulSet's ownership comes from its retention policy, which is reported once for all its claims.
  const owner = claim.metadata.ownerReferences?.find(
    (one) =>
      one.kind !== 'StatefulSet' ||
      !workloads.some((user) => spell(user) === spell(one) && deletesClaims(user)),
  );
  if (!owner || !goesWithClaim(holding)) return [];
  const message = `Deleting its owner, ${spell(owner)}, destroys ${dataOn([holding])}.`;
  return [warning('owner-destroys', spell(claim), message, retain(claim))];
}

function deletesClaims(user: User): user is StatefulSet {
  return user.kind === 'StatefulSet' && !retainsClaims(user as StatefulSet);
}

function retentionDestroys(user: User, holdings: Holding[]): Finding[] {
  if (!deletesClaims(user)) return [];
  const exposed = holdings.filter(
    (one) => goesWithClaim(one) && templateClaims(user, [one.claim]).length > 0,
  );
  if (exposed.length === 0) return [];
  const { whenDeleted, whenScaled } = user.spec.persistentVolumeClaimRetentionPolicy ?? {};
  const acts = [whenDeleted === 'Delete' && 'deleting it', whenScaled === 'Delete' && 'scaling it down'];
  const message = `By its retention policy, ${acts.filter(Boolean).join(' or ')} destroys ${dataOn(exposed)}.`;
  return [warning('retention-deletes', spell(user), message, retain(user))];
}

function releaseDestroys(holding: Holding): Finding[] {
  const { claim } = holding;
  const { annotations = {} } = claim.metadata;
  const source = sourcesOf(claim).find((one) => {
    // helm uninstall heeds only the chart's own annotation, not one that `retain` has added.
    const isOurs = one.kind === 'Helm' && ORIGINAL_FIELDS in annotations;
    const isKept = Object.entries(keepAnnotations(claim, [one])).every(([key, value]) =>
      value.split(',').every((option) => annotations[key]?.includes(option)),
    );
    return isOurs || !isKept;
  });
  if (!source || !goesWithClaim(holding)) return [];
  const message = `Removing ${nameSource(source)}, or an upgrade that drops the claim, destroys ${dataOn([holding])}.`;
  return [warning('release-destroys', spell(claim), message, retain(claim))];
}

function recycled({ claim, volume }: Holding): Finding[] {
  if (!volume || policyOf(volume) !== 'Recycle') return [];
  const message = `Its policy is Recycle: once ${spell(claim)} is deleted, it is wiped and given to any other claim.`;
  return [warning('recycle', spell(volume), message, retain(claim))];
}

function deletedInUse(holding: Holding): Finding[] {
  const { snapshot, claim, inOperation, pods } = holding;
  // With no pod to hold it, a deleted claim is gone in a moment.
  if (inOperation || (pods.length === 0 && isBeingDeleted(claim))) return [];
  const findings = beingDeleted(snapshot, claim);
  return !holding.volume || goesWithClaim(holding) ? findings : findings.map(asWarning);
}

/** Delete is most clusters' default, so this is one note for a namespace rather than a warning for each claim. */
function namespacesDestroy({ holdings }: Estate): AuditFinding[] {
  const exposed = groupBy([...holdings.values()].filter(goesWithClaim), ({ namespace }) => [namespace]);
  return [...exposed].flatMap(([namespace, group]) =>
    within(namespace, [
      info(
        'namespace-destroys',
        `namespace/${namespace}`,
        `Deleting it destroys ${dataOn(group)}.`,
        shell`kubectl storage retain --all -n ${namespace}`,
      ),
    ]),
  );
}

/** What would take the data with it. */
export function checkDeletion(estate: Estate): AuditFinding[] {
  return [
    ...[deletedInUse, recycled, ownerDestroys, releaseDestroys].flatMap((check) =>
      eachHolding(estate, check),
    ),
    ...[...holdingsByWorkload(estate)].flatMap(([user, holdings]) =>
      within(user.metadata.namespace, retentionDestroys(user, holdings)),
    ),
    ...namespacesDestroy(estate),
  ];
}
