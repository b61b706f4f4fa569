// The ConfigMaps, Secrets and ServiceAccounts of `--to` that the new pod names, and the Services that lead to it.
import { all, named, workloadsWhere, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, ref, refKey, refOf, sameRef, type Ref } from '../../kube/objects/kinds.ts';
import { referencesOf, refersTo } from '../../kube/objects/pod-references.ts';
import { serviceSelects } from '../../kube/objects/selectors.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { ConfigMap, KubeObject, Service, Workload } from '../../kube/objects/types.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import { INSTANCE } from '../../storage/owners/marks.ts';
import { editOf, reversed, type PlanBuilder } from '../../planning/builder.ts';
import { sameJson, valueAt, type Path } from '../../lib/json.ts';
import { distinctBy } from '../../lib/lists.ts';
import type { MigrateRequest } from './request.ts';

/** The field managers of the tools that apply manifests. `kubectl edit` and applications have others. */
const APPLIERS = /^(helm|(helm|kustomize)-controller|argocd-.*|kubectl(-client-side-apply|-create)?)$/;

export interface Pair<T extends KubeObject = KubeObject> {
  live: T;
  /** The same object in the manifests. */
  wanted: T;
}

export interface Dependencies {
  missing: KubeObject[];
  /** The objects that exist in the cluster, whether or not they differ from the manifests. */
  existing: Pair[];
  /** The objects that we have no permission to read. */
  unread: KubeObject[];
  /** The ConfigMaps that differ, each with the other workloads that read it. One that others read is left unchanged. */
  configMaps: (Pair<ConfigMap> & { otherReaders: KubeObject[] })[];
  /** The Helm release's new or changed ConfigMaps that no pod names. A sidecar may find them by label. */
  unnamed: KubeObject[];
  /** The Services whose selector must change for the new pod. */
  services: Pair<Service>[];
}

export const NO_DEPENDENCIES: Dependencies = {
  missing: [],
  existing: [],
  unread: [],
  configMaps: [],
  unnamed: [],
  services: [],
};

/** Helm creates hook objects itself, when the hook runs, and they are not part of the Helm release. */
function isHook({ metadata }: KubeObject): boolean {
  return metadata.annotations?.['helm.sh/hook'] !== undefined;
}

function inNamespace(manifests: KubeObject[], namespace: string): KubeObject[] {
  const own = manifests.filter((object) => (object.metadata.namespace || namespace) === namespace);
  return distinctBy(
    own.filter((object) => !isHook(object)),
    ({ apiVersion, kind, metadata }) => `${apiVersion} ${kind} ${metadata.name}`,
  );
}

function namedBy(workloads: Workload[], manifests: KubeObject[], namespace: string): KubeObject[] {
  const references = workloads
    .flatMap(({ spec }) => referencesOf(spec.template.spec))
    .filter(({ kind }) => kind !== 'PersistentVolumeClaim');
  const names = new Set(references.map(kindName));
  return inNamespace(manifests, namespace).filter(
    (object) => object.apiVersion === 'v1' && names.has(kindName(object)),
  );
}

function unnamedConfigMaps(workloads: Workload[], manifests: KubeObject[], namespace: string): KubeObject[] {
  const instances = new Set(workloads.flatMap(({ metadata }) => metadata.labels?.[INSTANCE] ?? []));
  const read = namedBy(workloads, manifests, namespace);
  return inNamespace(manifests, namespace).filter(
    (object) =>
      object.kind === 'ConfigMap' &&
      instances.has(object.metadata.labels?.[INSTANCE] ?? '') &&
      !read.includes(object),
  );
}

function refIn(namespace: string, object: KubeObject): Ref {
  return ref(refOf(object).kind, object.metadata.name, namespace);
}

/** What must be read whole before a migration to these manifests is planned. */
export function dependenciesToRead(
  manifests: KubeObject[],
  request: MigrateRequest,
  namespace: string,
): Ref[] {
  const workloads = manifests.filter((object): object is Workload =>
    request.deployment ? isStatefulSet(object) : isWorkload(object),
  );
  return [namedBy, unnamedConfigMaps]
    .flatMap((find) => find(workloads, manifests, namespace))
    .map((object) => refIn(namespace, object));
}

/** The keys to set or remove. As in an upgrade, a key that did not come from a manifest is kept. */
export function configChanges({ live, wanted }: Pair<ConfigMap>): [Path, unknown][] {
  const appliers = live.metadata.managedFields?.filter(({ manager }) => APPLIERS.test(manager ?? '')) ?? [];
  return (['data', 'binaryData'] as const).flatMap((field) => {
    const applied = Object.keys(live[field] ?? {}).filter((key) =>
      appliers.some(({ fieldsV1 }) => valueAt(fieldsV1, [`f:${field}`, `f:${key}`])),
    );
    // The API server stores a key without a value as an empty text.
    const values = new Map(Object.entries(wanted[field] ?? {}).map(([key, value]) => [key, value ?? '']));
    return [...new Set([...values.keys(), ...applied])]
      .filter((key) => values.get(key) !== valueAt(live, [field, key]))
      .map((key): [Path, unknown] => [[field, key], values.get(key)]);
  });
}

/** The live Services that the manifests point at the new pod. */
export function servicesOf(
  state: ClusterState,
  manifests: KubeObject[],
  { spec }: Workload,
): Pair<Service>[] {
  return inNamespace(manifests, state.namespace)
    .filter((object): object is Service => object.apiVersion === 'v1' && object.kind === 'Service')
    .filter((wanted) => serviceSelects(wanted, spec.template.metadata?.labels))
    .flatMap((wanted) => {
      const live = named(state, 'Service', wanted.metadata.name);
      return live ? [{ live, wanted }] : [];
    });
}

export function describeDependencies(
  state: ClusterState,
  manifests: KubeObject[],
  original: Workload,
  replacement: Workload,
): Dependencies {
  const needed = namedBy([replacement], manifests, state.namespace);
  const keyOf = (object: KubeObject): string => refKey(refIn(state.namespace, object));
  const existing = needed.flatMap((wanted) => {
    const live = state.whole?.get(keyOf(wanted));
    return live ? [{ live, wanted }] : [];
  });
  const isListedAsMissing = (object: KubeObject): boolean => {
    const { kind, name } = refOf(object);
    return !state.unreadable.includes(kind) && !named(state, kind, name);
  };
  const isMissing = (object: KubeObject): boolean =>
    state.whole?.has(keyOf(object)) ? !state.whole.get(keyOf(object)) : isListedAsMissing(object);
  const configMaps = existing
    .filter((pair): pair is Pair<ConfigMap> => pair.live.kind === 'ConfigMap')
    .filter((pair) => configChanges(pair).length > 0)
    .map((pair) => ({
      ...pair,
      otherReaders: workloadsWhere(state, (pod) => refersTo(pod, refOf(pair.live))).filter(
        (reader) => !sameRef(refOf(reader), refOf(original)),
      ),
    }));
  const unnamed = unnamedConfigMaps([replacement], manifests, state.namespace).filter((wanted) => {
    if (workloadsWhere(state, (pod) => refersTo(pod, refOf(wanted))).length > 0) return false;
    const live = state.whole?.get(keyOf(wanted));
    return live ? configChanges({ live, wanted }).length > 0 : isMissing(wanted);
  });
  return {
    missing: needed.filter(isMissing),
    existing,
    unread: needed.filter((object) => !isMissing(object) && !state.whole?.has(keyOf(object))),
    configMaps,
    unnamed,
    services: servicesOf(state, manifests, replacement).filter(
      ({ live, wanted }) => !sameJson(live.spec.selector, wanted.spec.selector),
    ),
  };
}

/** The namespace's Services, with the selectors that they will have when the new pod starts. */
export function servicesAfter(
  state: ClusterState,
  manifests: KubeObject[],
  replacement: Workload,
): Service[] {
  const services = servicesOf(state, manifests, replacement);
  return all(state, 'Service').map((service) => {
    const wanted = services.find(({ live }) => live === service)?.wanted;
    return wanted ? { ...service, spec: { ...service.spec, selector: wanted.spec.selector } } : service;
  });
}

/**
 * Changes the ConfigMaps and Services while no pod runs, in the migration and in its rollback, so that neither
 * version of the application sees the other's settings.
 */
export function switchWhileStopped(builder: PlanBuilder, { configMaps, services }: Dependencies): void {
  const change = (live: KubeObject, what: string, fields: [Path, unknown][]): void => {
    const edit = editOf(live, `Give ${kindName(live)} its new ${what}`, fields);
    if (!edit) return;
    builder.touches(live);
    builder.add('stop', { ...edit, beforeStart: true });
    const back = reversed(edit, `Give ${kindName(live)} its old ${what}`);
    builder.addRollback('stop', back, { since: 'stop' });
  };
  for (const pair of configMaps)
    if (pair.otherReaders.length === 0) change(pair.live, 'settings', configChanges(pair));
  for (const { live, wanted } of services)
    change(live, 'selector', [[['spec', 'selector'], wanted.spec.selector]]);
}
