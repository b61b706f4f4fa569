import { groupBy } from '../../lib/lists.ts';
import { fittedTable, oneLine, table } from './text.ts';

const INDENT = '  ';
const GAP = 2;

/**
 * A table whose first two columns are a namespace and a name. No name is ever cut. If the table is wider than `width`,
 * each namespace becomes a heading, and a name that is still too long gets a line of its own.
 */
export function workloadTable(rows: string[][], width: number): string[] {
  const { lines } = fittedTable(rows, width, []);
  if (lines.every((line) => line.length <= width)) return lines;
  const rests = table(
    rows.map((row) => row.slice(2)),
    GAP,
  );
  const entries = rows.map(([namespace = '', name = ''], index) => ({
    namespace: oneLine(namespace),
    name: INDENT + oneLine(name),
    rest: rests[index] ?? '',
  }));
  const room = width - GAP - Math.max(...rests.map(({ length }) => length));
  const column = Math.max(0, ...entries.map(({ name }) => name.length).filter((length) => length <= room));
  const linesOf = ({ name, rest }: (typeof entries)[number]): string[] =>
    name.length <= column ? [name.padEnd(column + GAP) + rest] : [name, ' '.repeat(column + GAP) + rest];
  return [
    ...entries.slice(0, 1).flatMap(linesOf),
    ...[...groupBy(entries.slice(1), ({ namespace }) => [namespace])].flatMap(([namespace, own]) => [
      `In namespace ${namespace}:`,
      ...own.flatMap(linesOf),
    ]),
  ];
}
