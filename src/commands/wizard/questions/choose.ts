import { search, select, Separator } from '@inquirer/prompts';
import { promptScreen as screen } from '../../../cli/views/prompts.ts';
import { fittedTable, oneLine, table } from '../../../cli/views/text.ts';
import { echoOf, escapable, escapableLine } from './escape.ts';
import { answered, canGoBack } from './history.ts';

/** The room that the cursor, or a number, takes before a line. */
const MARGIN = 5;
const PAGE_SIZE = 13;

export interface Choice<T> {
  value: T;
  /** The first cell is shown as the answer once the choice is made. */
  cells: string[];
  /** Shown under the list while the cursor is on it. */
  detail?: string;
  /** The choice leads to another question instead of answering this one, so it is not echoed. */
  isExit?: boolean;
}

interface Listing<T> {
  header: string[];
  /** The columns to give up, in this order, on a narrow terminal. */
  dispensable?: string[];
  rows: Choice<T>[];
  /** Choices that follow the rows, such as "Another namespace". */
  others?: Choice<T>[];
}

interface Entry<T> {
  value: T;
  name: string;
  short: string;
  description?: string;
}

function entriesOf<T>(choices: Choice<T>[], lines: string[]): Entry<T>[] {
  return choices.map(({ value, cells, detail }, index) => ({
    value,
    name: lines[index] ?? '',
    short: oneLine(cells[0] ?? ''),
    description: detail && screen.paragraph(detail).join('\n'),
  }));
}

function aligned<T>(choices: Choice<T>[]): Entry<T>[] {
  const rows = choices.map(({ cells }) => cells);
  return entriesOf(choices, table(rows, 2));
}

function matching<T>(entries: Entry<T>[], term = ''): Entry<T>[] {
  const words = term.toLowerCase().split(/\s+/);
  const found = entries.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)));
  // Rows whose name matches the search come before rows that match only in another column.
  const rank = ({ short }: Entry<T>): number => {
    if (short === term) return 0;
    return short.includes(term) ? 1 : 2;
  };
  return found.sort((a, b) => rank(a) - rank(b));
}

async function chooseByNumber<T>(message: string, entries: Entry<T>[], header?: string): Promise<T> {
  screen.print([
    ...(header ? [' '.repeat(MARGIN) + header] : []),
    ...entries.map(({ name }, index) => `${`${index + 1})`.padStart(MARGIN - 1)} ${name}`),
  ]);
  for (;;) {
    const answer = (await escapableLine(`${message} [1]`)) || '1';
    const chosen = entries.find(({ short }, index) => answer === String(index + 1) || answer === short);
    if (chosen) return chosen.value;
    screen.print([`Type a number from 1 to ${entries.length}.`]);
  }
}

function promptOptions(message: string, keys: string) {
  const keysHelpTip = (): string => screen.style('dim', canGoBack() ? `${keys}, Esc goes back` : keys);
  return { message: oneLine(message), theme: { style: { keysHelpTip } }, pageSize: PAGE_SIZE };
}

function echoOfChoice<T>(message: string, choices: Choice<T>[]): (answer: T) => string[] {
  return (answer) => {
    const chosen = choices.find(({ value }) => value === answer);
    return chosen?.isExit ? [] : echoOf(message, chosen?.cells[0] ?? '');
  };
}

/** Asks for one of a few choices. Enter takes the first. */
export function choose<T>(message: string, choices: Choice<T>[]): Promise<T> {
  const entries = aligned(choices);
  const options = promptOptions(message, '↑↓ move, Enter selects');
  const ask = (): Promise<T> =>
    screen.live
      ? escapable((context) => select({ ...options, choices: entries }, context))
      : chooseByNumber(message, entries);
  return answered(ask, echoOfChoice(message, choices));
}

function searchAmong<T>(
  message: string,
  entries: Entry<T>[],
  exits: Entry<T>[] = [],
  header?: string,
): Promise<T> {
  if (!screen.live) return chooseByNumber(message, [...entries, ...exits], header);
  const source = (term: string | undefined): (Entry<T> | Separator)[] => {
    const found = matching(entries, term);
    const heading = header && found.length > 0 ? [new Separator(screen.style('dim', ` ${header}`))] : [];
    return [...heading, ...found, ...matching(exits, term)];
  };
  const options = promptOptions(message, '↑↓ move, Enter selects, typing searches');
  return escapable((context) => search({ ...options, source }, context));
}

/** Asks for one row of a table, which the user can filter by typing. */
export function pick<T>(
  message: string,
  { header, dispensable = [], rows, others = [] }: Listing<T>,
): Promise<T> {
  const { lines } = fittedTable(
    [header, ...rows.map(({ cells }) => cells)],
    screen.width - (screen.live ? 2 : MARGIN),
    dispensable,
  );
  const ask = (): Promise<T> =>
    searchAmong(message, entriesOf(rows, lines.slice(1)), aligned(others), lines[0]);
  return answered(ask, echoOfChoice(message, [...rows, ...others]));
}

/** Asks for one of many choices, which the user can filter by typing. */
export function chooseOrSearch<T>(message: string, choices: Choice<T>[]): Promise<T> {
  return answered(() => searchAmong(message, aligned(choices)), echoOfChoice(message, choices));
}
