import { isObjectName } from '../../../kube/objects/names.ts';
import { textAt } from '../../../lib/json.ts';
import type { Decisions } from './decisions.ts';
import { isSelected, selectorFor, type Resource, type Selector } from './selectors.ts';
import type { Layer } from './tree.ts';

// The selectors by which the converted files reach the new objects.

/** What Kustomize sees of an object that is written beside a Deployment, or in its place. */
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

/** The resource as the converted files have it. */
export function successorOf(resource: Resource, { workloads }: Decisions): Resource {
  const workload = workloads.get(resource.origin.object);
  return workload ? beside(resource, 'apps/v1', 'StatefulSet', workload.name) : resource;
}

export function atStatefulSet(deployment: Resource, resources: Resource[], decisions: Decisions): Selector {
  const after = resources.map((resource) => successorOf(resource, decisions));
  return selectorFor(successorOf(deployment, decisions), after);
}

/** The Service that is written beside the resource, if any. */
export function newServiceOf(resource: Resource, { workloads }: Decisions): Resource | undefined {
  const service = workloads.get(resource.origin.object)?.service;
  return service?.isNew ? beside(resource, 'v1', 'Service', service.name) : undefined;
}

export function atNewService(deployment: Resource, resources: Resource[], decisions: Decisions): Selector {
  const withService = (resource: Resource): Resource => newServiceOf(resource, decisions) ?? resource;
  return selectorFor(withService(deployment), resources.map(withService));
}

/** A component's selector that names no one object may serve applications that are not in these builds. */
export function mayServeOthers(selector: Selector | undefined, { fields }: Layer): boolean {
  return fields.kind === 'Component' && !!selector && !isObjectName(textAt(selector, ['name']) ?? '');
}

/** The user's own selector with the kind changed, if that reaches the same StatefulSets. Else one for each by name. */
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
