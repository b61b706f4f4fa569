import { createInterface } from 'node:readline';
import { confirm } from '@inquirer/prompts';
import { Interrupted } from '../../lib/errors.ts';
import { Screen } from './screen.ts';
import { oneLine } from './text.ts';

/** Questions go to stderr, so that stdout holds only results. */
export const PROMPT_CONTEXT = { output: process.stderr };
export const promptScreen = new Screen(process.stderr);

const UNCHANGED = 'Nothing was changed.';

/** The answer to a prompt. Ctrl-C, or the end of input, is an `Interrupted`. */
export async function answerTo<T>(prompt: Promise<T>, ifInterrupted = UNCHANGED): Promise<T> {
  try {
    return await prompt;
  } catch (error) {
    if (error instanceof Error && error.name === 'ExitPromptError')
      throw new Interrupted(`Interrupted. ${ifInterrupted}`.trim());
    throw error;
  }
}

/** Asks on a terminal that cannot redraw lines, which all of inquirer's prompts need. */
export function askLine(question: string, ifInterrupted = UNCHANGED): Promise<string> {
  const lines = createInterface({ input: process.stdin, terminal: false });
  const close = (): void => lines.close();
  process.once('SIGINT', close);
  process.stderr.write(`? ${oneLine(question)} `);
  return new Promise<string>((resolve, reject) => {
    const interrupt = (): void => {
      process.stderr.write('\n');
      reject(new Interrupted(`Interrupted. ${ifInterrupted}`.trim()));
    };
    lines.once('close', interrupt).once('line', (line) => {
      lines.off('close', interrupt).close();
      resolve(line.trim());
    });
  }).finally(() => process.off('SIGINT', close));
}

export async function askYesOrNo(message: string, ifInterrupted?: string): Promise<boolean> {
  if (promptScreen.live)
    return answerTo(confirm({ message: oneLine(message), default: false }, PROMPT_CONTEXT), ifInterrupted);
  return /^y(es)?$/i.test(await askLine(`${message} (y/N)`, ifInterrupted));
}
