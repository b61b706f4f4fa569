import pLimit from 'p-limit';
import { ref, type Kind, type Ref } from '../model/kinds.ts';
import { INSTANCE, sourcesOf } from '../model/marks.ts';
import type { Claim, KubeObject, ObjectsByKind } from '../model/objects.ts';
import {
  all,
  claimsOfTarget,
  METADATA_KINDS,
  named,
  workloadsUsing,
  type Snapshot,
} from '../model/snapshot.ts';
import { reconcilerOf } from '../model/sources.ts';
import { claimsAtRisk } from '../model/volumes.ts';
import { usesClaim } from '../model/workloads.ts';
import { hasStatus, unless } from './api-error.ts';
import type { Cluster, ListOptions } from './cluster.ts';

/** Past this many, one list of the cluster's volumes is cheaper than a request for each. */
const MAX_SINGLE_READS = 20;
/** Each request at a time takes a connection of its own, and a TLS handshake costs more than a small list. */
const READS_AT_ONCE = 4;
const ARGO_NAMESPACE = 'argocd';

const STORAGE_KINDS: Kind[] = ['PersistentVolumeClaim', 'Deployment', 'StatefulSet'];

export interface SnapshotScope {
  namespace: string;
  /** What to list besides claims, Deployments and StatefulSets. */
  kinds: Kind[];
  /** The objects whose volumes and owners are read. */
  targets: Ref[];
}

class SnapshotReader {
  readonly snapshot: Snapshot;

  constructor(
    private readonly cluster: Cluster,
    namespace: string,
  ) {
    this.snapshot = { namespace, objects: {}, unreadable: [], missingOwners: [] };
  }

  private async keep<K extends Kind>(
    kind: K,
    reading: Promise<ObjectsByKind[K][]>,
  ): Promise<ObjectsByKind[K][]> {
    try {
      const objects = await reading;
      Object.assign(this.snapshot.objects, { [kind]: [...all(this.snapshot, kind), ...objects] });
      return objects;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      if (!this.snapshot.unreadable.includes(kind)) this.snapshot.unreadable.push(kind);
      return [];
    }
  }

  list<K extends Kind>(kind: K, options: ListOptions = {}): Promise<ObjectsByKind[K][]> {
    return this.keep(kind, this.cluster.list(kind, options));
  }

  get<K extends Kind>(target: Ref<K>): Promise<ObjectsByKind[K][]> {
    return this.keep(
      target.kind,
      this.cluster.get(target).then((object) => (object ? [object] : [])),
    );
  }

  async volumes(names: string[], withReleased: boolean): Promise<void> {
    if (withReleased || names.length > MAX_SINGLE_READS) {
      const listed = await unless([403], this.cluster.list('PersistentVolume'));
      this.snapshot.objects.PersistentVolume = listed?.filter(
        ({ metadata, spec }) =>
          names.includes(metadata.name) || spec.claimRef?.namespace === this.snapshot.namespace,
      );
      if (listed) return;
    }
    await pLimit(MAX_SINGLE_READS).map(names, (name) => this.get(ref('PersistentVolume', name)));
  }

  async owners(claims: Claim[]): Promise<void> {
    const owners = new Map(
      claims.flatMap(({ metadata }) => metadata.ownerReferences ?? []).map((o) => [o.uid, o]),
    );
    await Promise.all(
      [...owners.values()].map(async (owner) => {
        const live = await unless([403], this.cluster.getOwner(owner, this.snapshot.namespace));
        if (live?.metadata.uid !== owner.uid || live.metadata.deletionTimestamp)
          this.snapshot.missingOwners.push(owner.uid);
      }),
    );
  }

  /** The Applications, Kustomizations and HelmReleases behind these objects, and those behind them. */
  async reconcilers(objects: KubeObject[]): Promise<void> {
    const mayBeArgo = objects.some(
      (object) =>
        object.metadata.labels?.[INSTANCE] ?? sourcesOf(object).some(({ kind }) => kind === 'Application'),
    );
    const applications = mayBeArgo ? await this.applications() : [];
    const found: KubeObject[] = [];
    for (const source of [...objects, ...applications].flatMap(sourcesOf)) {
      if (source.kind === 'Helm' || source.kind === 'Application' || reconcilerOf(this.snapshot, source))
        continue;
      found.push(
        ...(await this.get(ref(source.kind, source.name, source.namespace ?? this.snapshot.namespace))),
      );
    }
    if (found.length > 0) await this.reconcilers(found);
  }

  private async applications(): Promise<KubeObject[]> {
    if (this.snapshot.objects.Application) return [];
    const everywhere = await unless([403], this.cluster.list('Application'));
    return everywhere
      ? this.keep('Application', Promise.resolve(everywhere))
      : this.list('Application', { namespace: ARGO_NAMESPACE });
  }
}

/** The other claims of the StatefulSets that use the targets, whose volumes a stop must protect. */
function neighbours(snapshot: Snapshot, targets: Ref[], claims: Claim[]): Claim[] {
  const names = [
    ...claims.map(({ metadata }) => metadata.name),
    ...targets.filter(({ kind }) => kind === 'PersistentVolumeClaim').map(({ name }) => name),
  ];
  return all(snapshot, 'StatefulSet')
    .filter((statefulSet) => names.some((name) => usesClaim(statefulSet, name)))
    .flatMap((statefulSet) => claimsAtRisk(statefulSet, all(snapshot, 'PersistentVolumeClaim')));
}

export async function takeSnapshot(cluster: Cluster, scope: SnapshotScope): Promise<Snapshot> {
  const { namespace } = scope;
  const isElsewhere = (target: Ref): target is Ref<'PersistentVolumeClaim'> =>
    target.kind === 'PersistentVolumeClaim' && target.namespace !== namespace;
  const targets = scope.targets.filter((target) => !isElsewhere(target));
  const reader = new SnapshotReader(cluster, namespace);
  const { snapshot } = reader;
  await pLimit(READS_AT_ONCE).map([...STORAGE_KINDS, ...scope.kinds], (kind) =>
    reader.list(kind, { namespace, metadataOnly: METADATA_KINDS.includes(kind) }),
  );
  const claims = [...new Set(targets.flatMap((target) => claimsOfTarget(snapshot, target)))];
  const volumeNames = new Set([
    ...targets.filter(({ kind }) => kind === 'PersistentVolume').map(({ name }) => name),
    ...[...claims, ...(scope.kinds.includes('Pod') ? neighbours(snapshot, targets, claims) : [])].flatMap(
      ({ spec }) => spec.volumeName ?? [],
    ),
  ]);
  // The data of a Deployment that is gone may be on a volume that no claim leads to.
  const isGone = targets.some(({ kind, name }) => kind === 'Deployment' && !named(snapshot, kind, name));
  await Promise.all([reader.volumes([...volumeNames], isGone), reader.owners(claims)]);
  const elsewhere = scope.targets.filter(isElsewhere).map((claim) => unless([403], cluster.get(claim)));
  snapshot.claimsElsewhere = (await Promise.all(elsewhere)).filter((claim) => claim !== undefined);
  // Any workload may be waiting for a claim that does not exist yet.
  const isAwaited = targets.some(
    ({ kind, name }) => kind === 'PersistentVolumeClaim' && !named(snapshot, kind, name),
  );
  const workloads = isAwaited
    ? [...all(snapshot, 'Deployment'), ...all(snapshot, 'StatefulSet')]
    : claims.flatMap((claim) => workloadsUsing(snapshot, claim));
  await reader.reconcilers([...workloads, ...claims, ...all(snapshot, 'PersistentVolume')]);
  return snapshot;
}
