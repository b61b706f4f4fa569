import { ordinalClaimName } from '../../kube/objects/names.ts';
import { volumesNaming } from '../../kube/objects/pods.ts';
import { serviceSelects } from '../../kube/objects/selectors.ts';
import type { Claim, Deployment } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { claimsMountedBy } from '../../kube/objects/workloads.ts';
import { headlessService, toStatefulSet } from '../../storage/manifests/statefulsets.ts';
import { checkConversion } from './checks.ts';
import type { ClaimMapping, Conversion, ConversionInput, ConversionOptions } from './types.ts';

export function mountedClaims({ deployment, existingClaims }: ConversionInput): Claim[] {
  return claimsMountedBy(deployment, existingClaims);
}

function mappingOf(
  claim: Claim,
  deployment: Deployment,
  name: string,
  options: ConversionOptions,
): ClaimMapping {
  const mode = options.claims ?? (isShared(claim) ? 'keep' : 'rename');
  if (mode === 'keep' || options.keepClaims?.includes(claim.metadata.name)) {
    return { claim, newName: claim.metadata.name };
  }
  const volumes = volumesNaming(deployment.spec.template.spec, claim).map((volume) => volume.name);
  const chosen = Object.entries(options.templates ?? {}).find(([volume]) => volumes.includes(volume));
  const template = chosen?.[1] ?? volumes[0] ?? claim.metadata.name;
  return { claim, template, newName: ordinalClaimName(template, name, 0) };
}

function serviceNameFor({ deployment, services }: ConversionInput, name: string): string {
  const labels = deployment.spec.template.metadata?.labels;
  const headless = services.find(
    (service) => service.spec.clusterIP === 'None' && serviceSelects(service, labels),
  );
  if (headless) return headless.metadata.name;
  const taken = new Set(services.map(({ metadata }) => metadata.name));
  let candidate = `${name}-headless`;
  for (let suffix = 2; taken.has(candidate); suffix++) candidate = `${name}-headless${suffix}`;
  return candidate;
}

/** The StatefulSet that replaces a Deployment, and what becomes of each claim. */
export function planConversion(input: ConversionInput, options: ConversionOptions): Conversion {
  const { deployment, services } = input;
  const name = options.name ?? deployment.metadata.name;
  const claims = mountedClaims(input).map((claim) => mappingOf(claim, deployment, name, options));
  const serviceName = options.service ?? serviceNameFor(input, name);
  const statefulSet = toStatefulSet(deployment, {
    name,
    serviceName,
    podManagementPolicy: options.podManagementPolicy,
    templates: claims.flatMap(({ claim, template }) => (template === undefined ? [] : [{ claim, template }])),
  });
  const exists = services.some(({ metadata }) => metadata.name === serviceName);
  const service = exists ? undefined : headlessService(statefulSet, serviceName);
  const conversion = { statefulSet, claims, service };
  return { ...conversion, findings: checkConversion({ ...input, ...conversion, options }) };
}
