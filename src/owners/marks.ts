import type { KubeObject } from '../kube/objects/types.ts';

export const HELM_RELEASE = 'meta.helm.sh/release-name';
export const HELM_NAMESPACE = 'meta.helm.sh/release-namespace';
export const MANAGED_BY = 'app.kubernetes.io/managed-by';
export const INSTANCE = 'app.kubernetes.io/instance';
const ARGO_TRACKING = 'argocd.argoproj.io/tracking-id';
const ARGO_INSTANCE = 'argocd.argoproj.io/instance';
const FLUX_GROUPS = { HelmRelease: 'helm.toolkit.fluxcd.io', Kustomization: 'kustomize.toolkit.fluxcd.io' };

/** The Helm release or GitOps object that manages an object, and would recreate it. */
export interface Source {
  kind: 'Helm' | 'Application' | 'HelmRelease' | 'Kustomization';
  name: string;
  /** Argo CD leaves it out for an Application in its own namespace. */
  namespace?: string;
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
  const flux = (['HelmRelease', 'Kustomization'] as const).flatMap((kind): Source[] => {
    const name = labels[`${FLUX_GROUPS[kind]}/name`];
    return name ? [{ kind, name, namespace: labels[`${FLUX_GROUPS[kind]}/namespace`] }] : [];
  });
  const release = annotations[HELM_RELEASE];
  const helm: Source[] = release
    ? [{ kind: 'Helm', name: release, namespace: annotations[HELM_NAMESPACE] }]
    : [];
  return [...helm, ...flux, ...argoSource(object)];
}

export function nameSource({ kind, name }: Source): string {
  const product = {
    Helm: 'Helm release',
    Application: 'Argo CD Application',
    HelmRelease: 'Flux HelmRelease',
    Kustomization: 'Flux Kustomization',
  };
  return `${product[kind]} ${name}`;
}

/** An object with such a label or annotation is pruned by the next sync unless it is in Git. */
export function isGitOpsMark(key: string): boolean {
  return (
    key === ARGO_TRACKING ||
    key === ARGO_INSTANCE ||
    key === 'argocd.argoproj.io/installation-id' ||
    Object.values(FLUX_GROUPS).some((group) => key === `${group}/name` || key === `${group}/namespace`)
  );
}

export function isHelmMark(key: string, value: string): boolean {
  return (
    key.startsWith('meta.helm.sh/') || key === 'helm.sh/chart' || (key === MANAGED_BY && value === 'Helm')
  );
}

/** The annotations that stop a source from deleting an object that it no longer renders. */
export function keepAnnotations(object: KubeObject, sources: Source[]): Record<string, string> {
  const options = (object.metadata.annotations?.['argocd.argoproj.io/sync-options'] ?? '')
    .split(',')
    .map((option) => option.trim())
    .filter((option) => option !== '' && !/^(Prune|Delete)=/.test(option));
  const byKind: Record<Source['kind'], Record<string, string>> = {
    Helm: { 'helm.sh/resource-policy': 'keep' },
    HelmRelease: { 'helm.sh/resource-policy': 'keep' },
    Kustomization: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' },
    Application: { 'argocd.argoproj.io/sync-options': [...options, 'Prune=false', 'Delete=false'].join(',') },
  };
  return Object.fromEntries(sources.flatMap(({ kind }) => Object.entries(byKind[kind])));
}
