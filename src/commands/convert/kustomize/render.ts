import type { ManifestFile } from '../../../yaml/documents.ts';
import { rewrite, type Rewrite } from '../../../yaml/rewrite.ts';
import { info, type Finding } from '../../../lib/findings.ts';
import { listAt, sameJson } from '../../../lib/json.ts';
import { editEntry, inlinePatch, sharedFiles } from './entries.ts';
import { patchesOf } from './patches.ts';
import type { NewPatch, Retargeted } from './retarget.ts';
import { PATCH_LISTS, pathOf, type Layer, type Tree } from './tree.ts';

type Successors = Map<unknown, unknown[]>;

export interface Draft {
  tree: Tree;
  /** What replaces each object in the resource files. */
  successors: ReadonlyMap<unknown, unknown[]>;
  retargeted: Retargeted;
  /** Patches that come after all others of their layer. */
  completions: NewPatch[];
}

class Renderer {
  /** What replaces each document, object and list item, in all files. */
  readonly successors: Successors;
  readonly stillNamed = new Set<ManifestFile | undefined>();
  private readonly shared: Set<ManifestFile>;

  constructor(private readonly draft: Draft) {
    this.successors = new Map([...draft.successors, ...draft.retargeted.items]);
    this.shared = sharedFiles([...draft.tree.layers.values()].flatMap(patchesOf));
  }

  /**
   * The edits to one kustomization file. They get a map of their own because some keys are plain strings, such as
   * "patch.yaml", which another kustomization may list too.
   */
  editLayer(layer: Layer): Successors {
    const own: Successors = new Map(this.draft.retargeted.items);
    const inline = (patches: NewPatch[]): unknown[] =>
      patches
        .filter((patch) => patch.layer === layer)
        .map(({ target, operations }) => inlinePatch(target, operations));
    const moved = this.editPatches(layer, own);
    this.editReplacementFiles(layer, own);
    const fields = { ...layer.fields };
    for (const list of [...PATCH_LISTS, 'replacements', 'replicas', 'vars']) {
      const before = listAt(layer.fields, [list]);
      const after = before.flatMap((item) => own.get(item) ?? [item]);
      if (list === 'patches') {
        after.unshift(...inline(this.draft.retargeted.templatePatches), ...moved);
        const last = inline(this.draft.completions);
        const tail = before.at(-1);
        if (tail !== undefined) own.set(tail, [...(own.get(tail) ?? [tail]), ...last]);
        after.push(...last);
      }
      if (!sameJson(before, after)) fields[list] = after.length > 0 ? after : undefined;
      for (const item of after) this.stillNamed.add(layer.fragments.get(pathOf(item) ?? ''));
    }
    if (!sameJson(fields, layer.fields)) own.set(layer.fields, [fields]);
    return own;
  }

  /** Returns the items that move from `patchesStrategicMerge` to the head of `patches`, which is applied next. */
  private editPatches(layer: Layer, own: Successors): unknown[] {
    return patchesOf(layer).flatMap((entry) => {
      const changes = this.draft.retargeted.patches.get(entry);
      if (!changes) return [];
      const { item, added, inFile } = editEntry(entry, changes, this.shared.has(entry.text));
      for (const [before, after] of inFile) this.successors.set(before, after);
      const kept = item === undefined ? [] : [item];
      const hasRoom = entry.list !== 'patchesStrategicMerge';
      own.set(entry.item, hasRoom ? [...kept, ...added] : kept);
      return hasRoom ? [] : added;
    });
  }

  private editReplacementFiles(layer: Layer, own: Successors): void {
    const { items } = this.draft.retargeted;
    for (const item of listAt(layer.fields, ['replacements'])) {
      const documents = layer.fragments.get(pathOf(item) ?? '')?.documents ?? [];
      for (const { value } of documents) {
        const before = [value].flat();
        if (!before.some((each) => items.has(each))) continue;
        const after = before.flatMap((each) => items.get(each) ?? [each]);
        if (after.length > 0) this.successors.set(value, Array.isArray(value) ? [after] : after);
        else own.set(item, []);
      }
    }
  }
}

/** The new text of every file of the tree. */
export function render(draft: Draft): { rewrites: Rewrite[]; findings: Finding[] } {
  const renderer = new Renderer(draft);
  const layers = [...draft.tree.layers.values()];
  const ofLayers = new Map(layers.map((layer) => [layer.file, renderer.editLayer(layer)]));
  const fragments = new Set(layers.flatMap((layer) => [...layer.fragments.values()]));
  const unused = [...fragments].filter((file) => !renderer.stillNamed.has(file));
  const rewrites = [...draft.tree.files.values()]
    .filter((file) => !unused.includes(file))
    .map((file) => rewrite(file, ofLayers.get(file) ?? renderer.successors));
  const message =
    'No kustomization uses this file any more. Its patch is now inline, or only changed fields that the StatefulSet does not have.';
  return {
    rewrites,
    findings: unused.map(({ path }) => info('patch-unused', path, message, 'You can delete it.')),
  };
}
