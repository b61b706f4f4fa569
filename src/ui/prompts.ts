import { confirm } from '@inquirer/prompts';
import { Interrupted } from '../model/errors.ts';

/** Questions go to stderr, so that stdout holds only results. */
export const PROMPT_CONTEXT = { output: process.stderr };

/** The answer to a prompt. Ctrl-C, or the end of input, is an `Interrupted`. */
export async function answerTo<T>(prompt: Promise<T>, ifInterrupted = 'Nothing was changed.'): Promise<T> {
  try {
    return await prompt;
  } catch (error) {
    if (error instanceof Error && error.name === 'ExitPromptError')
      throw new Interrupted(`Interrupted. ${ifInterrupted}`);
    throw error;
  }
}

export function askYesOrNo(message: string, ifInterrupted?: string): Promise<boolean> {
  return answerTo(confirm({ message, default: false }, PROMPT_CONTEXT), ifInterrupted);
}
