import type { Command } from '@oclif/core';
import type { Completion } from './completion/operands.ts';

export type CommandSpec = Pick<Command.Cached, 'id' | 'flags' | 'summary' | 'description' | 'hidden'> & {
  completion?: Completion;
};
export type FlagSpec = Command.Flag.Cached;

/** The value of each of these flags when given without `=VALUE`. As in kubectl, they never take the next word. */
const BARE_VALUES = new Map([
  ['dry-run', 'client'],
  ['snapshot', ''],
]);

export interface FlagUse {
  typed: string;
  /** Undefined for a flag that the command does not have. */
  spec?: FlagSpec;
  value?: string;
}

export interface Words {
  flags: FlagUse[];
  operands: { text: string; index: number }[];
}

/** Sorts words into flags and operands by kubectl's rules. Never fails: completion passes half-typed lines. */
export function readWords(argv: string[], specs: FlagSpec[]): Words {
  const words: Words = { flags: [], operands: [] };
  let flagsEnded = false;
  for (let index = 0; index < argv.length; index++) {
    const text = argv[index] ?? '';
    if (flagsEnded || !/^-./s.test(text)) words.operands.push({ text, index });
    else if (text === '--') flagsEnded = true;
    else {
      const uses = text.startsWith('--') ? [longFlag(text, specs)] : shortFlags(text, specs);
      const last = uses.at(-1);
      if (last && takesNext(last, argv[index + 1])) last.value = argv[++index];
      else if (last?.spec?.type === 'option') last.value ??= BARE_VALUES.get(last.spec.name);
      words.flags.push(...uses);
    }
  }
  return words;
}

function longFlag(word: string, specs: FlagSpec[]): FlagUse {
  const [typed = '', value] = word.split(/=(.*)/s);
  const spec = specs.find((spec) => typed === `--${spec.name}` || (typed === '--v' && isVerbosity(spec)));
  return { typed, spec, value };
}

/** `-Ay`, `-nprod`, `-n=prod`, `-v6`. */
function shortFlags(word: string, specs: FlagSpec[]): FlagUse[] {
  const uses: FlagUse[] = [];
  for (let at = 1; at < word.length; at++) {
    const spec = specs.find(({ char }) => char === word[at]);
    if (!spec) return [{ typed: word.replace(/=.*/s, '') }];
    const typed = `-${word[at]}`;
    const rest = word.slice(at + 1);
    const hasValue = spec.type === 'option' || rest.startsWith('=') || (isVerbosity(spec) && isLevel(rest));
    if (rest && hasValue) return [...uses, { typed, spec, value: rest.replace(/^=/, '') }];
    uses.push({ typed, spec });
  }
  return uses;
}

function takesNext({ spec, value }: FlagUse, next: string | undefined): boolean {
  if (!spec || value !== undefined || next === undefined) return false;
  if (isVerbosity(spec)) return isLevel(next);
  // Unlike kubectl, never take a flag as a value. Otherwise `--name --dry-run` would be a real run.
  return spec.type === 'option' && !hasOptionalValue(spec) && !/^-./s.test(next);
}

export function hasOptionalValue(spec: FlagSpec): boolean {
  return BARE_VALUES.has(spec.name);
}

/** Our `-v` is a switch, but it accepts a level, as kubectl's does. */
export function isVerbosity(spec: FlagSpec): boolean {
  return spec.char === 'v' && spec.type === 'boolean';
}

export function isLevel(word: string): boolean {
  return /^\d+$/.test(word);
}

export function flagsOf(commands: CommandSpec[]): FlagSpec[] {
  return commands.flatMap(({ flags }) => Object.values(flags));
}

/** The first operand, wherever it stands among the flags, and the line without it. */
export function takeCommand(argv: string[], commands: CommandSpec[]): { name?: string; rest: string[] } {
  const [first] = readWords(argv, flagsOf(commands)).operands;
  return first ? { name: first.text, rest: argv.toSpliced(first.index, 1) } : { rest: argv };
}
