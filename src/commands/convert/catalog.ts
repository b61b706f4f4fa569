import type { Kind } from '../../kube/objects/kinds.ts';
import type { KubeObject, ObjectsByKind, Service, Volume } from '../../kube/objects/types.ts';
import { hasKind } from '../../yaml/shapes.ts';
import { isRecord, textAt } from '../../lib/json.ts';
import { namedIn } from './named-in.ts';

/** The fields by which pods, snapshots and VolSync name a claim. */
const CLAIM_FIELDS = new Set(['claimName', 'persistentVolumeClaimName', 'sourcePVC', 'existingClaim']);

export interface Mention {
  by: KubeObject;
  /** True if `by` mounts the claim in a pod, and false if it only names the object. */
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

/**
 * The objects in the input files, indexed so that the time to convert grows linearly with the number of
 * Deployments.
 */
export class Catalog {
  private readonly byName = new Index<KubeObject>();
  private readonly mentions = new Index<Mention>();
  private readonly namings = new Index<{ by: KubeObject; namespace?: string }>();
  private readonly servicesBySelector = new Index<Service>();
  private readonly volumes = new Index<Volume>();
  /** If the files name only one namespace, objects without a namespace are assumed to be in it. */
  private readonly defaultNamespace: string | undefined;

  constructor(objects: KubeObject[]) {
    const namespaces = new Set(objects.flatMap(({ metadata }) => metadata.namespace || []));
    this.defaultNamespace = namespaces.size === 1 ? [...namespaces][0] : undefined;
    for (const object of objects) {
      this.add(object);
      for (const { kind, name, namespace } of namedIn(object))
        this.namings.add([kind, name], { by: object, namespace });
      if (hasKind(object, 'PersistentVolume')) this.addVolume(object);
      else if ('spec' in object) this.addMentions(object.spec, object);
    }
    this.addServices(objects.filter((object) => hasKind(object, 'Service')));
  }

  add(object: KubeObject): void {
    this.byName.add([object.kind, this.scopeOf(object), object.metadata.name], object);
  }

  /** The objects of this kind and name in the namespace of `beside`. */
  named<K extends Kind>(kind: K, name: string, beside: KubeObject): ObjectsByKind[K][] {
    return this.byName.get([kind, this.scopeOf(beside), name]).filter((object) => hasKind(object, kind));
  }

  mentionsOf(object: KubeObject): Mention[] {
    return this.mentions.get([object.kind, this.scopeOf(object), object.metadata.name]);
  }

  /** The objects that name this one in a command or an RBAC rule. These can reach into another namespace. */
  namersOf(object: KubeObject): KubeObject[] {
    const own = object.metadata.namespace || this.defaultNamespace;
    return this.namings
      .get([object.kind, object.metadata.name])
      .filter(({ by, namespace }) =>
        namespace === undefined
          ? by.kind === 'ClusterRole' || this.scopeOf(by) === this.scopeOf(object)
          : namespace === (own ?? namespace),
      )
      .map(({ by }) => by);
  }

  /** Every Service that selects a pod with these labels, and perhaps a few that do not. */
  servicesFor(labels: Record<string, string> | undefined, beside: KubeObject): Service[] {
    return Object.entries(labels ?? {}).flatMap((label) =>
      this.servicesBySelector.get([this.scopeOf(beside), ...label]),
    );
  }

  volumesBy(field: 'name' | 'claim' | 'class' | 'label', ...value: string[]): Volume[] {
    return this.volumes.get([field, ...value]);
  }

  private scopeOf({ metadata }: KubeObject): string {
    return metadata.namespace || (this.defaultNamespace ?? 'default');
  }

  private addVolume(volume: Volume): void {
    const { metadata, spec } = volume;
    this.volumes.add(['name', metadata.name], volume);
    if (spec.claimRef?.name) return this.volumes.add(['claim', spec.claimRef.name], volume);
    this.volumes.add(['class', spec.storageClassName ?? ''], volume);
    for (const label of Object.entries(metadata.labels ?? {})) this.volumes.add(['label', ...label], volume);
  }

  /** Indexes each Service by the rarest label of its selector, because a common label would match most Services. */
  private addServices(services: Service[]): void {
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
