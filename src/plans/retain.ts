import { notFound } from '../checks/existence.ts';
import { volumeInSource } from '../checks/sources.ts';
import { error, info, warning } from '../model/findings.ts';
import { ref, spell, type Ref } from '../model/kinds.ts';
import type { Claim, StatefulSet, Volume } from '../model/objects.ts';
import type { Plan } from '../model/plan.ts';
import { deletionHazard, originalPolicy } from '../model/protection.ts';
import { shell } from '../model/shell.ts';
import { all, claimsOfTarget, named, volumeOf, type Snapshot } from '../model/snapshot.ts';
import { areBound, policyOf, templateClaims, type Policy } from '../model/volumes.ts';
import { Draft, mountOf } from './draft.ts';
import { changePolicy, keepFromOwners, restoreOriginal, retainClaimsOf, retainVolume } from './protect.ts';
import type { RequestFor } from '../model/request.ts';

interface Scope {
  claims: Claim[];
  volumes: { volume: Volume; claim?: Claim }[];
  statefulSets: StatefulSet[];
}

function scopeOf(snapshot: Snapshot, targets: Ref[]): Scope {
  const claims = [...new Set(targets.flatMap((target) => claimsOfTarget(snapshot, target)))];
  const volumes = new Set([
    ...claims.flatMap((claim) =>
      [volumeOf(snapshot, claim) ?? []].flat().filter((volume) => areBound(volume, claim)),
    ),
    ...targets.flatMap(({ kind, name }) =>
      kind === 'PersistentVolume' ? (named(snapshot, kind, name) ?? []) : [],
    ),
  ]);
  return {
    claims,
    volumes: [...volumes].map((volume) => ({
      volume,
      claim: claims.find((claim) => areBound(volume, claim)),
    })),
    statefulSets: all(snapshot, 'StatefulSet').filter(
      (statefulSet) =>
        templateClaims(statefulSet, claims).length > 0 ||
        targets.some(({ kind, name }) => kind === 'StatefulSet' && name === statefulSet.metadata.name),
    ),
  };
}

function show(draft: Draft, { volume, claim }: Scope['volumes'][number], policy: Policy): void {
  const before = mountOf(volume, claim);
  draft.mounts.push({ before, after: { ...before, policy } });
}

function protect(draft: Draft, snapshot: Snapshot, { claims, volumes, statefulSets }: Scope): void {
  for (const { volume, claim } of volumes) {
    if (policyOf(volume) === 'Retain') keepFromOwners(draft, snapshot, volume);
    else retainVolume(draft, snapshot, volume, claim);
    draft.findings.push(...volumeInSource(snapshot, volume, false));
    show(draft, { volume, claim }, 'Retain');
  }
  for (const statefulSet of statefulSets) retainClaimsOf(draft, statefulSet);
  for (const claim of claims) {
    keepFromOwners(draft, snapshot, claim);
    if (
      !volumes.some((entry) => entry.claim === claim) &&
      !snapshot.unreadable.includes('PersistentVolume')
    ) {
      const message = 'It is not bound to a volume, so there is no policy to set.';
      draft.findings.push(
        warning('claim-not-bound', spell(claim), message, 'Run this again once it is Bound.'),
      );
    }
  }
  const message =
    'helm uninstall, or deleting the namespace, still removes the claim. The disk stays, Released. Retain is not a backup.';
  if (volumes.length > 0) draft.findings.push(info('retain-limits', '', message));
}

function setPolicies(draft: Draft, snapshot: Snapshot, { volumes }: Scope, goal: 'Delete' | 'undo'): void {
  for (const { volume, claim } of volumes) {
    const policy = goal === 'undo' ? (originalPolicy(volume) ?? policyOf(volume)) : goal;
    show(draft, { volume, claim }, policy);
    if (policy === policyOf(volume)) continue;
    changePolicy(draft, volume, { policy, original: goal === 'undo' ? undefined : policyOf(volume) });
    if (policy === 'Retain') continue;
    const hazard = deletionHazard(volume, claim, snapshot.missingOwners);
    const rescue = claim
      ? 'Leave it as it is.'
      : ['Leave it, or give it a claim first:', shell`kubectl storage rebind ${spell(volume)} CLAIM`];
    draft.findings.push(
      hazard
        ? error(
            'policy-would-destroy',
            spell(volume),
            `${policy} could destroy the disk at once: ${hazard}.`,
            rescue,
          )
        : warning(
            'policy-destructive',
            spell(volume),
            `With ${policy}, deleting its claim or namespace destroys the data.`,
          ),
    );
  }
}

export function retainSubject({ targets }: RequestFor<'retain'>, namespace: string): Ref {
  return targets.length === 1 && targets[0] ? targets[0] : ref('Namespace', namespace);
}

export function planRetain(snapshot: Snapshot, request: RequestFor<'retain'>): Plan {
  const { targets, goal } = request;
  const subject = retainSubject(request, snapshot.namespace);
  const draft = new Draft(request, subject, snapshot.namespace);
  const scope = scopeOf(snapshot, targets);
  draft.findings.push(...targets.flatMap((target) => notFound(snapshot, target)));
  if (goal === 'undo') {
    for (const object of [
      ...scope.statefulSets,
      ...scope.claims,
      ...scope.volumes.map(({ volume }) => volume),
    ]) {
      restoreOriginal(draft, object);
    }
  }
  if (goal === 'Retain') protect(draft, snapshot, scope);
  else setPolicies(draft, snapshot, scope, goal);
  if (scope.claims.length + scope.volumes.length === 0 && draft.findings.length === 0) {
    draft.findings.push(warning('no-claims', spell(subject), 'It has no claims.'));
  }
  if (goal !== 'undo') {
    draft.notes.push(
      'To undo this:',
      shell`kubectl storage retain --undo ${targets.map(spell)} -n ${snapshot.namespace}`,
    );
  }
  const what = targets.length === 1 ? spell(subject) : `${scope.claims.length} claims in ${spell(subject)}`;
  const titles = {
    Retain: `Retain the data of ${what}`,
    Delete: `Set the volumes of ${what} to Delete`,
    undo: `Undo retain on ${what}`,
  };
  return draft.build(titles[goal]);
}
