import { planConversion } from '../../planning/conversion/plan.ts';
import {
  replacedClaims,
  type Conversion,
  type ConversionInput,
  type ConversionOptions,
} from '../../planning/conversion/types.ts';
import { scales, targetPath } from '../../kube/objects/autoscalers.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import type { Deployment, KubeObject, Service } from '../../kube/objects/types.ts';
import type { ManifestFile } from '../../yaml/documents.ts';
import { objectsIn } from '../../yaml/read.ts';
import { rewrite, type Rewrite } from '../../yaml/rewrite.ts';
import { hasErrors, type Finding } from '../../lib/findings.ts';
import { setAt } from '../../lib/json.ts';
import { Catalog } from './catalog.ts';
import { checkDeployment, checkNeighbours } from './checks.ts';
import { checkRewrite, patchesLeft } from './file-checks.ts';
import { selectDeployments, shareOptions, type ConvertOptions } from './selection.ts';
import { updateVolumes } from './volumes.ts';

export type Converted = ConversionInput & Conversion;

export interface ObjectConversion {
  converted: Converted[];
  refused: Deployment[];
  findings: Finding[];
  /** What replaces each object that changes. Empty if anything is refused. */
  successors: Map<KubeObject, KubeObject[]>;
}

export interface FileConversion extends ObjectConversion {
  /** One for each file, changed or not. Empty if any Deployment is refused. */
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
  const inFiles = { ...converted, catalog };
  const findings = [...converted.findings, ...checkNeighbours(inFiles)];
  return { ...converted, findings };
}

/** The autoscaler, pointed at the StatefulSet of this name. */
export function retargeted(autoscaler: KubeObject, name: string): KubeObject {
  const copy = structuredClone(autoscaler);
  for (const [field, value] of Object.entries({ apiVersion: 'apps/v1', kind: 'StatefulSet', name })) {
    setAt(copy, [...targetPath(copy), field], value);
  }
  return copy;
}

function successorsOf(converted: Converted): [KubeObject, KubeObject[]][] {
  const { deployment, statefulSet, service, claims, autoscalers } = converted;
  return [
    [deployment, service ? [statefulSet, service] : [statefulSet]],
    ...replacedClaims(claims).map(({ claim }): [KubeObject, []] => [claim, []]),
    ...autoscalers.map((scaler): [KubeObject, KubeObject[]] => [
      scaler,
      [retargeted(scaler, statefulSet.metadata.name)],
    ]),
  ];
}

/** Converts all of `deployments`, or none if any is refused. `objects` is everything that is applied with them. */
export function convertObjects(
  objects: KubeObject[],
  deployments: Deployment[],
  optionsFor: (deployment: Deployment) => ConversionOptions,
  /** The ids of findings to ignore. */
  waived: string[] = [],
): ObjectConversion {
  const catalog = new Catalog(objects);
  const plan: ObjectConversion = { converted: [], refused: [], findings: [], successors: new Map() };
  for (const deployment of deployments) {
    const obstacles = checkDeployment(deployment);
    const converted =
      obstacles.length > 0 ? undefined : convertOne(deployment, catalog, optionsFor(deployment));
    const findings = (converted?.findings ?? obstacles).filter(({ id }) => !waived.includes(id));
    plan.findings.push(...findings);
    if (!converted || hasErrors(findings)) {
      plan.refused.push(deployment);
      continue;
    }
    plan.converted.push(converted);
    // Reserve the new claim names, because two StatefulSets can need the same one. For example, template data-a of
    // StatefulSet b and template data of StatefulSet a-b both give data-a-b-0.
    for (const { claim, newName } of replacedClaims(converted.claims)) {
      catalog.add({ ...claim, metadata: { ...claim.metadata, name: newName } });
    }
  }
  if (plan.refused.length > 0) return plan;

  const mappings = plan.converted.flatMap(({ claims }) => claims);
  const { volumes, findings } = updateVolumes(mappings, catalog);
  const successors = new Map(plan.converted.flatMap(successorsOf));
  for (const [before, after] of volumes) successors.set(before, [after]);
  return { ...plan, successors, findings: [...plan.findings, ...findings] };
}

/** Converts the chosen Deployments in the files: all of them, or none if any is refused. */
export function convertFiles(files: ManifestFile[], options: ConvertOptions): FileConversion {
  const objects = objectsIn(files);
  const deployments = selectDeployments(objects, options);
  const plan = convertObjects(objects, deployments, shareOptions(deployments, options));
  if (plan.refused.length > 0) return { ...plan, rewrites: [] };
  const rewrites = files.map((file) => rewrite(file, plan.successors));
  const aboutFiles =
    plan.converted.length > 0 ? [...rewrites.flatMap(checkRewrite), ...files.flatMap(patchesLeft)] : [];
  return { ...plan, rewrites, findings: [...plan.findings, ...aboutFiles] };
}
