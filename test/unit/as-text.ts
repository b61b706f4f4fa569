import { renderAdviceIn } from '../../src/cli/views/advice.ts';
import { adviceText } from '../../src/lib/shell.ts';

/** With all advice in it as `-o json` would print it. */
export function asText(value) {
  const rendered = renderAdviceIn(value, { connection: [] });
  return value.notes ? { ...rendered, notes: value.notes.map((line) => adviceText(line)) } : rendered;
}
