import { createPrompt, isEnterKey, makeTheme, useKeypress, usePrefix, useState } from '@inquirer/core';
import { promptScreen as screen } from '../../../cli/views/prompts.ts';
import { oneLine } from '../../../cli/views/text.ts';
import { echoOf, escapable, escapableLine } from './escape.ts';
import { answered } from './history.ts';

interface TextQuestion {
  message: string;
  /** The answer if the user only presses Enter. */
  suggestion?: string;
  /** Why the answer is invalid, if it is. */
  problem: (answer: string) => string | undefined;
  /** Describes the effect of a valid answer. */
  preview?: (answer: string) => string;
}

function answerOf(typed: string, { suggestion = '' }: TextQuestion): string {
  return typed.trim() || suggestion;
}

function remark(answer: string, { problem, preview }: TextQuestion): string {
  if (answer === '') return '';
  const fault = problem(answer);
  return screen.style(
    fault ? 'red' : 'dim',
    screen.paragraph(fault ?? preview?.(answer) ?? '', '  ').join('\n'),
  );
}

/** Validates while the user types. inquirer's own input validates only on Enter. */
const validatedInput = createPrompt<string, TextQuestion>((question, done) => {
  const [typed, setTyped] = useState('');
  const { style } = makeTheme();
  const answer = answerOf(typed, question);
  useKeypress((key, line) => {
    if (!isEnterKey(key)) return setTyped(line.line);
    if (answer === '' || question.problem(answer)) return line.write(typed);
    done(answer);
  });
  const start = `${usePrefix({})} ${style.message(oneLine(question.message), 'idle')}`;
  const suggestion =
    question.suggestion && typed === '' ? `${style.defaultAnswer(oneLine(question.suggestion))} ` : '';
  return [`${start} ${suggestion}${oneLine(typed)}`, remark(answer, question)];
});

async function askByLine(question: TextQuestion): Promise<string> {
  for (;;) {
    const typed = await escapableLine(
      question.message + (question.suggestion ? ` [${question.suggestion}]` : ''),
    );
    const answer = answerOf(typed, question);
    if (answer !== '' && !question.problem(answer)) return answer;
    screen.print([remark(answer, question)]);
  }
}

export function askText(question: TextQuestion): Promise<string> {
  return answered(
    () => (screen.live ? escapable((context) => validatedInput(question, context)) : askByLine(question)),
    (answer) => echoOf(question.message, answer),
  );
}
