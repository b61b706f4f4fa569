import { isAlias, isMap, isScalar, isSeq, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import { isRecord, sameJson, valueAt } from '../lib/json.ts';
import {
  BlockLayout,
  entriesOf,
  FlowLayout,
  spliced,
  Style,
  type Collection,
  type Content,
  type Entry,
  type Splice,
} from './layout.ts';
import { parseSyntax } from './syntax.ts';
import { childrenOf, isMergeKey, Values } from './values.ts';
import { toJson, toYaml } from './write.ts';

/** The replacements of each object: none if it is removed, else its new form followed by any new objects. */
export type Successors = ReadonlyMap<unknown, unknown[]>;

/** The edit to one entry. Without `change`, the entry is removed. */
interface EntryEdit {
  entry: Entry;
  change?: Content & { before: unknown };
  appended: Content[];
}

/**
 * What replaces each item of a list. Items can be paired up only if `given` names them, if the length is unchanged, or
 * if items were only removed. Otherwise the result is empty, and the whole list is rewritten.
 */
function successorsOf(before: unknown[], after: unknown[], given: Successors): unknown[][] {
  if (before.some((item) => given.has(item))) return before.map((item) => given.get(item) ?? [item]);
  if (before.length === after.length) return after.map((item) => [item]);
  let next = 0;
  const kept = before.map((item) =>
    next < after.length && sameJson(item, after[next]) ? [after[next++]] : [],
  );
  return next === after.length ? kept : [];
}

/** Collects the smallest edits to a document's text. It walks top down, because an anchor precedes its aliases. */
class Editor {
  readonly splices: Splice[] = [];
  /** Anchored nodes that are changed or removed. An alias of such a node is replaced by its value. */
  private readonly changedAnchors = new Set<ParsedNode>();

  constructor(
    private readonly style: Style,
    private readonly values: Values,
    private readonly successors: Successors,
  ) {}

  /** False if the node cannot be edited in place and must be rewritten whole. */
  edit(node: ParsedNode | null, before: unknown, after: unknown): boolean {
    const same = before === after || sameJson(before, after);
    if (!node) return same;
    if (same && !this.isStale(node)) return true;
    if (!same && node.anchor) this.changedAnchors.add(node);
    if (isMap(node)) return isRecord(before) && isRecord(after) && this.editMap(node, before, after);
    if (isSeq(node))
      return Array.isArray(before) && Array.isArray(after) && this.editList(node, before, after);
    return this.editScalar(node, after);
  }

  private isStale(node: ParsedNode): boolean {
    if (this.changedAnchors.size === 0) return false;
    if (isAlias(node)) return this.changedAnchors.has(this.values.targetOf(node));
    return childrenOf(node).some((child) => this.isStale(child));
  }

  private markChanged(node: ParsedNode | null | undefined): void {
    if (node?.anchor) this.changedAnchors.add(node);
    for (const child of childrenOf(node ?? null)) this.markChanged(child);
  }

  private editScalar(node: ParsedNode, after: unknown): boolean {
    const [start, end] = node.range;
    const type = isScalar(node) ? node.type : 'PLAIN';
    if (typeof after === 'object' || start === end || node.tag || type?.startsWith('BLOCK')) return false;
    const simple = typeof after === 'string' && /^[\w./-]+$/.test(after);
    const single = simple && type === 'QUOTE_SINGLE' && `'${after}'`;
    const plain = simple && type === 'PLAIN' && toYaml(after).trimEnd();
    this.splices.push({ start, end, text: single || plain || toJson(after) });
    return true;
  }

  private editList(node: YAMLSeq.Parsed, before: unknown[], after: unknown[]): boolean {
    const successors = successorsOf(before, after, this.successors);
    const edits = entriesOf(node).map((entry, index): EntryEdit => {
      const [first, ...appended] = (successors[index] ?? []).map((value) => ({ value }));
      return { entry, change: first && { ...first, before: before[index] }, appended };
    });
    const added = after.slice(0, Math.max(after.indexOf(successors.flat()[0]), 0));
    return this.apply(
      node,
      edits,
      added.map((value) => ({ value })),
    );
  }

  private editMap(node: YAMLMap.Parsed, before: object, after: object): boolean {
    const entries = entriesOf(node);
    const keys = entries.map(({ key }) => (isMergeKey(key) ? undefined : this.values.keyOf(key!)));
    const own = new Set(keys);
    const isRemoved = (key: string): boolean =>
      valueAt(after, [key]) === undefined && (valueAt(before, [key]) ?? null) !== null;
    // A `<<` merge can stay only if it is the first entry, so that the keys below override it, and only if it supplies
    // none of the keys that must be removed.
    const merge = keys.lastIndexOf(undefined) === 0 ? entries[0]?.value : undefined;
    const merged = merge ? [this.values.of(merge)].flat() : [];
    const mergeStays =
      !own.has(undefined) ||
      (!!merge && !this.isStale(merge) && !merged.some((map) => Object.keys(map as object).some(isRemoved)));
    const edits = entries.map((entry, index): EntryEdit => {
      const key = keys[index];
      if (key === undefined) {
        return { entry, change: mergeStays ? { before: merged, value: merged } : undefined, appended: [] };
      }
      const change = { key, before: valueAt(before, [key]), value: valueAt(after, [key]) };
      return { entry, change: isRemoved(key) ? undefined : change, appended: [] };
    });
    const editByKey = new Map(edits.map((edit, index) => [keys[index], edit]));
    const prepended: Content[] = [];
    let place = own.has(undefined) && mergeStays ? edits[0]!.appended : prepended;
    for (const [key, value] of Object.entries(after) as [string, unknown][]) {
      const inherited = mergeStays && sameJson(valueAt(before, [key]), value);
      if (own.has(key)) place = editByKey.get(key)!.appended;
      else if (value !== undefined && !inherited) place.push({ key, value });
    }
    return this.apply(node, edits, prepended);
  }

  private apply(node: Collection, edits: EntryEdit[], prepended: Content[]): boolean {
    const first = edits.findIndex(({ change }) => change);
    if (first < 0) return false;
    const layout = node.flow ? new FlowLayout(this.style) : new BlockLayout(this.style);
    for (const [index, { entry, change, appended }] of edits.entries()) {
      if (index === first && prepended.length > 0) this.splices.push(layout.insertBefore(entry, prepended));
      if (!change || !this.edit(entry.value, change.before, change.value)) {
        this.markChanged(entry.key);
        this.markChanged(entry.value);
        const neighbours = {
          before: index > first ? edits[index - 1]?.entry : undefined,
          after: edits[index + 1]?.entry,
        };
        this.splices.push(layout.replace(entry, change ? [change] : [], neighbours));
      }
      if (appended.length > 0) this.splices.push(layout.insertAfter(entry, appended));
    }
    return true;
  }
}

/** Edits the text of a document as little as possible so that it parses to `after`. `text` must end in a newline. */
export function editDocument(text: string, before: unknown, after: unknown, successors: Successors): string {
  const root = parseSyntax(text);
  const editor = new Editor(new Style(text), new Values(root, text.length), successors);
  editor.edit(root, before, after);
  return spliced(text, editor.splices);
}
