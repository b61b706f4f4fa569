import { parseJson } from '../lib/json.ts';
import { LIMITS } from './limits.ts';
import { Malformed } from './malformed.ts';
import { tooDeep } from './syntax.ts';

/**
 * Where a document is in its file. Its text runs from `start` to `end`, and its `---` line from `separator` to
 * `start`.
 */
export interface Span {
  separator: number;
  start: number;
  end: number;
  /** The value, if the document is JSON. */
  json?: unknown;
}

/**
 * kubectl splits a file at these lines before it parses any YAML. Files joined with `cat` may have a BOM beside one.
 */
const SEPARATOR = /(?<=^|\n)\ufeff?---([^\r\n]*)(?:\r?\n|$)\ufeff?/g;

function tooMany(offset: number): Malformed {
  return new Malformed(offset, `The input has more than ${LIMITS.documents} documents, which is the limit.`, [
    'Pass only the files of the workload. Empty documents count too.',
  ]);
}

function endOfString(text: string, quote: number): number {
  let at = quote + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}

/**
 * The JSON objects in a span, which may follow one another as `jq` prints them. Empty if the span holds anything else.
 * JSON.parse reads the values. This loop only finds where each object ends, and stops at the depth limit. Without it,
 * refusing 30 MB of nested brackets took 9 s and 1.5 GB instead of 0.2 s and 100 MB. The yaml library cannot read such
 * a stream, and took 11 times as long for a 3 MB List.
 */
function jsonStream(text: string, span: Span, maxDocuments: number): Span[] {
  const spans: Span[] = [];
  let depth = 0;
  let start = span.start;
  for (let at = span.start; at < span.end; at++) {
    const character = text.charAt(at);
    if (depth === 0) {
      if (' \t\r\n'.includes(character)) continue;
      if (character !== '{') return [];
      start = at;
    }
    if (character === '"') at = endOfString(text, at);
    else if ('{['.includes(character) && ++depth > LIMITS.depth) throw tooDeep(at);
    else if ('}]'.includes(character) && --depth === 0) {
      const json = parseJson(text.slice(start, at + 1));
      if (json === undefined) return [];
      if (spans.length >= maxDocuments) throw tooMany(start);
      spans.push({ separator: spans.length === 0 ? span.separator : start, start, end: at + 1, json });
    }
  }
  return depth === 0 ? spans : [];
}

export function splitDocuments(text: string, maxDocuments = Infinity): Span[] {
  const spans: Span[] = [];
  const add = (span: Span): void => {
    if (spans.length >= maxDocuments) throw tooMany(span.separator);
    const stream = jsonStream(text.slice(0, span.end), span, maxDocuments - spans.length);
    for (const each of stream.length > 0 ? stream : [span]) spans.push(each);
  };
  let separator = 0;
  let start = 0;
  for (const { 0: line, 1: rest = '', index } of text.matchAll(SEPARATOR)) {
    if (!/^\s*(#|$)/.test(rest)) {
      throw new Malformed(index, 'kubectl allows only a comment after --- on the same line.', [
        'Move the rest to the next line.',
      ]);
    }
    add({ separator, start, end: index });
    [separator, start] = [index, index + line.length];
  }
  add({ separator, start, end: text.length });
  return spans;
}
