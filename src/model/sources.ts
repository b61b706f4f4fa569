import { listAt, textAt } from './json.ts';
import { applicationNamed, INSTANCE, sourcesOf, type Source } from './marks.ts';
import type { Custom, KubeObject } from './objects.ts';
import { reconcilers, type Snapshot } from './snapshot.ts';

/** The Application, Kustomization or HelmRelease that a source names. */
export function reconcilerOf(snapshot: Snapshot, source: Source): Custom | undefined {
  return reconcilers(snapshot).find(
    ({ kind, metadata }) =>
      kind === source.kind &&
      metadata.name === source.name &&
      (source.namespace === undefined || metadata.namespace === source.namespace),
  );
}

/** The Application's entry for an object, if it lists one. */
export function argoResource(
  application: Custom,
  object: { kind: string; namespace?: string; name: string },
): unknown {
  return listAt(application, ['status', 'resources']).find((resource) =>
    (['kind', 'namespace', 'name'] as const).every((field) => textAt(resource, [field]) === object[field]),
  );
}

/**
 * All that will put an object back. Argo CD before 3.0 tracks by a label that charts set too,
 * so that label counts only if an Application of that name lists the object.
 */
export function allSourcesOf(snapshot: Snapshot, object: KubeObject): Source[] {
  const marked = sourcesOf(object);
  const instance = object.metadata.labels?.[INSTANCE];
  if (!instance || marked.some(({ kind }) => kind === 'Application')) return marked;
  const source = applicationNamed(instance);
  const application = reconcilerOf(snapshot, source);
  const isListed = application && argoResource(application, { kind: object.kind, ...object.metadata });
  return isListed ? [...marked, source] : marked;
}

/** The field manager under which the object's source applies it server-side, for us to create its like under. */
export function managerOf(object: KubeObject): string | undefined {
  const kinds = sourcesOf(object).map(({ kind }) => kind);
  if (kinds.includes('HelmRelease')) return 'helm-controller';
  if (kinds.includes('Kustomization')) return 'kustomize-controller';
  return kinds.includes('Helm') ? 'helm' : undefined;
}
