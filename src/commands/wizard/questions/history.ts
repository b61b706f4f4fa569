// To go back on Escape, the wizard starts again and replays every recorded answer except the last.
import { promptScreen as screen } from '../../../cli/views/prompts.ts';
import { sum } from '../../../lib/lists.ts';

interface Entry {
  value: unknown;
  isAnswer: boolean;
  /** The rows that it has left on the screen. */
  rows: number;
}

export class GoBack extends Error {}

/** There is one terminal, and so one history. */
const entries: Entry[] = [];
let position = 0;

async function recorded<T>(
  isAnswer: boolean,
  work: () => Promise<T>,
  shown?: (value: T) => string[],
): Promise<T> {
  if (position < entries.length) return entries[position++]!.value as T;
  const value = await work();
  const lines = shown?.(value) ?? [];
  screen.print(lines);
  position = entries.push({ value, isAnswer, rows: screen.rowsOf(lines) });
  return value;
}

/** Asks, unless the answer is known. `echo` is what stays on the screen. */
export function answered<T>(ask: () => Promise<T>, echo: (answer: T) => string[]): Promise<T> {
  return recorded(true, ask, echo);
}

/** Reads only once, so that the same answers lead to the same questions while the cluster changes. */
export function once<T>(read: () => Promise<T>): Promise<T> {
  return recorded(false, read);
}

export function tell(lines: string[]): Promise<void> {
  return recorded(
    false,
    () => Promise.resolve(),
    () => lines,
  );
}

export function canGoBack(): boolean {
  return entries.some(({ isAnswer }) => isAnswer);
}

/** Call this before printing below the answers. Going back then no longer tries to erase them. */
export function leaveOnScreen(): void {
  for (const entry of entries) entry.rows = 0;
}

export async function withWayBack<T>(dialogue: () => Promise<T>): Promise<T> {
  for (;;) {
    position = 0;
    try {
      return await dialogue();
    } catch (error) {
      if (!(error instanceof GoBack)) throw error;
      const lastAnswer = entries.findLastIndex(({ isAnswer }) => isAnswer);
      const undone = entries.splice(Math.max(0, lastAnswer));
      screen.erase(sum(undone.map(({ rows }) => rows)));
    }
  }
}
