import type { Draft } from '../draft.ts';
import { compareMounts, templateStartsEmpty, usesOf } from '../mounts.ts';
import type { MigrateRequest } from '../request.ts';
import { all, type ClusterState } from '../../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { ordinalClaimName } from '../../../kube/objects/names.ts';
import { claimsOf, volumesNaming } from '../../../kube/objects/pods.ts';
import {
  claimTemplateNamed,
  isStatefulSet,
  podSpecOfReplica,
  templateNamesOf,
} from '../../../kube/objects/statefulsets.ts';
import type { StatefulSet, Workload } from '../../../kube/objects/types.ts';
import { firstOrdinal, scalingDeletesClaims, templateClaims } from '../../../kube/objects/volumes.ts';
import { claimNamed } from '../../../kube/objects/workloads.ts';
import { error, type Finding } from '../../../lib/findings.ts';
import { type Advice, shell } from '../../../lib/shell.ts';

// Which claim of a StatefulSet goes where. Each keeps its ordinal.

/** A place for data in a pod: a claim template, or a claim that is mounted by name. */
interface Place {
  /** The pod's volumes. */
  volumes: string[];
  template?: string;
  /** The claim of the first replica. */
  claim: string;
  uses: ReturnType<typeof usesOf>;
}

type Mapped = Pick<Draft, 'claims' | 'leftBehind' | 'findings'>;

export function placesOf(workload: Workload, ordinal: number): Place[] {
  const spec = podSpecOfReplica(workload, ordinal);
  return claimsOf(spec).map((claim) => {
    const volumes = volumesNaming(spec, claimNamed(claim)).map(({ name }) => name);
    const template = volumes.find((name) => templateNamesOf(workload).includes(name));
    return { volumes, template, claim, uses: usesOf(spec, volumes) };
  });
}

/** The places that match: by `--template`, else by the claim's name, else by mount path, else by the volume's name. */
export function counterparts(
  from: Place,
  places: Place[],
  { templates = {} }: Pick<MigrateRequest, 'templates'>,
): Place[] {
  const asked = Object.entries(templates).find(([volume]) => from.volumes.includes(volume))?.[1];
  if (asked) return places.filter(({ volumes }) => volumes.includes(asked));
  const byPath = places.filter(({ uses }) =>
    uses.some(({ path }) => from.uses.some((use) => use.path === path)),
  );
  const isNamedAlike = ({ volumes }: Place): boolean => volumes.some((name) => from.volumes.includes(name));
  const ways = [
    places.filter(({ claim }) => claim === from.claim),
    byPath,
    (byPath.length > 0 ? byPath : places).filter(isNamedAlike),
  ];
  return ways.find(({ length }) => length === 1) ?? byPath;
}

/**
 * The existing claims for this place. A template's claim that has no volume is left out: it holds no data, and its
 * replica gets a new claim.
 */
function claimsAt(state: ClusterState, original: StatefulSet, { template, claim }: Place) {
  const claims = all(state, 'PersistentVolumeClaim');
  if (!template)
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
  original: StatefulSet,
  replacement: Workload,
  request: MigrateRequest,
): Mapped {
  const first = firstOrdinal(original);
  const places = placesOf(replacement, first);
  const mapped: Mapped = { claims: [], leftBehind: [], findings: [] };
  const filled = new Set<Place>();
  for (const from of placesOf(original, first)) {
    const claims = claimsAt(state, original, from);
    if (from.volumes.some((name) => request.leave?.includes(name))) {
      mapped.leftBehind.push(...claims.map(({ claim }) => claim));
      continue;
    }
    const [to, ...others] = counterparts(from, places, request);
    if (!to || others.length > 0 || filled.has(to)) {
      mapped.findings.push(unmatched(from, to !== undefined, replacement, places));
      continue;
    }
    filled.add(to);
    const { template } = to;
    const asked = claimTemplateNamed(replacement, template);
    if (claims[0]) mapped.findings.push(...compareMounts(claims[0].claim, asked, [from.uses, to.uses]));
    if (isStatefulSet(replacement)) mapped.findings.push(...sharingChanges(original, from, to));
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
