import type { KubeObject } from '../../../kube/objects/types.ts';
import type { ManifestDocument, ManifestFile } from '../../../yaml/documents.ts';
import { parsePartial } from '../../../yaml/read.ts';
import { isRecord, listAt, textAt, valueAt } from '../../../lib/json.ts';
import { operationsIn, type Operation } from './operations.ts';
import type { Selector } from './selectors.ts';
import { PATCH_LISTS, pathOf, type Layer } from './tree.ts';

/** A strategic merge patch, or a JSON patch. */
export type PatchBody = KubeObject | Operation[];

/** One item of a kustomization's lists of patches. */
export interface PatchEntry {
  layer: Layer;
  list: (typeof PATCH_LISTS)[number];
  /** The item as it is written in the list. */
  item: unknown;
  /** The name of this patch in messages. */
  name: string;
  target?: Selector;
  /** The patch file that the item names, or its inline text. */
  text: ManifestFile;
  inline: boolean;
  /** The patches in `text`. There can be several only if the item has no target. */
  bodies: PatchBody[];
}

/** Such as `prod/kustomization.yaml, patches[2]`. */
export function nameEntry(layer: Layer, list: string, index: number): string {
  return `${layer.file.path}, ${list}[${index}]`;
}

function bodiesIn({ value, objects }: ManifestDocument): PatchBody[] {
  if (Array.isArray(value) && operationsIn(value).length === value.length) return [value as Operation[]];
  // With a target, a merge patch needs no apiVersion.
  return textAt(value, ['kind']) && textAt(value, ['metadata', 'name']) ? [value as KubeObject] : objects;
}

function entryOf(layer: Layer, list: PatchEntry['list'], item: unknown, index: number): PatchEntry {
  const file = layer.fragments.get(pathOf(item) ?? '');
  const name = file?.path ?? nameEntry(layer, list, index);
  const source = typeof item === 'string' ? item : (textAt(item, ['patch']) ?? '');
  const text = file ?? parsePartial(name, Buffer.from(source));
  const bodies = text.documents.flatMap(bodiesIn);
  const target = valueAt(item, ['target']);
  return {
    layer,
    list,
    item,
    name,
    target: isRecord(target) ? target : undefined,
    text,
    inline: !file,
    bodies,
  };
}

const entries = new WeakMap<Layer, PatchEntry[]>();

/**
 * A layer's patches, in the order in which they are applied. They are cached because other code uses them as Map keys.
 */
export function patchesOf(layer: Layer): PatchEntry[] {
  const parsed =
    entries.get(layer) ??
    PATCH_LISTS.flatMap((list) =>
      listAt(layer.fields, [list]).map((item, index) => entryOf(layer, list, item, index)),
    );
  entries.set(layer, parsed);
  return parsed;
}

export function deletes(body: unknown): boolean {
  return valueAt(body, ['$patch']) === 'delete';
}
