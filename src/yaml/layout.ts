import { isMap, Parser, type CST, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import { isRecord } from '../lib/json.ts';
import { childrenOf } from './values.ts';
import { toJson, toYaml } from './write.ts';

export type Collection = YAMLMap.Parsed | YAMLSeq.Parsed;

export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** A pair of a mapping or an item of a list, with its dash, anchor and tag. */
export interface Entry {
  key?: ParsedNode;
  value: ParsedNode | null;
  start: number;
  end: number;
  source: CST.CollectionItem | undefined;
}

/** The key and value of a new entry. An item of a list has no key. */
export interface Content {
  key?: string;
  value: unknown;
}

export function lineEndOf(text: string): string {
  return /\r?\n/.exec(text)?.[0] ?? '\n';
}

/** Splices at the same offset are applied in the order given. */
export function spliced(text: string, splices: Splice[]): string {
  let at = 0;
  const parts = splices
    .toSorted((a, b) => a.start - b.start)
    .map((splice) => {
      const kept = text.slice(at, splice.start);
      at = splice.end;
      return kept + splice.text;
    });
  return parts.join('') + text.slice(at);
}

/** Where a node's last value ends. A block collection's own range also covers the comments below it. */
function endOf(node: ParsedNode): number {
  const last = 'flow' in node && node.flow ? undefined : childrenOf(node).at(-1);
  return last ? endOf(last) : node.range[1];
}

export function entriesOf(collection: Collection): Entry[] {
  const entry = (source: Entry['source'], value: ParsedNode | null, key?: ParsedNode): Entry => {
    const lead = source?.start.find(({ type }) => /^(seq-item-ind|explicit-key-ind|anchor|tag)$/.test(type));
    return {
      key,
      value,
      source,
      start: lead?.offset ?? (key ?? value)!.range[0],
      end: endOf((value ?? key)!),
    };
  };
  if (isMap(collection)) return collection.items.map((pair) => entry(pair.srcToken, pair.value, pair.key));
  const sources = collection.srcToken?.items ?? [];
  return collection.items.map((item, index) => entry(sources[index], item));
}

function commentsIn(token: unknown): CST.SourceToken[] {
  if (isRecord(token) && token.type === 'comment') return [token as unknown as CST.SourceToken];
  return typeof token === 'object' && token !== null ? Object.values(token).flatMap(commentsIn) : [];
}

/** The comments of a document, in order. */
export function commentsOf(text: string): string[] {
  return commentsIn([...new Parser().parse(text)])
    .toSorted((a, b) => a.offset - b.offset)
    .map(({ source }) => source.trimEnd());
}

/** A document's indentation and line ends, which added text must match. */
export class Style {
  readonly lineEnd: string;
  private readonly indentSeq: boolean;
  private readonly indentUnit: string;

  constructor(readonly text: string) {
    this.lineEnd = lineEndOf(text);
    this.indentSeq = /^( *)\w+:\r?\n\1 +- /m.test(text);
    this.indentUnit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '';
  }

  yamlLines(value: unknown): string[] {
    return toYaml(value, { indentSeq: this.indentSeq }).split('\n').slice(0, -1);
  }

  json(value: unknown, margin = ''): string {
    return toJson(value, this.indentUnit).replaceAll('\n', this.lineEnd + margin);
  }

  /** The white space before an offset, if nothing else is before it on its line. */
  marginAt(offset: number): string | undefined {
    let start = offset;
    while (this.text[start - 1] === ' ' || this.text[start - 1] === '\t') start--;
    return start === 0 || this.text[start - 1] === '\n' ? this.text.slice(start, offset) : undefined;
  }
}

export interface Layout {
  /** Removes or replaces an entry. `before` is the previous entry, given only if some earlier entry is kept. */
  replace(entry: Entry, content: Content[], neighbours: { before?: Entry; after?: Entry }): Splice;
  insertBefore(entry: Entry, content: Content[]): Splice;
  insertAfter(entry: Entry, content: Content[]): Splice;
}

/** Block style: one entry per line. The comments of a removed entry are kept. */
export class BlockLayout implements Layout {
  constructor(private readonly style: Style) {}

  replace(entry: Entry, content: Content[]): Splice {
    const { end, below } = this.extentOf(entry);
    const within = commentsIn(entry.source).filter(({ offset }) => offset > entry.start && offset < below);
    const comments = [
      ...within.toSorted((a, b) => a.offset - b.offset).map(({ source }) => source),
      ...this.style.text.slice(below, end).split('\n'),
    ].flatMap((comment) => comment.trim() || []);
    const margin = this.style.marginAt(entry.start);
    const text = this.lines(entry, content, comments);
    return margin === undefined
      ? { start: entry.start, end, text: text.trimStart() || this.style.lineEnd }
      : { start: entry.start - margin.length, end, text };
  }

  insertBefore(entry: Entry, content: Content[]): Splice {
    const { text } = this.style;
    const margin = this.style.marginAt(entry.start);
    if (margin === undefined) {
      const lines = this.lines(entry, content).trimStart() + this.indentOf(entry);
      return { start: entry.start, end: entry.start, text: lines };
    }
    let start = entry.start - margin.length;
    // The comment above an entry belongs to it.
    while (start > 1 && text.startsWith(`${margin}#`, this.lineStart(start - 1)))
      start = this.lineStart(start - 1);
    return { start, end: start, text: this.lines(entry, content) };
  }

  insertAfter(entry: Entry, content: Content[]): Splice {
    const { end } = this.extentOf(entry);
    return { start: end, end, text: this.lines(entry, content) };
  }

  private lineStart(offset: number): number {
    return this.style.text.lastIndexOf('\n', offset - 1) + 1;
  }

  private indentOf({ start }: Entry): string {
    return ' '.repeat(start - this.lineStart(start));
  }

  /** `below`: the end of the entry's last line. `end`: the end of the comments indented under it. */
  private extentOf(entry: Entry): { below: number; end: number } {
    const { text } = this.style;
    const below = text.indexOf('\n', entry.end - 1) + 1;
    const column = this.indentOf(entry).length;
    const line = /( *)(#.*|[ \t]*)\r?\n/y;
    line.lastIndex = below;
    let end = below;
    for (let match = line.exec(text); match; match = line.exec(text)) {
      if (!match[2]?.startsWith('#')) continue;
      if (match[1]!.length <= column) break;
      end = line.lastIndex;
    }
    return { below, end };
  }

  private lines(beside: Entry, content: Content[], comments: string[] = []): string {
    const indent = this.indentOf(beside);
    const lines = content.flatMap(({ key, value }) =>
      this.style.yamlLines(key === undefined ? [value] : { [key]: value }),
    );
    return [...comments, ...lines].map((line) => (line && indent + line) + this.style.lineEnd).join('');
  }
}

/** Flow style: entries between brackets, as in JSON. */
export class FlowLayout implements Layout {
  constructor(private readonly style: Style) {}

  replace(entry: Entry, content: Content[], { before, after }: { before?: Entry; after?: Entry }): Splice {
    if (content.length > 0) return { start: entry.start, end: entry.end, text: this.items(entry, content) };
    return before
      ? { start: before.end, end: entry.end, text: '' }
      : { start: entry.start, end: after?.start ?? entry.end, text: '' };
  }

  insertBefore(entry: Entry, content: Content[]): Splice {
    return { start: entry.start, end: entry.start, text: this.items(entry, content) + this.comma(entry) };
  }

  insertAfter(entry: Entry, content: Content[]): Splice {
    return { start: entry.end, end: entry.end, text: this.comma(entry) + this.items(entry, content) };
  }

  private comma({ start }: Entry): string {
    const margin = this.style.marginAt(start);
    return margin === undefined ? ', ' : `,${this.style.lineEnd}${margin}`;
  }

  private items(beside: Entry, content: Content[]): string {
    const margin = this.style.marginAt(beside.start);
    return content
      .map(({ key, value }) => {
        const json = margin === undefined ? toJson(value) : this.style.json(value, margin);
        return key === undefined ? json : `${toJson(key)}: ${json}`;
      })
      .join(this.comma(beside));
  }
}
