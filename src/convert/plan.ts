import { planConversion } from '../conversion/plan.ts';
import {
  replacedClaims,
  type Conversion,
  type ConversionInput,
  type ConversionOptions,
} from '../conversion/types.ts';
import { scales, targetPath } from '../kube/objects/autoscalers.ts';
import { claimsOf } from '../kube/objects/pods.ts';
import type { Deployment, KubeObject, Service, StatefulSet } from '../kube/objects/types.ts';
import type { ManifestFile } from '../manifest-files/documents.ts';
import { fieldOf, isKustomization, PATCH_FIELDS } from '../manifest-files/kustomize.ts';
import { nameFile, objectsIn } from '../manifest-files/read.ts';
import { rewrite, type Rewrite } from '../manifest-files/rewrite.ts';
import { hasErrors, info, warning, type Finding } from '../messages/findings.ts';
import { setAt } from '../plumbing/json.ts';
import { Catalog } from './catalog.ts';
import { checkDeployment, checkNeighbours } from './checks.ts';
import { selectDeployments, shareOptions, type ConvertOptions } from './selection.ts';
import { updateVolumes } from './volumes.ts';

export type Converted = ConversionInput & Conversion;

export interface FileConversion {
  converted: Converted[];
  refused: Deployment[];
  findings: Finding[];
  /** One for each file, changed or not. None if anything is refused. */
  rewrites: Rewrite[];
}

/** The Services that may select the Deployment's pods, and those with a name that the new Service might take. */
function servicesNear(deployment: Deployment, catalog: Catalog, options: ConversionOptions): Service[] {
  const services = catalog.servicesFor(deployment.spec.template.metadata?.labels, deployment);
  if (options.service) services.push(...catalog.named('Service', options.service, deployment));
  const headless = `${options.name ?? deployment.metadata.name}-headless`;
  for (let count = 1; ; count++) {
    const taken = catalog.named('Service', headless + (count > 1 ? count : ''), deployment);
    if (taken.length === 0) return [...new Set(services)];
    services.push(...taken);
  }
}

function convertOne(deployment: Deployment, catalog: Catalog, options: ConversionOptions): Converted {
  const input = {
    deployment,
    existingClaims: claimsOf(deployment.spec.template.spec).flatMap((name) =>
      catalog.named('PersistentVolumeClaim', name, deployment),
    ),
    services: servicesNear(deployment, catalog, options),
    autoscalers: catalog
      .mentionsOf(deployment)
      .map(({ by }) => by)
      .filter((object) => scales(object, { kind: 'Deployment', name: deployment.metadata.name })),
  };
  const converted = { ...input, ...planConversion(input, options) };
  return { ...converted, findings: [...converted.findings, ...checkNeighbours({ ...converted, catalog })] };
}

function retargeted(autoscaler: KubeObject, { apiVersion, kind, metadata }: StatefulSet): KubeObject {
  const copy = structuredClone(autoscaler);
  for (const [field, value] of Object.entries({ apiVersion, kind, name: metadata.name })) {
    setAt(copy, [...targetPath(copy), field], value);
  }
  return copy;
}

function successorsOf(converted: Converted): [KubeObject, KubeObject[]][] {
  const { deployment, statefulSet, service, claims, autoscalers } = converted;
  return [
    [deployment, service ? [statefulSet, service] : [statefulSet]],
    ...replacedClaims(claims).map(({ claim }): [KubeObject, []] => [claim, []]),
    ...autoscalers.map((scaler): [KubeObject, KubeObject[]] => [scaler, [retargeted(scaler, statefulSet)]]),
  ];
}

function checkFile({ file, emptied, reformatted }: Rewrite): Finding[] {
  const name = nameFile(file.path);
  const findings: Finding[] = [];
  if (emptied) {
    const fix = 'It does no harm. If you delete it, take it out of any kustomization that lists it.';
    findings.push(info('file-emptied', name, 'It held only claims that became templates.', fix));
  }
  if (reformatted) {
    const message = 'A document in it could not be edited in place, and is rewritten without comments.';
    findings.push(warning('file-reformatted', name, message, 'Compare it with the original.'));
  }
  const fields = [...PATCH_FIELDS, 'vars', 'components'].filter((field) => fieldOf(file, field).length > 0);
  if (isKustomization(file.path) && fields.length > 0) {
    const message = `Its ${fields.join(' and ')} are not converted, and may still name the Deployment or its claims.`;
    const fix = 'Correct them, and give the output of kubectl kustomize to migrate --to.';
    findings.push(warning('kustomize-patches', name, message, fix));
  }
  return findings;
}

/** The files with their Deployments converted: all of them, or none. */
export function convertFiles(files: ManifestFile[], options: ConvertOptions): FileConversion {
  const objects = objectsIn(files);
  const deployments = selectDeployments(objects, options);
  const optionsFor = shareOptions(deployments, options);
  const catalog = new Catalog(objects);
  const plan: FileConversion = { converted: [], refused: [], findings: [], rewrites: [] };
  for (const deployment of deployments) {
    const obstacles = checkDeployment(deployment);
    const converted =
      obstacles.length > 0 ? undefined : convertOne(deployment, catalog, optionsFor(deployment));
    plan.findings.push(...obstacles, ...(converted?.findings ?? []));
    if (!converted || hasErrors(converted.findings)) {
      plan.refused.push(deployment);
      continue;
    }
    plan.converted.push(converted);
    // Two StatefulSets can need the same claim name: template data-a of b, and template data of a-b.
    for (const { claim, newName } of replacedClaims(converted.claims)) {
      catalog.add({ ...claim, metadata: { ...claim.metadata, name: newName } });
    }
  }
  if (plan.refused.length > 0) return plan;

  const mappings = plan.converted.flatMap(({ claims }) => claims);
  const { volumes, findings } = updateVolumes(mappings, catalog);
  const successors = new Map(plan.converted.flatMap(successorsOf));
  for (const [before, after] of volumes) successors.set(before, [after]);
  const rewrites = files.map((file) => rewrite(file, successors));
  const aboutFiles = plan.converted.length > 0 ? rewrites.flatMap(checkFile) : [];
  return { ...plan, rewrites, findings: [...plan.findings, ...findings, ...aboutFiles] };
}
