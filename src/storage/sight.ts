import type { Kind } from '../kube/objects/kinds.ts';
import { sharedStorageFinder, type Sharer } from '../kube/objects/shared-storage.ts';
import type { Claim, KubeObject, ObjectsByKind, Volume } from '../kube/objects/types.ts';
import { groupBy } from '../lib/lists.ts';

/**
 * The kinds that `cleanup` reads across the cluster. It reads `KINDS_OF_NAMESPACE` in each namespace that has the claim
 * of a retired volume or of its successor.
 */
export const KINDS_OF_CLUSTER = [
  'PersistentVolume',
  'VolumeAttachment',
  'VolumeSnapshotContent',
] as const satisfies Kind[];
export const KINDS_OF_NAMESPACE = [
  'PersistentVolumeClaim',
  'Pod',
  'Deployment',
  'StatefulSet',
  'VolumeSnapshot',
] as const satisfies Kind[];

/** The objects from which `cleanup` decides whether a retired volume may be deleted. Indexes are built on first use. */
export class Sight {
  private readonly byKind: Map<string, KubeObject[]>;
  private readonly indexes = new Map<string, Map<string, KubeObject[]>>();

  constructor(
    objects: KubeObject[],
    /** Whether that namespace's objects were read. */
    readonly sees: (namespace: string | undefined) => boolean,
    private findSharers?: (volume: Volume) => Sharer[],
  ) {
    this.byKind = groupBy(objects, ({ kind }) => [kind]);
  }

  /**
   * The objects of a kind for which `keysOf` includes `key`. The index is cached under the name `index`, so use one
   * name for each `keysOf`.
   */
  having<K extends Kind>(
    kind: K,
    index: string,
    keysOf: (object: ObjectsByKind[K]) => (string | undefined)[],
    key: string | undefined,
  ): ObjectsByKind[K][] {
    const objects = (this.byKind.get(kind) ?? []) as ObjectsByKind[K][];
    const groups =
      this.indexes.get(`${kind} ${index}`) ??
      groupBy(objects, (object) => keysOf(object).filter((one) => one !== undefined));
    this.indexes.set(`${kind} ${index}`, groups);
    return ((key !== undefined && groups.get(key)) || []) as ObjectsByKind[K][];
  }

  in<K extends Kind>(namespace: string | undefined, kind: K): ObjectsByKind[K][] {
    return this.having(kind, 'namespace', ({ metadata }) => [metadata.namespace], namespace);
  }

  named<K extends Kind>(kind: K, name: string | undefined, namespace = ''): ObjectsByKind[K] | undefined {
    const keysOf = ({ metadata }: KubeObject): string[] => [`${metadata.namespace ?? ''}/${metadata.name}`];
    return this.having(kind, 'name', keysOf, name && `${namespace}/${name}`)[0];
  }

  volume(name: string | undefined): Volume | undefined {
    return this.named('PersistentVolume', name);
  }

  claim(name: string | undefined, namespace: string | undefined): Claim | undefined {
    return this.named('PersistentVolumeClaim', name, namespace);
  }

  sharersOf(volume: Volume): Sharer[] {
    this.findSharers ??= sharedStorageFinder((this.byKind.get('PersistentVolume') ?? []) as Volume[]);
    return this.findSharers(volume).filter((sharer) => this.volume(sharer.volume.metadata.name));
  }
}
