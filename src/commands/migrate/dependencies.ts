// The ConfigMaps, Secrets and ServiceAccounts of `--to` that the new pod names, and the Services that lead to it.
import { all, named, workloadsWhere, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, ref, refKey, refOf, sameRef, type Ref } from '../../kube/objects/kinds.ts';
import { referencesOf, refersTo } from '../../kube/objects/pod-references.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import { serviceSelects } from '../../kube/objects/selectors.ts';
import type { ConfigMap, KubeObject, Service, Workload, Claim } from '../../kube/objects/types.ts';
import { isWorkload, podSpecOf } from '../../kube/objects/workloads.ts';
import { sameJson, valueAt, type Path } from '../../lib/json.ts';
import { editOf, reversed, type PlanBuilder } from '../../planning/builder.ts';
import { INSTANCE } from '../../storage/owners/marks.ts';
import type { Draft } from './draft.ts';
import { inNamespace, type Pair, servicesIn, renderedClaim } from './manifests.ts';
import { servicesToReplace } from './services.ts';

/** The field managers of the tools that apply manifests. `kubectl edit` and applications have others. */
const APPLIERS = /^(helm|(helm|kustomize)-controller|argocd-.*|kubectl(-client-side-apply|-create)?)$/;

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
  /** The Services that must be deleted and created again. */
  replacedServices: Pair<Service>[];
  /** The claims that only the new version has, and that get no old data. */
  newClaims: Claim[];
}

export const NO_DEPENDENCIES: Dependencies = {
  missing: [],
  existing: [],
  unread: [],
  configMaps: [],
  unnamed: [],
  services: [],
  replacedServices: [],
  newClaims: [],
};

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
export function dependenciesToRead(manifests: KubeObject[], namespace: string): Ref[] {
  const workloads = manifests.filter(isWorkload);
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
  return servicesIn(state, manifests).filter(({ wanted }) =>
    serviceSelects(wanted, spec.template.metadata?.labels),
  );
}

export function describeDependencies(
  state: ClusterState,
  manifests: KubeObject[],
  original: Workload,
  { replacement, claims }: Draft,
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
    replacedServices: servicesToReplace(state, manifests, original, replacement),
    newClaims: claimsOf(podSpecOf(replacement))
      .filter(
        (name) =>
          !named(state, 'PersistentVolumeClaim', name) && !claims.some(({ newName }) => newName === name),
      )
      .flatMap((name) => renderedClaim(manifests, state.namespace, name) ?? []),
  };
}

/** The namespace's Services, with the selectors that they will have when the new pod starts. */
export function servicesAfter(
  state: ClusterState,
  manifests: KubeObject[],
  replacement: Workload,
): Service[] {
  const services = [
    ...servicesOf(state, manifests, replacement),
    ...servicesToReplace(state, manifests, replacement, replacement),
  ];
  return all(state, 'Service').map((service) => {
    const wanted = services.find(({ live }) => live === service)?.wanted;
    return wanted ? { ...service, spec: { ...service.spec, selector: wanted.spec.selector } } : service;
  });
}

/**
 * Changes the ConfigMaps and the Services' selectors. In the `stop` stage no pod runs, in the migration or in its
 * rollback, so that neither version of the application sees the other's settings.
 */
export function switchSettings(
  builder: PlanBuilder,
  { configMaps, services, replacedServices }: Dependencies,
  stage: 'stop' | 'start',
): void {
  const change = (live: KubeObject, what: string, fields: [Path, unknown][]): void => {
    const edit = editOf(live, `Give ${kindName(live)} its new ${what}`, fields);
    if (!edit) return;
    builder.touches(live);
    builder.add(stage, { ...edit, beforeStart: true });
    const back = reversed(edit, `Give ${kindName(live)} its old ${what}`);
    builder.addRollback('stop', back, { since: stage });
  };
  for (const pair of configMaps)
    if (pair.otherReaders.length === 0) change(pair.live, 'settings', configChanges(pair));
  for (const { live, wanted } of services)
    if (!replacedServices.some((one) => one.live === live))
      change(live, 'selector', [[['spec', 'selector'], wanted.spec.selector]]);
}
