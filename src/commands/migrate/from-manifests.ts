import { scales } from '../../kube/objects/autoscalers.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import { claimTemplateNamed } from '../../kube/objects/statefulsets.ts';
import type { KubeObject, Service, StatefulSet } from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { valueAt } from '../../lib/json.ts';
import { checkConversion } from '../../planning/conversion/checks.ts';
import { mountedClaims } from '../../planning/conversion/plan.ts';
import type {
  ClaimMapping,
  Conversion,
  ConversionInput,
  ConversionOptions,
} from '../../planning/conversion/types.ts';
import { placed } from './manifests.ts';
import { compareMounts, templateStartsEmpty } from './mounts.ts';
import { type Match, matchPlaces, type Place, placesOf } from './places.ts';

/** The StatefulSet's Service from the manifests, unless the cluster already has it. */
export function serviceFor(
  { metadata: { namespace }, spec }: StatefulSet,
  existing: Service[],
  manifests: KubeObject[],
): Service | undefined {
  const isItsService = (object: KubeObject): object is Service =>
    object.kind === 'Service' && object.metadata.name === spec.serviceName;
  const given = existing.some(isItsService) ? undefined : manifests.find(isItsService);
  return given && placed(given, namespace);
}

function unmatched({ from, isUnclear }: Match, statefulSet: StatefulSet, free: Place[]): Finding {
  const message = isUnclear
    ? 'It is not clear which template it belongs to.'
    : `${kindName(statefulSet)} has no place for it, so its data would be left behind.`;
  const names = free.flatMap(({ volumes }) => volumes);
  const fix =
    names.length > 0
      ? `Say which with --template ${from.volumes[0]}=NAME (${names.join(', ')}).`
      : `Render it with a claim template, or with a volume that names pvc/${from.claim}.`;
  return error('claim-unmatched', `pvc/${from.claim}`, message, [
    fix,
    `If the data is not needed there, pass --leave ${from.volumes[0]}.`,
  ]);
}

function matchClaims(
  input: ConversionInput,
  statefulSet: StatefulSet,
  options: ConversionOptions,
): Pick<Conversion, 'claims' | 'findings'> {
  const places = placesOf(statefulSet, 0);
  const matches = matchPlaces(placesOf(input.deployment, 0), places, options);
  const free = places.filter((place) => !matches.some(({ to }) => to === place));
  const findings: Finding[] = [];
  const claims = mountedClaims(input).flatMap((claim): ClaimMapping[] => {
    const match = matches.find(({ from }) => from.claim === claim.metadata.name);
    if (!match) return [];
    const { from, to } = match;
    findings.push(
      ...(to
        ? compareMounts(claim, claimTemplateNamed(statefulSet, to.template), [from.uses, to.uses])
        : [unmatched(match, statefulSet, free)]),
    );
    return [{ claim, template: to?.template, newName: to?.claim ?? from.claim }];
  });
  findings.push(
    ...free.flatMap(({ template }) => (template ? templateStartsEmpty(statefulSet, template) : [])),
  );
  return { claims, findings };
}

function startsAtZero(statefulSet: StatefulSet): Finding[] {
  if (!valueAt(statefulSet, ['spec', 'ordinals', 'start'])) return [];
  const message = 'It has no replica 0, which is the one that gets the data.';
  return [error('first-ordinal', kindName(statefulSet), message, 'Remove spec.ordinals from it.')];
}

/** A conversion to the StatefulSet in the `--to` manifests, which is created exactly as written. */
export function planFromManifests(
  input: ConversionInput,
  statefulSet: StatefulSet,
  manifests: KubeObject[],
  options: ConversionOptions,
): Conversion {
  const service = serviceFor(statefulSet, input.services, manifests);
  const { claims, findings } = matchClaims(input, statefulSet, options);
  const conversion = { statefulSet, claims, service };
  const autoscalers = [
    ...input.autoscalers,
    ...manifests.filter((object) => scales(object, refOf(statefulSet))),
  ];
  const template = { ...statefulSet.spec.template, spec: podSpecOf(statefulSet) };
  const mounted = { ...statefulSet, spec: { ...statefulSet.spec, template } };
  const general = checkConversion({ ...input, ...conversion, statefulSet: mounted, autoscalers, options });
  return { ...conversion, findings: [...findings, ...startsAtZero(statefulSet), ...general] };
}
