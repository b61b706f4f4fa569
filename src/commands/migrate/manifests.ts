import { type ClusterState, named } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Claim, KubeObject, Service } from '../../kube/objects/types.ts';
import { UsageError } from '../../lib/errors.ts';
import { distinctBy } from '../../lib/lists.ts';

// Finding objects in the manifests of `--to`.

export interface Pair<T extends KubeObject = KubeObject> {
  live: T;
  /** The same object in the manifests. */
  wanted: T;
}

/** Helm makes a hook's objects when the hook runs, and does not count them as part of the Helm release. */
export function hooksOf({ metadata }: KubeObject): string[] {
  return metadata?.annotations?.['helm.sh/hook']?.split(',').map((hook) => hook.trim()) ?? [];
}

export function inNamespace(manifests: KubeObject[], namespace: string): KubeObject[] {
  const own = manifests.filter((object) => (object.metadata.namespace || namespace) === namespace);
  return distinctBy(
    own.filter((object) => hooksOf(object).length === 0),
    ({ apiVersion, kind, metadata }) => `${apiVersion} ${kind} ${metadata.name}`,
  );
}

/** The object as it will be created: in this namespace, and without the fields that `kubectl get` adds. */
export function placed<T extends KubeObject>(object: T, namespace: string | undefined): T {
  const { name, labels, annotations, namespace: own = namespace } = object.metadata;
  if (own && own !== namespace) {
    throw new UsageError(
      `${kindName(object)} of --to is for namespace ${own}, and the migration is in ${namespace}.`,
      [`Render it for that namespace: helm upgrade … --dry-run=server -n ${namespace}`],
    );
  }
  return {
    ...object,
    status: undefined,
    metadata: { name, namespace, labels: labels ?? undefined, annotations: annotations ?? undefined },
  };
}

export function renderedClaim(manifests: KubeObject[], namespace: string, name: string): Claim | undefined {
  return inNamespace(manifests, namespace).find(
    (object): object is Claim => object.kind === 'PersistentVolumeClaim' && object.metadata.name === name,
  );
}

/** The Services that both the manifests and the cluster have. */
export function servicesIn(state: ClusterState, manifests: KubeObject[]): Pair<Service>[] {
  return inNamespace(manifests, state.namespace)
    .filter((object): object is Service => object.apiVersion === 'v1' && object.kind === 'Service')
    .flatMap((wanted) => {
      const live = named(state, 'Service', wanted.metadata.name);
      return live ? [{ live, wanted }] : [];
    });
}
