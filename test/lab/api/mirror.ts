import type { KubeObject } from '../../../src/kube/objects/types.ts';
import type { Api, ObjectOf, Query } from './client.ts';
import { follow, type Change } from './follow.ts';

type Listener<T> = (object: T, gone: boolean) => void;

export function keyOf({ name, namespace }: { name?: string; namespace?: string }): string {
  return namespace ? `${namespace}/${name}` : `${name}`;
}

/** A live copy of the objects of one kind. */
export class Mirror<T extends KubeObject> {
  private readonly objects = new Map<string, T>();
  private readonly listeners = new Set<Listener<T>>();

  /** Resolves once the copy is complete. */
  static of<K extends string>(api: Api, kind: K, query?: Query): Promise<Mirror<ObjectOf<K>>> {
    const mirror = new Mirror<ObjectOf<K>>();
    return new Promise((resolve, reject) => {
      const keepUp = async () => {
        for await (const change of follow(api, kind, query)) {
          mirror.absorb(change);
          resolve(mirror);
        }
      };
      keepUp().catch(reject);
    });
  }

  get(name: string | undefined, namespace?: string): T | undefined {
    return this.objects.get(keyOf({ name, namespace }));
  }

  all(): T[] {
    return [...this.objects.values()];
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: Listener<T>): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private absorb({ type, objects }: Change<T>): void {
    if (type === 'LISTED') {
      const present = new Set(objects.map(({ metadata }) => metadata.uid));
      this.absorb({
        type: 'DELETED',
        objects: this.all().filter(({ metadata }) => !present.has(metadata.uid)),
      });
    }
    for (const object of objects) {
      if (type === 'DELETED') this.objects.delete(keyOf(object.metadata));
      else this.objects.set(keyOf(object.metadata), object);
      for (const listener of this.listeners) listener(object, type === 'DELETED');
    }
  }
}
