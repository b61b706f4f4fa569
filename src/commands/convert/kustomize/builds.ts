import type { KubeObject } from '../../../kube/objects/types.ts';
import { build } from '../../../yaml/build.ts';
import { objectsIn } from '../../../yaml/read.ts';
import { groupBy } from '../../../lib/lists.ts';
import type { Resource } from './selectors.ts';
import { trace, type Step } from './trace.ts';
import type { Layer } from './tree.ts';

/** What one kustomization of `-k` builds today, and where each object comes from. */
export interface Build {
  /** The folder as the user gave it. */
  folder: string;
  root: Layer;
  objects: KubeObject[];
  steps: Step[];
  /** Where each built object comes from. An object that is in no local file, such as a remote one, has no entry. */
  resources: Map<KubeObject, Resource>;
}

export async function readBuild(folder: string, root: Layer): Promise<Build> {
  const objects = objectsIn([await build(folder)]);
  const traced = trace(root);
  const byName = groupBy(traced.resources, ({ kind, name }) => [`${kind}/${name}`]);
  const namesakes = groupBy(objects, ({ kind, metadata }) => [`${kind}/${metadata.name}`]);
  const resources = objects.flatMap((object) => {
    const key = `${object.kind}/${object.metadata.name}`;
    const candidates = byName.get(key) ?? [];
    // A replacement or a plugin may have changed the namespace without the trace knowing. So the namespace is compared
    // only when several objects have the same kind and name.
    const isAlone = candidates.length === 1 && namesakes.get(key)?.length === 1;
    const resource = candidates.find(({ namespace }) => isAlone || namespace === object.metadata.namespace);
    return resource ? [[object, resource] as const] : [];
  });
  return { folder, root, objects, steps: traced.steps, resources: new Map(resources) };
}

/** The object in a file that a built object comes from. */
export function sourceOf({ resources }: Build, built: KubeObject): KubeObject | undefined {
  return resources.get(built)?.origin.object;
}

/** The names of the patches that apply to any of these source objects. */
export function patchesOn(builds: Build[], sources: (KubeObject | undefined)[]): string[] {
  const names = builds
    .flatMap(({ steps }) => steps)
    .flatMap((step) =>
      step.at === 'patch' && step.hits.some(({ origin }) => sources.includes(origin.object))
        ? step.entry.name
        : [],
    );
  return [...new Set(names)];
}
