import type { KubeObject } from '../../../kube/objects/types.ts';
import { isRecord, listAt, textAt, valueAt } from '../../../lib/json.ts';
import { applied, leavesOf, pathIn, pointer, type Operation } from './operations.ts';
import { deletes, patchesOf, type PatchBody, type PatchEntry } from './patches.ts';
import { isNamedBy, isSelected, type Identity, type Resource } from './selectors.ts';
import { isLayer, type Layer } from './tree.ts';

// Kustomize does not report which patch applied to which object, so this file follows names and labels through a build
// in the order that Kustomize uses. The result can be wrong, so prove.ts checks it with a real build.

/** A point of a build, with the resources as they are just before it. */
export type Step = { layer: Layer; resources: Resource[] } & (
  | { at: 'components' | 'patches' | 'replacements' }
  | { at: 'labels'; onTemplates: Record<string, string> }
  | { at: 'patch'; entry: PatchEntry; body: PatchBody; hits: Resource[] }
);

export interface Trace {
  steps: Step[];
  /** The resources at the end of the build. */
  resources: Resource[];
}

function marksAt(root: unknown, ...path: string[]): Record<string, string> {
  const marks = valueAt(root, path);
  const entries = Object.entries(isRecord(marks) ? marks : {});
  return Object.fromEntries(
    entries.flatMap(([key, value]) => (typeof value === 'string' ? [[key, value]] : [])),
  );
}

function resourceOf(object: KubeObject, layer: Layer): Resource {
  const { apiVersion, kind, metadata } = object;
  return {
    origin: { object, layer },
    apiVersion,
    kind,
    name: metadata.name,
    namespace: textAt(metadata, ['namespace']),
    earlier: [],
    prefix: '',
    suffix: '',
    labels: marksAt(metadata, 'labels'),
    annotations: marksAt(metadata, 'annotations'),
  };
}

function renamed(resource: Resource, change: Partial<Identity>): Resource {
  const { name, namespace, earlier } = resource;
  const next = { ...resource, ...change };
  if (next.name === name && next.namespace === namespace) return resource;
  return { ...next, earlier: [...earlier, { name, namespace }] };
}

/** A merge patch changes no name, unless its options allow that. */
function metadataOperations(body: PatchBody, { item }: PatchEntry): Operation[] {
  if (Array.isArray(body)) return body;
  const fixed = valueAt(item, ['options', 'allowNameChange']) ? ['namespace'] : ['name', 'namespace'];
  return leavesOf(body.metadata, ['metadata'])
    .filter(({ path }) => !fixed.includes(path[1] ?? ''))
    .map(({ path, value }) => ({ op: value === null ? 'remove' : 'add', path: pointer(path), value }));
}

function patched(resource: Resource, body: PatchBody, entry: PatchEntry): Resource {
  const { name, namespace, labels, annotations } = resource;
  const object = metadataOperations(body, entry).reduce<unknown>(
    (value, operation) => applied(value, pathIn(operation), operation),
    { metadata: { name, namespace, labels, annotations } },
  );
  const metadata = valueAt(object, ['metadata']);
  return {
    ...renamed(resource, {
      name: textAt(metadata, ['name']) ?? name,
      namespace: textAt(metadata, ['namespace']),
    }),
    labels: marksAt(metadata, 'labels'),
    annotations: marksAt(metadata, 'annotations'),
  };
}

function tracePatches(layer: Layer, entries: PatchEntry[], given: Resource[], steps: Step[]): Resource[] {
  let resources = given;
  for (const entry of entries) {
    for (const body of entry.bodies) {
      const hits = resources.filter((resource) =>
        entry.target
          ? isSelected(entry.target, resource, 'patch')
          : !Array.isArray(body) && isNamedBy(body, resource),
      );
      steps.push({ at: 'patch', layer, resources, entry, body, hits });
      resources = resources.flatMap((resource) => {
        if (!hits.includes(resource)) return [resource];
        return deletes(body) ? [] : [patched(resource, body, entry)];
      });
    }
  }
  return resources;
}

function labelsOf({ fields }: Layer, chosen: (entry: unknown) => unknown): Record<string, string> {
  const pairs = listAt(fields, ['labels'])
    .filter(chosen)
    .flatMap((entry) => Object.entries(marksAt(entry, 'pairs')));
  return { ...Object.fromEntries(pairs), ...marksAt(fields, 'commonLabels') };
}

function transformed(resource: Resource, layer: Layer): Resource {
  const [namespace, prefix = '', suffix = ''] = ['namespace', 'namePrefix', 'nameSuffix'].map((field) =>
    textAt(layer.fields, [field]),
  );
  const placed =
    namespace && resource.kind !== 'PersistentVolume' ? renamed(resource, { namespace }) : resource;
  const prefixed = renamed(placed, { name: prefix + placed.name });
  return {
    ...renamed(prefixed, { name: prefixed.name + suffix }),
    prefix: prefix + resource.prefix,
    suffix: resource.suffix + suffix,
    labels: { ...resource.labels, ...labelsOf(layer, () => true) },
    annotations: { ...resource.annotations, ...marksAt(layer.fields, 'commonAnnotations') },
  };
}

/** `given` is empty except for a component, which also works on the resources of the layer that uses it. */
function traceLayer(layer: Layer, given: Resource[], steps: Step[]): Resource[] {
  const own = layer.resources.flatMap((each) =>
    isLayer(each)
      ? traceLayer(each, [], steps)
      : each.documents.flatMap(({ objects }) => objects.map((object) => resourceOf(object, layer))),
  );
  let resources = [...given, ...own];
  steps.push({ at: 'components', layer, resources });
  for (const component of layer.components) resources = traceLayer(component, resources, steps);
  steps.push({ at: 'patches', layer, resources });
  const late = patchesOf(layer).filter(({ list }) => list === 'patchesJson6902');
  const early = patchesOf(layer).filter((entry) => !late.includes(entry));
  resources = tracePatches(layer, early, resources, steps);
  const onTemplates = labelsOf(
    layer,
    (entry) => valueAt(entry, ['includeSelectors']) || valueAt(entry, ['includeTemplates']),
  );
  steps.push({ at: 'labels', layer, resources, onTemplates });
  resources = resources.map((resource) => transformed(resource, layer));
  resources = tracePatches(layer, late, resources, steps);
  steps.push({ at: 'replacements', layer, resources });
  return resources;
}

export function trace(root: Layer): Trace {
  const steps: Step[] = [];
  return { resources: traceLayer(root, [], steps), steps };
}
