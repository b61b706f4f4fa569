import wrapAnsi from 'wrap-ansi';
import { singleLine } from '../../lib/gutter.ts';
import { unicodeEscape } from '../../lib/json.ts';

/** Control characters, and those that reorder text. */
const UNPRINTABLE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a user or the cluster, made harmless to a terminal. Line breaks stay. */
export function plain(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    if (character === '\n') return character;
    return character === '\t' ? ' ' : unicodeEscape(character);
  });
}

export function oneLine(text: string): string {
  return plain(singleLine(text));
}

/** JSON escapes only some control characters by itself. */
export function plainJson(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(UNPRINTABLE, (character) =>
    character === '\n' ? character : unicodeEscape(character),
  );
}

/** Wraps at spaces only, so that a name is never broken. */
export function wrap(text: string, width: number, indent = '', hanging = indent): string[] {
  if (!text.includes('\n') && text.length + indent.length <= width) return [indent + text.trim()];
  const lines = wrapAnsi(text, Math.max(20, width - Math.max(indent.length, hanging.length)), {
    trim: true,
  }).split('\n');
  return lines.map((line, index) => (index === 0 ? indent : hanging) + line);
}

/** Shortens the names of provisioned volumes to `pvc-` and the first 8 digits of the UUID. */
export function brief(text: string): string {
  return text.replace(/\b(pvc-[0-9a-f]{8})(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b/g, '$1');
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** Columns as kubectl prints them. */
export function table(rows: string[][], gap = 3): string[] {
  const cells = rows.map((row) => row.map(oneLine));
  const widths: number[] = [];
  for (const row of cells)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd((widths[column] ?? 0) + gap))
      .join('')
      .trimEnd(),
  );
}

export const NONE = '<none>';

/** A table that fits `width` if it can: first with less padding, then without the `dispensable` columns, one by one. */
export function fittedTable(
  rows: string[][],
  width: number,
  dispensable: string[],
): { lines: string[]; dropped: string[] } {
  const fits = (lines: string[]): boolean => lines.every((line) => line.length <= width);
  const roomy = table(rows);
  if (fits(roomy)) return { lines: roomy, dropped: [] };
  for (let amount = 0; ; amount++) {
    const dropped = dispensable.slice(0, amount);
    const isKept = (rows[0] ?? []).map((title) => !dropped.includes(title));
    const lines = table(
      rows.map((row) => row.filter((_, column) => isKept[column])),
      2,
    );
    if (fits(lines) || amount === dispensable.length) return { lines, dropped };
  }
}
