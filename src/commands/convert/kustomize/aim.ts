import { isObjectName } from '../../../kube/objects/names.ts';
import { textAt } from '../../../lib/json.ts';
import type { Decisions } from './decisions.ts';
import { isSelected, selectorFor, type Resource, type Selector } from './selectors.ts';
import type { Layer } from './tree.ts';

// Builds the selectors with which converted patches and replacements find the new StatefulSet and Service.

/** A new object in a Deployment's file. It gets the same prefixes, suffixes and labels as the Deployment did. */
function beside(deployment: Resource, apiVersion: string, kind: string, name: string): Resource {
  const written = deployment.origin.object.metadata.name;
  const renamed = (old: string): string => old.replace(written, () => name);
  return {
    ...deployment,
    apiVersion,
    kind,
    name: name === written ? deployment.name : deployment.prefix + name + deployment.suffix,
    earlier: deployment.earlier.map((identity) => ({ ...identity, name: renamed(identity.name) })),
  };
}

/** The StatefulSet that replaces this resource, or the resource itself if it is not converted. */
export function successorOf(resource: Resource, { workloads }: Decisions): Resource {
  const workload = workloads.get(resource.origin.object);
  return workload ? beside(resource, 'apps/v1', 'StatefulSet', workload.name) : resource;
}

export function atStatefulSet(deployment: Resource, resources: Resource[], decisions: Decisions): Selector {
  const after = resources.map((resource) => successorOf(resource, decisions));
  return selectorFor(successorOf(deployment, decisions), after);
}

/** The headless Service that the conversion adds for this Deployment, if it adds one. */
export function newServiceOf(resource: Resource, { workloads }: Decisions): Resource | undefined {
  const service = workloads.get(resource.origin.object)?.service;
  return service?.isNew ? beside(resource, 'v1', 'Service', service.name) : undefined;
}

export function atNewService(deployment: Resource, resources: Resource[], decisions: Decisions): Selector {
  const withService = (resource: Resource): Resource => newServiceOf(resource, decisions) ?? resource;
  return selectorFor(withService(deployment), resources.map(withService));
}

/**
 * A component can be shared with applications outside these builds. Unless its selector names one exact object, those
 * applications may still need the patch as it is.
 */
export function mayServeOthers(selector: Selector | undefined, { fields }: Layer): boolean {
  return fields.kind === 'Component' && !!selector && !isObjectName(textAt(selector, ['name']) ?? '');
}

/**
 * A selector for the new StatefulSet. It is the user's own with the kind changed, if that selects this StatefulSet and
 * nothing else. Otherwise it selects the StatefulSet by name.
 */
export function reaim(
  selector: Selector | undefined,
  deployment: Resource,
  context: { hits: Resource[]; resources: Resource[]; decisions: Decisions; by: 'patch' | 'replacement' },
): Selector {
  const { hits, resources, decisions, by } = context;
  const byName = atStatefulSet(deployment, resources, decisions);
  if (!selector) return byName;
  const swapped =
    textAt(selector, ['kind']) === 'Deployment' ? { ...selector, kind: 'StatefulSet' } : selector;
  const reached = resources.filter((each) => isSelected(swapped, successorOf(each, decisions), by));
  const isNarrow = ['name', 'labelSelector', 'annotationSelector'].some((field) => field in selector);
  if (isNarrow && hits.length === 1 && reached.length === 1 && reached[0]?.origin === deployment.origin)
    return swapped;
  return { ...('version' in selector && { group: 'apps', version: 'v1' }), ...byName };
}
