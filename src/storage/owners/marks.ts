import type { KubeObject } from '../../kube/objects/types.ts';

export const HELM_RELEASE = 'meta.helm.sh/release-name';
export const HELM_NAMESPACE = 'meta.helm.sh/release-namespace';
export const MANAGED_BY = 'app.kubernetes.io/managed-by';
export const INSTANCE = 'app.kubernetes.io/instance';
export const ARGO_SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
const ARGO_TRACKING = 'argocd.argoproj.io/tracking-id';
const ARGO_INSTANCE = 'argocd.argoproj.io/instance';
const FLUX_GROUPS = {
  HelmRelease: 'helm.toolkit.fluxcd.io',
  Kustomization: 'kustomize.toolkit.fluxcd.io',
  ResourceSet: 'resourceset.fluxcd.controlplane.io',
};
/** k3s and Rancher Fleet share these marks. */
const OBJECT_SET = 'objectset.rio.cattle.io/';
export const K3S_PRUNE = `${OBJECT_SET}prune`;

/** The Helm release or GitOps object that manages an object, and would recreate it. */
export interface Source {
  /** An Addon is a file in the manifests folder of k3s or RKE2. A Bundle is Rancher Fleet's. */
  kind: 'Helm' | 'Addon' | 'Bundle' | 'Application' | keyof typeof FLUX_GROUPS;
  name: string;
  /** Argo CD leaves it out for an Application in its own namespace. */
  namespace?: string;
}

/** Whether we can pause the source by setting a field on its Argo CD or Flux object. */
export function isPausable(
  source: Source,
): source is Source & { kind: 'Application' | keyof typeof FLUX_GROUPS } {
  return source.kind === 'Application' || isFlux(source);
}

/** Flux reads its source only while it is not paused. */
export function isFlux({ kind }: { kind: string }): boolean {
  return Object.hasOwn(FLUX_GROUPS, kind);
}

/** Only the user can pause these sources: k3s through files on its servers, and Fleet in its management cluster. */
export function isPausedByHand({ kind }: Source): boolean {
  return kind === 'Addon' || kind === 'Bundle';
}

function rancherSource({ metadata: { annotations = {} } }: KubeObject): Source[] {
  const id = annotations[`${OBJECT_SET}id`];
  const ownerKind = annotations[`${OBJECT_SET}owner-gvk`];
  const name = annotations[`${OBJECT_SET}owner-name`];
  const namespace = annotations[`${OBJECT_SET}owner-namespace`];
  if (ownerKind) return name && ownerKind.endsWith('Kind=Addon') ? [{ kind: 'Addon', name, namespace }] : [];
  // Fleet installs every bundle as a Helm release, and puts its agent's default namespace before the bundle's name.
  return id && annotations[HELM_RELEASE] ? [{ kind: 'Bundle', name: id.replace(/^default-/, '') }] : [];
}

function argoSource({ kind, metadata }: KubeObject): Source[] {
  const id = metadata.annotations?.[ARGO_TRACKING];
  // A tracking id that names another object was copied from that object, and Argo CD ignores it.
  const tracked =
    id?.includes(`/${kind}:`) && id.endsWith(`/${metadata.name}`) ? id.split(':')[0] : undefined;
  const instance = tracked ?? metadata.labels?.[ARGO_INSTANCE];
  return instance ? [applicationNamed(instance)] : [];
}

export function applicationNamed(instance: string): Source {
  const [first = '', second] = instance.split('_');
  return second
    ? { kind: 'Application', namespace: first, name: second }
    : { kind: 'Application', name: first };
}

/** The Application's name as the `argocd` command takes it. */
export function argoName({ name, namespace }: Source): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The sources named in an object's own labels and annotations. */
export function sourcesOf(object: KubeObject): Source[] {
  const { labels = {}, annotations = {} } = object.metadata;
  const flux = (['HelmRelease', 'Kustomization', 'ResourceSet'] as const).flatMap((kind): Source[] => {
    const name = labels[`${FLUX_GROUPS[kind]}/name`];
    return name ? [{ kind, name, namespace: labels[`${FLUX_GROUPS[kind]}/namespace`] }] : [];
  });
  const release = annotations[HELM_RELEASE];
  const helm: Source[] = release
    ? [{ kind: 'Helm', name: release, namespace: annotations[HELM_NAMESPACE] }]
    : [];
  return [...helm, ...rancherSource(object), ...flux, ...argoSource(object)];
}

export function nameSource({ kind, name }: Source): string {
  const product = {
    Helm: 'Helm release',
    Application: 'Argo CD Application',
    HelmRelease: 'Flux HelmRelease',
    Kustomization: 'Flux Kustomization',
    ResourceSet: 'Flux ResourceSet',
    Addon: 'k3s manifest',
    Bundle: 'Fleet bundle',
  };
  return `${product[kind]} ${name}`;
}

/** An object with such a label or annotation is pruned by the next sync unless it is in Git. */
export function isGitOpsMark(key: string): boolean {
  return (
    key === ARGO_TRACKING ||
    key === ARGO_INSTANCE ||
    key === 'argocd.argoproj.io/installation-id' ||
    (key.startsWith(OBJECT_SET) && key !== K3S_PRUNE) ||
    Object.values(FLUX_GROUPS).some((group) => key === `${group}/name` || key === `${group}/namespace`)
  );
}

export function isHelmMark(key: string, value: string): boolean {
  return (
    key.startsWith('meta.helm.sh/') || key === 'helm.sh/chart' || (key === MANAGED_BY && value === 'Helm')
  );
}

export const HELM_RESOURCE_POLICY = 'helm.sh/resource-policy';

export function isKeptByHelm({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[HELM_RESOURCE_POLICY] === 'keep';
}

/** The annotations that stop a source from deleting an object that it no longer renders. */
export function keepAnnotations(object: KubeObject, sources: Source[]): Record<string, string> {
  const options = (object.metadata.annotations?.[ARGO_SYNC_OPTIONS] ?? '')
    .split(',')
    .map((option) => option.trim())
    .filter((option) => option !== '' && !/^(Prune|Delete)=/.test(option));
  const byKind: Record<Source['kind'], Record<string, string>> = {
    Helm: { [HELM_RESOURCE_POLICY]: 'keep' },
    HelmRelease: { [HELM_RESOURCE_POLICY]: 'keep' },
    Kustomization: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' },
    ResourceSet: { 'fluxcd.controlplane.io/prune': 'disabled' },
    Bundle: { [HELM_RESOURCE_POLICY]: 'keep' },
    // No annotation stops k3s from deleting the claim. The volume's Retain policy keeps the disk.
    Addon: {},
    Application: { [ARGO_SYNC_OPTIONS]: [...options, 'Prune=false', 'Delete=false'].join(',') },
  };
  return Object.fromEntries(sources.flatMap(({ kind }) => Object.entries(byKind[kind])));
}
