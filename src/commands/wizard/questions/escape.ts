import type { Key } from 'node:readline';
import { confirm } from '@inquirer/prompts';
import {
  answerTo,
  askLine,
  askYesOrNo,
  PROMPT_CONTEXT,
  promptScreen as screen,
} from '../../../cli/views/prompts.ts';
import { oneLine } from '../../../cli/views/text.ts';
import { canGoBack, GoBack } from './history.ts';

type PromptContext = typeof PROMPT_CONTEXT & { signal: AbortSignal; clearPromptOnDone: boolean };

/** Runs a prompt from which Escape goes back. It leaves nothing on the screen, so its caller says what was answered. */
export async function escapable<T>(prompt: (context: PromptContext) => Promise<T>): Promise<T> {
  const escape = new AbortController();
  const onKey = (_: unknown, key?: Key): void => {
    if (key?.name === 'escape' && canGoBack()) escape.abort();
  };
  process.stdin.on('keypress', onKey);
  try {
    return await answerTo(prompt({ ...PROMPT_CONTEXT, signal: escape.signal, clearPromptOnDone: true }));
  } catch (error) {
    throw escape.signal.aborted ? new GoBack() : error;
  } finally {
    process.stdin.off('keypress', onKey);
  }
}

/** Asks on a terminal that cannot redraw. Such a terminal sends whole lines, so Escape must be followed by Enter. */
export async function escapableLine(question: string): Promise<string> {
  const line = await askLine(question);
  if (line === '\x1b' && canGoBack()) throw new GoBack();
  return line;
}

/** The line that shows a question with its answer. Empty if the terminal has already echoed the answer. */
export function echoOf(question: string, answer: string): string[] {
  const parts = [screen.style('green', '✔'), screen.style('bold', oneLine(question))];
  return screen.live ? [`${parts.join(' ')} ${screen.style('cyan', oneLine(answer))}`] : [];
}

export async function askToConfirm(question: string): Promise<boolean> {
  if (!screen.live) return askYesOrNo(question);
  const isYes = await escapable((context) =>
    confirm({ message: oneLine(question), default: false }, context),
  );
  screen.print(echoOf(question, isYes ? 'Yes' : 'No'));
  return isYes;
}
