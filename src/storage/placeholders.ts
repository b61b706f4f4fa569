import type { KubeObject } from '../kube/objects/types.ts';
import { setAt, textAt, type Path } from '../lib/json.ts';

/**
 * A plan cannot know the name of a volume that is not yet provisioned, or of the snapshot that a run will take.
 * It holds a placeholder, which a step fills in. Placeholders are in capitals, so they match no real object.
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

/** Maps a placeholder to its real name, if that is known. Any other name is returned unchanged. */
export function lookUp(names: Names = {}): (name: string) => string {
  return (name) => (isPlaceholder(name) ? (names[name] ?? name) : name);
}

/** A name for a dry run, which the API server accepts and no object of the user's has. */
export function dryRunName(name: string): string {
  return isPlaceholder(name) ? `kubectl-storage-${name.toLowerCase()}` : name;
}

/** Fills placeholders into our own messages and commands. Never use it on a user's text. */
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
