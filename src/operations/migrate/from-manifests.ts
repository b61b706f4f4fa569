import { checkConversion } from '../../conversion/checks.ts';
import { mountedClaims } from '../../conversion/plan.ts';
import type { ClaimMapping, Conversion, ConversionInput, ConversionOptions } from '../../conversion/types.ts';
import { scales } from '../../kube/objects/autoscalers.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import { ordinalClaimName } from '../../kube/objects/names.ts';
import { claimsOf, containersOf, volumesNaming } from '../../kube/objects/pods.ts';
import { selects } from '../../kube/objects/selectors.ts';
import type {
  Claim,
  Deployment,
  KubeObject,
  PodSpec,
  Service,
  StatefulSet,
} from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { UsageError } from '../../messages/errors.ts';
import { error, warning, type Finding } from '../../messages/findings.ts';
import { valueAt } from '../../plumbing/json.ts';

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
  const chosen = (name ? [byName] : [byName, candidates, byPods]).find(({ length }) => length === 1)?.[0];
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
      `${kindName(object)} of --to is for namespace ${own}, and the Deployment is in ${namespace}.`,
      [`Render it for that namespace: helm upgrade … --dry-run=server -n ${namespace}`],
    );
  }
  return {
    ...object,
    status: undefined,
    metadata: { name, namespace, labels: labels ?? undefined, annotations: annotations ?? undefined },
  };
}

export function statefulSetIn(
  manifests: KubeObject[],
  deployment: Deployment,
  { name }: ConversionOptions,
): StatefulSet {
  return placed(chooseStatefulSet(manifests, deployment, name), deployment.metadata.namespace);
}

function usesOf(spec: PodSpec, volumes: string[]): { path: string; subPath: string }[] {
  return containersOf(spec).flatMap(({ volumeMounts, volumeDevices }) => [
    ...(volumeMounts ?? [])
      .filter(({ name }) => volumes.includes(name))
      .map(({ mountPath, subPath, subPathExpr }) => ({
        path: mountPath.replace(/\/+$/, ''),
        subPath: subPath ?? subPathExpr ?? '',
      })),
    ...(volumeDevices ?? [])
      .filter(({ name }) => volumes.includes(name))
      .map(({ devicePath }) => ({ path: devicePath, subPath: '' })),
  ]);
}

function volumesFor(claim: Claim, spec: PodSpec): string[] {
  return volumesNaming(spec, claim).map(({ name }) => name);
}

/** The claim templates that match a claim: by `--template`, else by mount path, else by name. */
function templatesFor(
  claim: Claim,
  before: PodSpec,
  { spec }: StatefulSet,
  options: ConversionOptions,
): string[] {
  const volumes = volumesFor(claim, before);
  const templates = (spec.volumeClaimTemplates ?? []).map(({ metadata }) => metadata?.name ?? '');
  const asked = Object.entries(options.templates ?? {}).find(([volume]) => volumes.includes(volume))?.[1];
  if (asked) return templates.filter((template) => template === asked);
  // Kubernetes mounts a template in place of the pod's volume of that name.
  const shadowing = volumesFor(claim, spec.template.spec).filter((name) => templates.includes(name));
  if (shadowing.length > 0) return shadowing;
  const paths = usesOf(before, volumes).map(({ path }) => path);
  const byPath = templates.filter((template) =>
    usesOf(spec.template.spec, [template]).some(({ path }) => paths.includes(path)),
  );
  const byName = (byPath.length > 0 ? byPath : templates).filter(
    (name) => volumes.includes(name) || name === claim.metadata.name,
  );
  return byName.length === 1 ? byName : byPath;
}

function compareUse({ claim, template }: ClaimMapping, before: PodSpec, { spec }: StatefulSet): Finding[] {
  const after = spec.template.spec;
  const mode =
    spec.volumeClaimTemplates?.find(({ metadata }) => metadata?.name === template)?.spec?.volumeMode ??
    'Filesystem';
  if (template && mode !== (claim.spec.volumeMode ?? 'Filesystem')) {
    const message = `Template ${template} wants a ${mode} volume, and this is not one.`;
    return [error('volume-mode', kindName(claim), message, 'Correct volumeMode in the template.')];
  }
  const list = (uses: ReturnType<typeof usesOf>): string[] => [
    ...new Set(uses.map(({ path, subPath }) => (subPath ? `${path} (subPath ${subPath})` : path))),
  ];
  const was = list(usesOf(before, volumesFor(claim, before)));
  const will = list(usesOf(after, template ? [template] : volumesFor(claim, after)));
  if (was.every((use) => will.includes(use))) return [];
  const message = `It is mounted at ${was.join(', ')}, and will be at ${will.join(', ') || 'no path'}. The application may not find its data.`;
  return [
    warning('mount-changes', kindName(claim), message, 'Compare mountPath and subPath in the two versions.'),
  ];
}

function matchClaims(
  input: ConversionInput,
  statefulSet: StatefulSet,
  options: ConversionOptions,
): Pick<Conversion, 'claims' | 'findings'> {
  const before = input.deployment.spec.template.spec;
  const templates = (statefulSet.spec.volumeClaimTemplates ?? []).map(({ metadata }) => metadata?.name ?? '');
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
      const fix = `Say which with --template ${volumesFor(claim, before)[0]}=NAME (${templates.join(', ') || 'there is no template'}).`;
      findings.push(error('claim-unmatched', kindName(claim), message, fix));
      claims.push({ claim, newName: claim.metadata.name });
      continue;
    }
    const newName = template ? ordinalClaimName(template, statefulSet.metadata.name, 0) : claim.metadata.name;
    const mapping = { claim, template, newName };
    claims.push(mapping);
    findings.push(...compareUse(mapping, before, statefulSet));
  }
  for (const template of templates.filter((name) => !claims.some((mapping) => mapping.template === name))) {
    const message = `No claim goes to template ${template}, so it starts empty.`;
    const fix = 'If one should, say which with --template VOLUME=NAME.';
    findings.push(warning('template-empty', kindName(statefulSet), message, fix));
  }
  return { claims, findings };
}

function startsAtZero(statefulSet: StatefulSet): Finding[] {
  if (!valueAt(statefulSet, ['spec', 'ordinals', 'start'])) return [];
  const message = 'It has no replica 0, which is the one that gets the data.';
  return [error('first-ordinal', kindName(statefulSet), message, 'Remove spec.ordinals from it.')];
}

/** A conversion to a StatefulSet that a chart or a repository has written, which is created exactly as it is. */
export function planFromManifests(
  input: ConversionInput,
  manifests: KubeObject[],
  options: ConversionOptions,
): Conversion {
  const { namespace } = input.deployment.metadata;
  const statefulSet = statefulSetIn(manifests, input.deployment, options);
  const isItsService = ({ kind, metadata }: KubeObject): boolean =>
    kind === 'Service' && metadata.name === statefulSet.spec.serviceName;
  const given = input.services.some(isItsService)
    ? undefined
    : manifests.find((object): object is Service => isItsService(object));
  const { claims, findings } = matchClaims(input, statefulSet, options);
  const conversion = { statefulSet, claims, service: given && placed(given, namespace) };
  const autoscalers = [
    ...input.autoscalers,
    ...manifests.filter((object) => scales(object, refOf(statefulSet))),
  ];
  const template = { ...statefulSet.spec.template, spec: podSpecOf(statefulSet) };
  const mounted = { ...statefulSet, spec: { ...statefulSet.spec, template } };
  const general = checkConversion({ ...input, ...conversion, statefulSet: mounted, autoscalers, options });
  return { ...conversion, findings: [...findings, ...startsAtZero(statefulSet), ...general] };
}
