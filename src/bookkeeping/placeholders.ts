import type { KubeObject } from '../kube/objects/types.ts';
import { setAt, textAt, type Path } from '../plumbing/json.ts';

/**
 * A plan cannot know the name of a volume that is yet to be provisioned, or of a snapshot that each run takes anew.
 * It holds a placeholder instead, in capitals so that no real object can answer to it, and a step fills it in.
 */
export type Names = Record<string, string>;

const PLACEHOLDER = /^(NEW-VOLUME|SNAPSHOT)-\d+$/;
const IN_OUR_TEXT = /(?<=\bpv\/|\bvolumesnapshot\/|"name":")(?:NEW-VOLUME|SNAPSHOT)-\d+\b/g;
const PATH_IN_MANIFEST: Record<string, Path> = {
  PersistentVolumeClaim: ['spec', 'volumeName'],
  VolumeSnapshot: ['metadata', 'name'],
};

export function placeholder(stem: 'NEW-VOLUME' | 'SNAPSHOT', number: number): string {
  return `${stem}-${number}`;
}

export function isPlaceholder(name: string): boolean {
  return PLACEHOLDER.test(name);
}

/** What a placeholder stands for, as far as is known. Any other name stays. */
export function lookUp(names: Names = {}): (name: string) => string {
  return (name) => (isPlaceholder(name) ? (names[name] ?? name) : name);
}

/** A name that the API server accepts, for a dry run. */
export function trialName(name: string): string {
  return isPlaceholder(name) ? name.toLowerCase() : name;
}

/** For sentences and commands of our own, in which a placeholder is an object's name. */
export function fillText(text: string, names: Names | undefined): string {
  return text.replace(IN_OUR_TEXT, lookUp(names));
}

/** Only these two fields of a manifest can hold a placeholder. All the rest may be a user's text. */
export function fillManifest<T extends KubeObject>(object: T, nameFor: (name: string) => string): T {
  const copy = structuredClone(object);
  const path = PATH_IN_MANIFEST[object.kind];
  const name = path && textAt(object, path);
  if (path && name) setAt(copy, path, nameFor(name));
  return copy;
}
