import { checkConversion } from '../../planning/conversion/checks.ts';
import { mountedClaims } from '../../planning/conversion/plan.ts';
import type {
  ClaimMapping,
  Conversion,
  ConversionInput,
  ConversionOptions,
} from '../../planning/conversion/types.ts';
import { scales } from '../../kube/objects/autoscalers.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import { ordinalClaimName } from '../../kube/objects/names.ts';
import { claimsOf, volumesNaming } from '../../kube/objects/pods.ts';
import { selects } from '../../kube/objects/selectors.ts';
import { claimTemplateNamed, templateNamesOf } from '../../kube/objects/statefulsets.ts';
import type {
  Claim,
  Deployment,
  KubeObject,
  PodSpec,
  Service,
  StatefulSet,
} from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { UsageError } from '../../lib/errors.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { valueAt } from '../../lib/json.ts';
import { compareMounts, runsSameProgram, templateStartsEmpty, usesOf } from './mounts.ts';

function chooseStatefulSet(
  manifests: KubeObject[],
  deployment: Deployment,
  name: string | undefined,
): StatefulSet {
  const candidates = manifests.filter((object): object is StatefulSet => object.kind === 'StatefulSet');
  if (candidates.length === 0) {
    throw new UsageError('The manifests given to --to hold no StatefulSet.', [
      'Render the version of the chart that has one.',
    ]);
  }
  const byName = candidates.filter(({ metadata }) => metadata.name === (name ?? deployment.metadata.name));
  const byPods = candidates.filter(({ spec }) =>
    selects(spec.selector, deployment.spec.template.metadata?.labels),
  );
  const byImage = candidates.filter((one) => runsSameProgram(one, deployment));
  const chosen = (name ? [byName] : [byName, candidates, byPods, byImage]).find(
    ({ length }) => length === 1,
  )?.[0];
  if (chosen) return chosen;
  const names = candidates.map(({ metadata }) => metadata.name).join(', ');
  throw new UsageError(`It is not clear which StatefulSet of --to replaces ${kindName(deployment)}.`, [
    `Pick one with --name: ${names}.`,
  ]);
}

/** The object as it will be created: in this namespace, and without the fields that `kubectl get` adds. */
export function placed<T extends KubeObject>(object: T, namespace: string | undefined): T {
  const { name, labels, annotations, namespace: own = namespace } = object.metadata;
  if (own && own !== namespace) {
    throw new UsageError(
      `${kindName(object)} of --to is for namespace ${own}, and the migration is in ${namespace}.`,
      [`Render it for that namespace: helm upgrade … --dry-run=server -n ${namespace}`],
    );
  }
  return {
    ...object,
    status: undefined,
    metadata: { name, namespace, labels: labels ?? undefined, annotations: annotations ?? undefined },
  };
}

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

export function statefulSetIn(
  manifests: KubeObject[],
  deployment: Deployment,
  { name }: ConversionOptions,
): StatefulSet {
  return placed(chooseStatefulSet(manifests, deployment, name), deployment.metadata.namespace);
}

function volumesFor(claim: Claim, spec: PodSpec): string[] {
  return volumesNaming(spec, claim).map(({ name }) => name);
}

/** The claim templates that match a claim: by `--template`, else by mount path, else by name. */
function templatesFor(
  claim: Claim,
  before: PodSpec,
  statefulSet: StatefulSet,
  options: ConversionOptions,
): string[] {
  const after = statefulSet.spec.template.spec;
  const volumes = volumesFor(claim, before);
  const templates = templateNamesOf(statefulSet);
  const asked = Object.entries(options.templates ?? {}).find(([volume]) => volumes.includes(volume))?.[1];
  if (asked) return templates.filter((template) => template === asked);
  // Kubernetes mounts a template in place of the pod's volume of that name.
  const shadowing = volumesFor(claim, after).filter((name) => templates.includes(name));
  if (shadowing.length > 0) return shadowing;
  const paths = usesOf(before, volumes).map(({ path }) => path);
  const byPath = templates.filter((template) =>
    usesOf(after, [template]).some(({ path }) => paths.includes(path)),
  );
  const byName = (byPath.length > 0 ? byPath : templates).filter(
    (name) => volumes.includes(name) || name === claim.metadata.name,
  );
  return byName.length === 1 ? byName : byPath;
}

function compareUse({ claim, template }: ClaimMapping, before: PodSpec, statefulSet: StatefulSet): Finding[] {
  const after = statefulSet.spec.template.spec;
  const asked = claimTemplateNamed(statefulSet, template);
  return compareMounts(claim, asked, [
    usesOf(before, volumesFor(claim, before)),
    usesOf(after, template ? [template] : volumesFor(claim, after)),
  ]);
}

function matchClaims(
  input: ConversionInput,
  statefulSet: StatefulSet,
  options: ConversionOptions,
): Pick<Conversion, 'claims' | 'findings'> {
  const before = input.deployment.spec.template.spec;
  const templates = templateNamesOf(statefulSet);
  const findings: Finding[] = [];
  const claims: ClaimMapping[] = [];
  for (const claim of mountedClaims(input)) {
    const isKept = claimsOf(podSpecOf(statefulSet)).includes(claim.metadata.name);
    const [template, ...others] = isKept ? [] : templatesFor(claim, before, statefulSet, options);
    if (
      !isKept &&
      (!template || others.length > 0 || claims.some((mapping) => mapping.template === template))
    ) {
      const message = template
        ? 'It is not clear which template it belongs to.'
        : `${kindName(statefulSet)} has no place for it, so its data would be left behind.`;
      const fix =
        templates.length > 0
          ? `Say which with --template ${volumesFor(claim, before)[0]}=NAME (${templates.join(', ')}).`
          : `Render it with a claim template, or with a volume that names ${kindName(claim)}.`;
      findings.push(error('claim-unmatched', kindName(claim), message, fix));
      claims.push({ claim, newName: claim.metadata.name });
      continue;
    }
    const newName = template ? ordinalClaimName(template, statefulSet.metadata.name, 0) : claim.metadata.name;
    const mapping = { claim, template, newName };
    claims.push(mapping);
    findings.push(...compareUse(mapping, before, statefulSet));
  }
  const empty = templates.filter((name) => !claims.some(({ template }) => template === name));
  findings.push(...empty.map((template) => templateStartsEmpty(statefulSet, template)));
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
  manifests: KubeObject[],
  options: ConversionOptions,
): Conversion {
  const statefulSet = statefulSetIn(manifests, input.deployment, options);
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
