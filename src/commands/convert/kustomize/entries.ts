import type { ManifestFile } from '../../../yaml/documents.ts';
import { rewrite } from '../../../yaml/rewrite.ts';
import { toYaml } from '../../../yaml/write.ts';
import { isRecord, sameJson, valueAt } from '../../../lib/json.ts';
import type { PatchBody, PatchEntry } from './patches.ts';
import type { Aim } from './retarget-patch.ts';
import type { PatchChange } from './retarget.ts';
import type { Selector } from './selectors.ts';
import { pathOf } from './tree.ts';

/** What becomes of one item of a list of patches. */
export interface EntryEdit {
  /** The item after the edit. Absent if the item is removed. */
  item?: unknown;
  /** New items. Each has a target, so it cannot go in `patchesStrategicMerge`. */
  added: unknown[];
  /** The edits to the patch file that the item names. */
  inFile: Map<unknown, unknown[]>;
}

function endsInLineEnd(value: unknown): boolean {
  if (typeof value === 'string') return value.endsWith('\n');
  return typeof value === 'object' && value !== null && endsInLineEnd(Object.values(value).at(-1));
}

/**
 * Kustomize trims an inline patch. If the patch ends in multi-line text, that text is quoted to keep its last newline.
 */
export function inlinePatch(target: Selector, body: PatchBody, from?: PatchEntry): Record<string, unknown> {
  const blockQuote = from?.inline === true || !endsInLineEnd(body);
  return { target, patch: toYaml(body, { blockQuote }), options: valueAt(from?.item, ['options']) };
}

function isEmpty(body: PatchBody): boolean {
  return Array.isArray(body) && body.length === 0;
}

function addressed({ body }: Aim): PatchBody {
  return Array.isArray(body) || body.kind !== 'Deployment' ? body : { ...body, kind: 'StatefulSet' };
}

/**
 * Whether the converted patch can overwrite the old one. It cannot if another entry shares the file and may need a
 * different text. A JSON patch also cannot share its file with other patches.
 */
function fitsInPlace(aim: Aim, entry: PatchEntry, isShared: boolean): boolean {
  if (entry.target) return !isShared;
  return !Array.isArray(aim.body) || (entry.bodies.length === 1 && !isShared);
}

function additionFor(aim: Aim, entry: PatchEntry, original: PatchBody, keepsText: boolean): unknown {
  const options = valueAt(entry.item, ['options']);
  // Kustomize ignores the kind in a merge patch that has a target, so the new entry can name the same file.
  if (keepsText && !entry.inline && entry.bodies.length === 1 && sameJson(aim.body, original)) {
    return { path: pathOf(entry.item), target: aim.target, options };
  }
  return inlinePatch(aim.target, addressed(aim), entry);
}

function withText(entry: PatchEntry, edits: Map<unknown, unknown[]>): unknown {
  if (!entry.inline || edits.size === 0) return entry.item;
  const { text } = rewrite(entry.text, edits);
  const patch = entry.text.text.endsWith('\n') ? text : text.trimEnd();
  return isRecord(entry.item) ? { ...entry.item, patch } : patch;
}

/** `isShared`: another entry names the same file, and may need it as it is. */
export function editEntry(
  entry: PatchEntry,
  changes: Map<PatchBody, PatchChange>,
  isShared: boolean,
): EntryEdit {
  const edits = new Map<unknown, unknown[]>();
  const added: unknown[] = [];
  let target = entry.target;
  for (const [body, change] of changes) {
    const aims = change.aims.filter((aim) => !isEmpty(aim.body));
    const moves =
      !change.stays && aims[0] && fitsInPlace(aims[0], entry, isShared) ? aims.shift() : undefined;
    const after = moves ? addressed(moves) : change.stays;
    if (!after || !sameJson(after, body)) edits.set(body, after ? [after] : []);
    if (moves && (entry.target || Array.isArray(moves.body))) target = moves.target;
    if (Array.isArray(body))
      moves?.lineage?.forEach((operations, index) => edits.set(body[index], operations));
    added.push(...aims.map((aim) => additionFor(aim, entry, body, !moves)));
  }
  // If nothing is left of the patch, its entry is removed, and its file is left unchanged for the user to delete.
  if (entry.bodies.length > 0 && entry.bodies.every((body) => edits.get(body)?.length === 0)) {
    return { added, inFile: new Map() };
  }
  const item = withText(entry, edits);
  const inFile = entry.inline ? new Map<unknown, unknown[]>() : edits;
  if (target === entry.target) return { item, added, inFile };
  if (isRecord(item)) return { item: { ...item, target }, added, inFile };
  return { added: [entry.inline ? { target, patch: item } : { path: item, target }, ...added], inFile };
}

export function sharedFiles(entries: PatchEntry[]): Set<ManifestFile> {
  const texts = entries.map(({ text }) => text);
  return new Set(texts.filter((text, index) => texts.indexOf(text) < index));
}
