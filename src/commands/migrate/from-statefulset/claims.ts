import type { Draft } from '../draft.ts';
import { compareMounts, templateStartsEmpty } from '../mounts.ts';
import { matchPlaces, type Place, placesOf } from '../places.ts';
import type { MigrateRequest } from '../request.ts';
import { all, type ClusterState } from '../../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { ordinalClaimName } from '../../../kube/objects/names.ts';
import { claimTemplateNamed, isStatefulSet } from '../../../kube/objects/statefulsets.ts';
import type { StatefulSet, Workload } from '../../../kube/objects/types.ts';
import { firstOrdinal, scalingDeletesClaims, templateClaims } from '../../../kube/objects/volumes.ts';
import { error, type Finding } from '../../../lib/findings.ts';
import { type Advice, shell } from '../../../lib/shell.ts';

// Which claim goes where, unless a Deployment becomes a StatefulSet. Each keeps its ordinal.

type Mapped = Pick<Draft, 'claims' | 'leftBehind' | 'findings'>;

/**
 * The existing claims for this place. A template's claim that has no volume is left out: it holds no data, and its
 * replica gets a new claim.
 */
function claimsAt(state: ClusterState, original: Workload, { template, claim }: Place) {
  const claims = all(state, 'PersistentVolumeClaim');
  if (!template || !isStatefulSet(original))
    return claims
      .filter(({ metadata }) => metadata.name === claim)
      .map((one) => ({ claim: one, ordinal: firstOrdinal(original) }));
  return templateClaims(original, claims)
    .filter((one) => one.template === template && one.claim.spec.volumeName)
    .sort((a, b) => a.ordinal - b.ordinal);
}

function unmatched(from: Place, isUnclear: boolean, replacement: Workload, places: Place[]): Finding {
  const message = isUnclear
    ? `It is not clear which volume of ${kindName(replacement)} it belongs to.`
    : `${kindName(replacement)} has no place for it, so its data would be left behind.`;
  const names = places.flatMap(({ volumes }) => volumes);
  const fix = [
    names.length > 0
      ? `Say which with --template ${from.volumes[0]}=NAME (${names.join(', ')}).`
      : 'Render it with a claim or a claim template.',
    `If the data is not needed there, pass --leave ${from.volumes[0]}.`,
  ];
  return error('claim-unmatched', `pvc/${from.claim}`, message, fix);
}

function sharingChanges(original: StatefulSet, from: Place, to: Place): Finding[] {
  const replicas = original.spec.replicas ?? 1;
  if (replicas <= 1 || (from.template === undefined) === (to.template === undefined)) return [];
  const message = from.template
    ? `${replicas} replicas would share it, and the data of all but the first would be left behind.`
    : `${replicas} replicas would each get a claim of their own, and only the first would have the data.`;
  return [error('several-replicas', `pvc/${from.claim}`, message, howToScaleToOne(original))];
}

export function howToScaleToOne(original: StatefulSet): Advice[] {
  return [
    'If one replica is enough, first:',
    ...(scalingDeletesClaims(original) ? [shell`kubectl storage retain ${kubectlArgs(original)}`] : []),
    shell`kubectl scale ${kubectlArgs(original)} --replicas=1`,
  ];
}

export function mapClaims(
  state: ClusterState,
  original: Workload,
  replacement: Workload,
  request: MigrateRequest,
): Mapped {
  const first = firstOrdinal(original);
  const places = placesOf(replacement, first);
  const mapped: Mapped = { claims: [], leftBehind: [], findings: [] };
  const filled = new Set<Place>();
  const isLeft = ({ volumes }: Place): boolean => volumes.some((name) => request.leave?.includes(name));
  const before = placesOf(original, first);
  for (const left of before.filter(isLeft))
    mapped.leftBehind.push(...claimsAt(state, original, left).map(({ claim }) => claim));
  const taken = before.filter((from) => !isLeft(from));
  for (const { from, to, isUnclear } of matchPlaces(taken, places, request)) {
    if (!to) {
      mapped.findings.push(unmatched(from, isUnclear, replacement, places));
      continue;
    }
    const claims = claimsAt(state, original, from);
    filled.add(to);
    const { template } = to;
    const asked = claimTemplateNamed(replacement, template);
    if (claims[0]) mapped.findings.push(...compareMounts(claims[0].claim, asked, [from.uses, to.uses]));
    if (isStatefulSet(original) && isStatefulSet(replacement))
      mapped.findings.push(...sharingChanges(original, from, to));
    for (const { claim, ordinal } of claims) {
      const newName = template ? ordinalClaimName(template, replacement.metadata.name, ordinal) : to.claim;
      if (template || ordinal === first) mapped.claims.push({ claim, template, newName });
      else mapped.leftBehind.push(claim);
    }
  }
  for (const { template } of places.filter((place) => !filled.has(place)))
    if (template) mapped.findings.push(templateStartsEmpty(replacement, template));
  return mapped;
}
