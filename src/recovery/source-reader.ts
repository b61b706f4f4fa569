import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { named, type ClusterState } from '../kube/objects/cluster-state.ts';
import type { Ref } from '../kube/objects/kinds.ts';
import type { Custom, KubeObject } from '../kube/objects/types.ts';
import { textAt } from '../lib/json.ts';
import { revisionsOf, type HelmRevision } from '../storage/owners/helm-release.ts';
import { K3S_PRUNE, sourcesOf, type Source } from '../storage/owners/marks.ts';
import { inventoryEntry, inventoryOf, reconcilerOf } from '../storage/owners/sources.ts';
import type { SourceReader } from './context.ts';

export async function manifestsOfRevision({ manifest }: HelmRevision): Promise<KubeObject[]> {
  const { objectsIn, parseManifest } = await import('../yaml/read.ts');
  return objectsIn([parseManifest('the Helm release', Buffer.from(manifest))]);
}

async function renders(revision: HelmRevision, object: Ref): Promise<boolean> {
  const rendered = await manifestsOfRevision(revision);
  return rendered.some(({ kind, metadata }) => kind === object.kind && metadata.name === object.name);
}

/** The revision that a Kustomization last applied, if its repository has a newer one. */
async function outdatedRevision(cluster: Cluster, kustomization: Custom): Promise<string | undefined> {
  const kind = textAt(kustomization, ['spec', 'sourceRef', 'kind']);
  const name = textAt(kustomization, ['spec', 'sourceRef', 'name']);
  const namespace =
    textAt(kustomization, ['spec', 'sourceRef', 'namespace']) ?? kustomization.metadata.namespace;
  const applied = textAt(kustomization, ['status', 'lastAppliedRevision']);
  if (!kind || !name || !applied) return undefined;
  const reference = { apiVersion: 'source.toolkit.fluxcd.io/v1', kind, name, uid: '' };
  const repository = await ignoreStatus([403], cluster.getOwner(reference, namespace));
  const fetched = textAt(repository, ['status', 'artifact', 'revision']);
  return fetched && fetched !== applied ? applied : undefined;
}

/**
 * k3s marks the objects that are in its manifest file, and deletes those that are removed from the file. So a marked
 * object is still in the file, unless pruning is off for it. For any other object the answer is unknown.
 */
function isAppliedByK3s(state: ClusterState, { kind, name }: Ref): true | undefined {
  const live = named(state, kind, name);
  const isMarked = live && sourcesOf(live).some((source) => source.kind === 'Addon');
  return (isMarked && live.metadata.labels?.[K3S_PRUNE] !== 'false') || undefined;
}

/** Reads what Helm, Argo CD and Flux have recorded in the cluster. */
export function sourceReader(cluster: Cluster, state: ClusterState): SourceReader {
  const revisions = ({ name, namespace = state.namespace }: Source, status: 'deployed' | 'superseded') =>
    revisionsOf(cluster, name, namespace, status);
  return {
    async has(source, object) {
      if (source.kind === 'Helm') {
        const [deployed] = await revisions(source, 'deployed');
        return deployed && renders(deployed, object);
      }
      if (source.kind === 'Addon') return isAppliedByK3s(state, object);
      const reconciler = reconcilerOf(state, source);
      if (!reconciler || inventoryOf(reconciler).length === 0) return undefined;
      const entry = inventoryEntry(reconciler, object);
      return entry !== undefined && !entry.obsolete;
    },
    async outdatedRevision(source) {
      const reconciler = source.kind === 'Kustomization' ? reconcilerOf(state, source) : undefined;
      return reconciler && outdatedRevision(cluster, reconciler);
    },
    renders,
    async lastRevisionWith(release, object) {
      for (const revision of await revisions(release, 'superseded'))
        if (await renders(revision, object)) return revision;
      return undefined;
    },
  };
}
