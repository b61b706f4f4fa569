// Before format 4, a journal held its commands as text. They become data as the journal is read.
import type { Advice } from '../../lib/shell.ts';

const PROGRAM = /^(kubectl|helm|flux|argocd) (.+)/s;
/** What joined the programs of a line: a pipe, or the assignment in `values=$(helm get values …) && …`. */
const JOINT = /( \| (?=(?:kubectl|helm) )|^values=\$\(|\) && (?=printf ))/;

/**
 * Parses one command. Its arguments stay one piece of shell text, because we only need to know where to add flags such
 * as `--context`.
 */
function invocationIn(text: string): Advice {
  const [, program, rest] = PROGRAM.exec(text) ?? [];
  if (!program || !rest) return text;
  const [, plugin, verb, operands] = /^(storage) ([a-z]+) (.+)/s.exec(rest) ?? [];
  return {
    program,
    args: plugin && verb && operands ? [plugin, verb, { script: [operands] }] : [{ script: [rest] }],
  };
}

export function upgradedAdvice(line: string): Advice {
  if (!PROGRAM.test(line) && !line.startsWith('values=$(')) return line;
  const parts = line.split(JOINT).map(invocationIn);
  return parts.length === 1 ? parts[0]! : { script: parts };
}

/** Before format 4, a finding's fix was one string, with a line for each entry. */
export function upgradedFix(fix: unknown): unknown {
  return typeof fix === 'string' ? fix.split('\n').filter((line) => line !== '') : fix;
}
