import { all, type ClusterState } from '../kube/objects/cluster-state.ts';
import type { Custom, KubeObject } from '../kube/objects/types.ts';
import { listAt, textAt, valueAt } from '../plumbing/json.ts';
import { applicationNamed, INSTANCE, sourcesOf, type Source } from './marks.ts';

const ARGO_MANAGER = /^argocd-(application-)?controller$/;

/** Argo CD's own namespace, which its tracking labels and annotations leave out. */
function homeOf(application: Custom): string | undefined {
  return textAt(application, ['status', 'controllerNamespace']) ?? application.metadata.namespace;
}

/** The Application, Kustomization or HelmRelease that a source names. */
export function reconcilerOf(state: ClusterState, source: Source): Custom | undefined {
  if (source.kind === 'Helm') return undefined;
  return all(state, source.kind).find(
    (reconciler) =>
      reconciler.metadata.name === source.name &&
      reconciler.metadata.namespace === (source.namespace ?? homeOf(reconciler)),
  );
}

export interface InventoryEntry {
  kind?: string;
  namespace?: string;
  name?: string;
  /** The object is no longer in Git. Argo CD lists it until it is pruned. */
  obsolete?: boolean;
}

/** What an Application, Kustomization or HelmRelease says that it manages. */
export function inventoryOf(reconciler: KubeObject): InventoryEntry[] {
  const argo = listAt(reconciler, ['status', 'resources']).map((resource) => ({
    kind: textAt(resource, ['kind']),
    namespace: textAt(resource, ['namespace']),
    name: textAt(resource, ['name']),
    obsolete: valueAt(resource, ['requiresPruning']) === true,
  }));
  const flux = listAt(reconciler, ['status', 'inventory', 'entries']).map((entry) => {
    const parts = textAt(entry, ['id'])?.split('_') ?? [];
    return { namespace: parts[0] || undefined, name: parts[1], kind: parts.at(-1) };
  });
  return [...argo, ...flux];
}

export function inventoryEntry(reconciler: KubeObject, object: InventoryEntry): InventoryEntry | undefined {
  return inventoryOf(reconciler).find((entry) =>
    (['kind', 'namespace', 'name'] as const).every((field) => entry[field] === object[field]),
  );
}

/**
 * Every source that would recreate the object. Argo CD before 3.0 tracks by a label that charts set too, so that
 * label counts only if an Application of that name lists the object or, if no such Application is visible, if Argo
 * CD has written the object.
 */
export function allSourcesOf(state: ClusterState, object: KubeObject): Source[] {
  const marked = sourcesOf(object);
  const instance = object.metadata.labels?.[INSTANCE];
  if (!instance || marked.some(({ kind }) => kind === 'Application')) return marked;
  const source = applicationNamed(instance);
  const application = reconcilerOf(state, source);
  const isListed = application && inventoryEntry(application, { kind: object.kind, ...object.metadata });
  const isApplied =
    !application && object.metadata.managedFields?.some(({ manager }) => ARGO_MANAGER.test(manager ?? ''));
  return isListed || isApplied ? [...marked, source] : marked;
}

/**
 * The field manager with which the object's source applies it server-side. We create its replacement as that
 * manager.
 */
export function managerOf(object: KubeObject): string | undefined {
  const kinds = sourcesOf(object).map(({ kind }) => kind);
  if (kinds.includes('HelmRelease')) return 'helm-controller';
  if (kinds.includes('Kustomization')) return 'kustomize-controller';
  return kinds.includes('Helm') ? 'helm' : undefined;
}
