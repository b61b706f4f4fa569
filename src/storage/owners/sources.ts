import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { ref, refOf, sameRef, type Ref } from '../../kube/objects/kinds.ts';
import type { Custom, KubeObject, Metadata } from '../../kube/objects/types.ts';
import { listAt, textAt, valueAt } from '../../lib/json.ts';
import {
  applicationNamed,
  INSTANCE,
  isPausable,
  sourcesOf,
  type Source,
  K3S_PRUNE,
  ARGO_SYNC_OPTIONS,
  keepAnnotations,
} from './marks.ts';

const FLUX_FORCE = 'kustomize.toolkit.fluxcd.io/force';
const ARGO_MANAGER = /^argocd-(application-)?controller$/;

/** Argo CD's own namespace, which its tracking labels and annotations leave out. */
function homeOf(application: Custom): string | undefined {
  return textAt(application, ['status', 'controllerNamespace']) ?? application.metadata.namespace;
}

/** The Argo CD or Flux object that a source names. */
export function reconcilerOf(state: ClusterState, source: Source): Custom | undefined {
  if (!isPausable(source)) return undefined;
  return all(state, source.kind).find(
    (reconciler) =>
      reconciler.metadata.name === source.name &&
      reconciler.metadata.namespace === (source.namespace ?? homeOf(reconciler)),
  );
}

/** The ApplicationSet that generates an Application, if one does. */
export function generatorOf({ metadata }: KubeObject): Ref<'ApplicationSet'> | undefined {
  const owner = metadata.ownerReferences?.find(({ kind }) => kind === 'ApplicationSet');
  return owner && ref('ApplicationSet', owner.name, metadata.namespace);
}

export function findApplicationSet(state: ClusterState, wanted: Ref): Custom | undefined {
  return all(state, 'ApplicationSet').find((set) => sameRef(refOf(set), wanted));
}

interface InventoryEntry {
  kind?: string;
  namespace?: string;
  name?: string;
  /** The object is no longer in Git. Argo CD lists it until it is pruned. */
  obsolete?: boolean;
  /** The object differs from what is in Git. Only Argo CD says so. */
  differs?: boolean;
  /** Argo CD could not compare it, as when the repository does not render. */
  isUnknown?: boolean;
}

/** What an Argo CD or Flux object says that it manages. */
export function inventoryOf(reconciler: KubeObject): InventoryEntry[] {
  const argo = listAt(reconciler, ['status', 'resources']).map((resource) => ({
    kind: textAt(resource, ['kind']),
    namespace: textAt(resource, ['namespace']),
    name: textAt(resource, ['name']),
    obsolete: valueAt(resource, ['requiresPruning']) === true,
    differs: textAt(resource, ['status']) === 'OutOfSync',
    isUnknown: textAt(resource, ['status']) === 'Unknown',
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
 * Every source that would recreate the object.
 * Argo CD before 3.0 tracks objects by the `app.kubernetes.io/instance` label, which Helm charts set too. So the label
 * counts only in these cases:
 * - An Application of that name lists the object.
 * - No such Application is visible, but Argo CD is one of the object's field managers.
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

/** The field managers that have written the whole object, and not just a label or a replica count. */
export function creatorsOf({ metadata }: KubeObject): NonNullable<Metadata['managedFields']> {
  return (metadata.managedFields ?? []).filter(({ fieldsV1 }) =>
    ['f:selector', 'f:accessModes'].some((field) => valueAt(fieldsV1, ['f:spec', field])),
  );
}

/**
 * The field manager with which the object's source applies it server-side. We create its replacement as that
 * manager.
 */
export function managerOf(object: KubeObject): string | undefined {
  const kinds = sourcesOf(object).map(({ kind }) => kind);
  if (kinds.includes('HelmRelease')) return 'helm-controller';
  if (kinds.includes('Kustomization')) return 'kustomize-controller';
  if (kinds.includes('ResourceSet')) return 'flux-operator';
  // Fleet runs Helm as a library, which applies under the name of the agent's program.
  if (kinds.includes('Bundle'))
    return creatorsOf(object).find(({ operation }) => operation === 'Apply')?.manager ?? 'helm';
  return kinds.includes('Helm') ? 'helm' : undefined;
}

/** Whether the source deletes the object once it no longer contains it. A source that cannot be read is taken to. */
export function prunes(state: ClusterState, source: Source, object: KubeObject): boolean {
  const { labels, annotations } = object.metadata;
  const marks = { ...labels, ...annotations };
  const reconciler = reconcilerOf(state, source);
  if (source.kind === 'Addon') return marks[K3S_PRUNE] !== 'false';
  // Without automated pruning, the object waits for the next sync that someone runs with --prune.
  if (source.kind === 'Application') return !/\bPrune=false\b/.test(marks[ARGO_SYNC_OPTIONS] ?? '');
  if (source.kind === 'Kustomization' && valueAt(reconciler, ['spec', 'prune']) === false) return false;
  return Object.entries(keepAnnotations(object, [source])).some(([key, value]) => marks[key] !== value);
}

/** Whether the source gets past a change of an immutable field by deleting the object and creating it again. */
export function forcesReplacement(state: ClusterState, source: Source, wanted: KubeObject): boolean {
  const { labels, annotations } = wanted.metadata;
  const marks = { ...labels, ...annotations };
  const reconciler = reconcilerOf(state, source);
  if (source.kind === 'Kustomization')
    return valueAt(reconciler, ['spec', 'force']) === true || /^enabled$/i.test(marks[FLUX_FORCE] ?? '');
  const options = [marks[ARGO_SYNC_OPTIONS], ...listAt(reconciler, ['spec', 'syncPolicy', 'syncOptions'])];
  return source.kind === 'Application' && /\bForce=true\b/.test(options.join());
}
