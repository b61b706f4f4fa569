import { isAlias, isMap, isScalar, isSeq, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import { isRecord, sameJson, valueAt } from '../plumbing/json.ts';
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

/** What takes the place of an object: nothing, or its new form and then any new objects. */
export type Successors = ReadonlyMap<unknown, unknown[]>;

/** What becomes of an entry. With no `change`, it goes. */
interface Fate {
  entry: Entry;
  change?: Content & { before: unknown };
  followers: Content[];
}

/** The items that stay, where `after` is `before` item for item, or is `before` less some. */
function successorsOf(before: unknown[], after: unknown[], given: Successors): unknown[][] {
  if (before.some((item) => given.has(item))) return before.map((item) => given.get(item) ?? [item]);
  if (before.length === after.length) return after.map((item) => [item]);
  let next = 0;
  const kept = before.map((item) =>
    next < after.length && sameJson(item, after[next]) ? [after[next++]] : [],
  );
  return next === after.length ? kept : [];
}

/** Walks a document from top to bottom, as its anchors and aliases go, and notes the fewest changes to its text. */
class Editor {
  readonly splices: Splice[] = [];
  /** Anchored nodes that change or go. An alias of one is written out. */
  private readonly spoilt = new Set<ParsedNode>();

  constructor(
    private readonly style: Style,
    private readonly values: Values,
    private readonly successors: Successors,
  ) {}

  /** False if the node has to be written anew. */
  edit(node: ParsedNode | null, before: unknown, after: unknown): boolean {
    const same = before === after || sameJson(before, after);
    if (!node) return same;
    if (same && !this.isStale(node)) return true;
    if (!same && node.anchor) this.spoilt.add(node);
    if (isMap(node)) return isRecord(before) && isRecord(after) && this.editMap(node, before, after);
    if (isSeq(node))
      return Array.isArray(before) && Array.isArray(after) && this.editList(node, before, after);
    return this.editWord(node, after);
  }

  private isStale(node: ParsedNode): boolean {
    if (this.spoilt.size === 0) return false;
    if (isAlias(node)) return this.spoilt.has(this.values.targetOf(node));
    return childrenOf(node).some((child) => this.isStale(child));
  }

  private spoil(node: ParsedNode | null | undefined): void {
    if (node?.anchor) this.spoilt.add(node);
    for (const child of childrenOf(node ?? null)) this.spoil(child);
  }

  private editWord(node: ParsedNode, after: unknown): boolean {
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
    const fates = entriesOf(node).map((entry, index): Fate => {
      const [first, ...followers] = (successors[index] ?? []).map((value) => ({ value }));
      return { entry, change: first && { ...first, before: before[index] }, followers };
    });
    return this.apply(node, fates, []);
  }

  private editMap(node: YAMLMap.Parsed, before: object, after: object): boolean {
    const entries = entriesOf(node);
    const keys = entries.map(({ key }) => (isMergeKey(key) ? undefined : this.values.keyOf(key!)));
    const own = new Set(keys);
    const goes = (key: string): boolean =>
      valueAt(after, [key]) === undefined && (valueAt(before, [key]) ?? null) !== null;
    // A merge can stay if it comes first, so that later keys override it, and brings in nothing that goes.
    const merge = keys.lastIndexOf(undefined) === 0 ? entries[0]?.value : undefined;
    const merged = merge ? [this.values.of(merge)].flat() : [];
    const mergeStays =
      !own.has(undefined) ||
      (!!merge && !this.isStale(merge) && !merged.some((map) => Object.keys(map as object).some(goes)));
    const fates = entries.map((entry, index): Fate => {
      const key = keys[index];
      if (key === undefined) {
        return { entry, change: mergeStays ? { before: merged, value: merged } : undefined, followers: [] };
      }
      const change = { key, before: valueAt(before, [key]), value: valueAt(after, [key]) };
      return { entry, change: goes(key) ? undefined : change, followers: [] };
    });
    const mappingOf = new Map(fates.map((mapping, index) => [keys[index], mapping]));
    const leaders: Content[] = [];
    let place = own.has(undefined) && mergeStays ? fates[0]!.followers : leaders;
    for (const [key, value] of Object.entries(after) as [string, unknown][]) {
      const inherited = mergeStays && sameJson(valueAt(before, [key]), value);
      if (own.has(key)) place = mappingOf.get(key)!.followers;
      else if (value !== undefined && !inherited) place.push({ key, value });
    }
    return this.apply(node, fates, leaders);
  }

  private apply(node: Collection, fates: Fate[], leaders: Content[]): boolean {
    const first = fates.findIndex(({ change }) => change);
    if (first < 0) return false;
    const layout = node.flow ? new FlowLayout(this.style) : new BlockLayout(this.style);
    for (const [index, { entry, change, followers }] of fates.entries()) {
      if (index === first && leaders.length > 0) this.splices.push(layout.insertBefore(entry, leaders));
      if (!change || !this.edit(entry.value, change.before, change.value)) {
        this.spoil(entry.key);
        this.spoil(entry.value);
        const neighbours = {
          before: index > first ? fates[index - 1]?.entry : undefined,
          after: fates[index + 1]?.entry,
        };
        this.splices.push(layout.replace(entry, change ? [change] : [], neighbours));
      }
      if (followers.length > 0) this.splices.push(layout.insertAfter(entry, followers));
    }
    return true;
  }
}

/** The text of a document, changed no more than it takes to mean `after`. It must end in a line end. */
export function editDocument(text: string, before: unknown, after: unknown, successors: Successors): string {
  const root = parseSyntax(text);
  const editor = new Editor(new Style(text), new Values(root, text.length), successors);
  editor.edit(root, before, after);
  return spliced(text, editor.splices);
}
