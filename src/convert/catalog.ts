import type { Kind } from '../kube/objects/kinds.ts';
import type { KubeObject, ObjectsByKind } from '../kube/objects/types.ts';
import { hasKind } from '../manifest-files/shapes.ts';
import { isRecord, textAt } from '../plumbing/json.ts';

type Labels = Record<string, string> | undefined;

/** The fields by which pods, snapshots and VolSync name a claim. */
const CLAIM_FIELDS = new Set(['claimName', 'persistentVolumeClaimName', 'sourcePVC', 'existingClaim']);

export interface Mention {
  by: KubeObject;
  /** Whether a pod would mount it. */
  mounts: boolean;
}

class Index<Value> {
  private readonly entries = new Map<string, Value[]>();

  add(key: string[], value: Value): void {
    const values = this.entries.get(key.join('\n'));
    if (values) values.push(value);
    else this.entries.set(key.join('\n'), [value]);
  }

  get(key: string[]): Value[] {
    return this.entries.get(key.join('\n')) ?? [];
  }
}

/** The objects of some files, indexed so that converting many Deployments costs no more for each than one does. */
export class Catalog {
  private readonly byName = new Index<KubeObject>();
  private readonly mentions = new Index<Mention>();
  private readonly servicesBySelector = new Index<ObjectsByKind['Service']>();
  private readonly volumes = new Index<ObjectsByKind['PersistentVolume']>();
  /** Where the files name one namespace only, an object that names none is taken to be applied to it. */
  private readonly defaultNamespace: string | undefined;

  constructor(objects: KubeObject[]) {
    const namespaces = new Set(objects.flatMap(({ metadata }) => metadata.namespace || []));
    this.defaultNamespace = namespaces.size === 1 ? [...namespaces][0] : undefined;
    for (const object of objects) {
      this.add(object);
      if (hasKind(object, 'PersistentVolume')) this.addVolume(object);
      else if ('spec' in object) this.addMentions(object.spec, object);
    }
    this.addServices(objects.filter((object) => hasKind(object, 'Service')));
  }

  add(object: KubeObject): void {
    this.byName.add([object.kind, this.scopeOf(object), object.metadata.name], object);
  }

  /** The objects of a name in the namespace of `beside`. */
  named<K extends Kind>(kind: K, name: string, beside: KubeObject): ObjectsByKind[K][] {
    return this.byName.get([kind, this.scopeOf(beside), name]).filter((object) => hasKind(object, kind));
  }

  mentionsOf(object: KubeObject): Mention[] {
    return this.mentions.get([object.kind, this.scopeOf(object), object.metadata.name]);
  }

  /** Those that may select a pod with these labels, and few others. */
  servicesFor(labels: Labels, beside: KubeObject): ObjectsByKind['Service'][] {
    return Object.entries(labels ?? {}).flatMap((label) =>
      this.servicesBySelector.get([this.scopeOf(beside), ...label]),
    );
  }

  volumesBy(
    field: 'name' | 'claim' | 'class' | 'label',
    ...value: string[]
  ): ObjectsByKind['PersistentVolume'][] {
    return this.volumes.get([field, ...value]);
  }

  private scopeOf({ metadata }: KubeObject): string {
    return metadata.namespace || (this.defaultNamespace ?? 'default');
  }

  private addVolume(volume: ObjectsByKind['PersistentVolume']): void {
    const { metadata, spec } = volume;
    this.volumes.add(['name', metadata.name], volume);
    if (spec.claimRef?.name) return this.volumes.add(['claim', spec.claimRef.name], volume);
    this.volumes.add(['class', spec.storageClassName ?? ''], volume);
    for (const label of Object.entries(metadata.labels ?? {})) this.volumes.add(['label', ...label], volume);
  }

  /** Each goes under the rarest label of its selector, since a common one would find most of them. */
  private addServices(services: ObjectsByKind['Service'][]): void {
    const selectors = services.map((service) =>
      Object.entries(service.spec.selector ?? {})
        .filter(([key]) => key !== 'pod-template-hash')
        .map((label) => [this.scopeOf(service), ...label]),
    );
    const uses = new Index<true>();
    for (const label of selectors.flat()) uses.add(label, true);
    for (const [index, service] of services.entries()) {
      const [rarest] = selectors[index]!.sort((a, b) => uses.get(a).length - uses.get(b).length);
      if (rarest) this.servicesBySelector.add(rarest, service);
    }
  }

  private addMentions(value: unknown, by: KubeObject, field = ''): void {
    const add = (kind: string, name: string): void =>
      this.mentions.add([kind, this.scopeOf(by), name], { by, mounts: field === 'claimName' });
    if (typeof value === 'string' && CLAIM_FIELDS.has(field)) add('PersistentVolumeClaim', value);
    if (typeof value !== 'object' || value === null) return;
    const kind = textAt(value, ['kind']) ?? (/^(scaleT|t)argetRef$/.test(field) ? 'Deployment' : undefined);
    if (isRecord(value) && kind && typeof value.name === 'string') add(kind, value.name);
    for (const [key, child] of Object.entries(value)) this.addMentions(child, by, key);
  }
}
