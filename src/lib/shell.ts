const PLAIN_WORD = /^[\w@%+=:,./-]+$/;

/** Control characters, line separators, and the Unicode characters that change the direction of text. */
const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** Escapes as bytes, because the bash of macOS has no `\u`. */
function escaped(character: string): string {
  return character === '\n' ? '\\n' : encodeURIComponent(character).replaceAll('%', '\\x');
}

/** Quotes text so that a shell reads it as one word. The result never has a line break. */
export function quote(word: string): string {
  if (word.search(UNPRINTABLE) >= 0) {
    // Not \', which would end the word in a shell that lacks $'…', such as an old dash.
    const safe = word.replaceAll('\\', '\\\\').replaceAll("'", '\\x27');
    return `$'${safe.replace(UNPRINTABLE, escaped)}'`;
  }
  return PLAIN_WORD.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** One program and its arguments. Nothing is quoted until it is printed. */
export interface Invocation {
  program: string;
  args: (string | Script)[];
  comment?: string;
  /**
   * Set if this repeats the user's own command with one change. Their `--label`, `--timeout` and so on are printed too.
   */
  isRepeat?: boolean;
}

/**
 * Commands joined by shell syntax, such as a pipe. The strings are printed unquoted, so never put user or cluster text
 * in them.
 */
export interface Script {
  script: (string | Command)[];
}

export type Command = Invocation | Script;

/** One line of what to do next: a sentence, or a command to paste. */
export type Advice = string | Command;

type Value = string | number | string[];

export function isCommand(line: Advice | undefined): line is Command {
  return typeof line === 'object';
}

/**
 * One invocation. Spaces in the template separate its words. A value is never split, an array gives a word for each
 * item, and a script is one word of shell syntax.
 */
export function shell(text: TemplateStringsArray, ...values: (Value | Script)[]): Invocation {
  const words: Invocation['args'] = [];
  let word: string | undefined;
  const endWord = (): void => {
    if (word !== undefined) words.push(word);
    word = undefined;
  };
  text.forEach((part, index) => {
    for (const piece of part.split(/( )/)) {
      if (piece === ' ') endWord();
      else if (piece !== '') word = (word ?? '') + piece;
    }
    const value = values[index];
    if (typeof value === 'object') words.push(...[value].flat());
    else if (value !== undefined) word = (word ?? '') + String(value);
  });
  endWord();
  const [program, ...args] = words;
  return { program: program as string, args };
}

/** Shell syntax around commands. A value that is text becomes one quoted word. */
export function script(text: TemplateStringsArray, ...values: (string | Command)[]): Script {
  const parts = text.flatMap((part, index) => {
    const value = values[index];
    return value === undefined ? [part] : [part, isCommand(value) ? value : quote(value)];
  });
  return { script: parts.filter((part) => part !== '') };
}

export function withArgs(command: Invocation, ...args: Invocation['args']): Invocation {
  return { ...command, args: [...command.args, ...args] };
}

export function asRepeat(command: Invocation): Invocation {
  return { ...command, isRepeat: true };
}

/** A sentence that names words to type, such as a flag and its value. Each value is quoted for a shell. */
export function mentioning(text: TemplateStringsArray, ...values: Value[]): string {
  const words = values.map((value) => [value].flat().map(String).map(quote).join(' '));
  return String.raw({ raw: text }, ...words);
}

/** The line as it is printed. `flagsFor` gives the further flags of each program in it. */
export function adviceText(line: Advice, flagsFor: (invocation: Invocation) => string[] = () => []): string {
  if (!isCommand(line)) return line;
  if ('script' in line) return line.script.map((part) => adviceText(part, flagsFor)).join('');
  // The flags go last, since kubectl finds a plugin only by the words before the first flag.
  // What follows `--` is for another program.
  const end = line.args.includes('--') ? line.args.indexOf('--') : line.args.length;
  const words = [line.program, ...line.args.toSpliced(end, 0, ...flagsFor(line))].map((word) =>
    isCommand(word) ? adviceText(word, flagsFor) : quote(word),
  );
  return [...words, ...(line.comment ? ['#', line.comment] : [])].join(' ');
}

/** Changes each sentence, and each word of a command. */
export function mapAdvice(line: Advice, map: (text: string) => string): Advice {
  if (!isCommand(line)) return map(line);
  if ('script' in line) return { script: line.script.map((part) => mapAdvice(part, map)) };
  return { ...line, args: line.args.map((word) => mapAdvice(word, map) as string | Script) };
}

/**
 * Turns options back into command-line flags. `names` must list every option, so that a suggested command cannot omit
 * one.
 */
export function asFlags<Options extends object>(
  options: Options,
  names: { [Key in keyof Options]-?: string | ((value: NonNullable<Options[Key]>) => string[]) | null },
): string[] {
  return (Object.keys(names) as (keyof Options)[]).flatMap((key) => {
    const name = names[key];
    const value = options[key];
    if (name === null || value === undefined || value === null || value === false) return [];
    if (typeof name === 'function') return name(value);
    const flag = `--${String(name)}`;
    return value === true ? [flag] : [value].flat().flatMap((one) => [flag, String(one)]);
  });
}

export function isContextFlag(word: string | Script): boolean {
  return typeof word === 'string' && word.startsWith('--context=');
}

/** Aims each kubectl command of the line at this context, unless it has one. */
export function inContext(context: string | undefined, line: Advice): Advice {
  if (!context || !isCommand(line)) return line;
  if ('script' in line) return { script: line.script.map((part) => inContext(context, part)) };
  const args = line.args.map((word) => inContext(context, word) as string | Script);
  // The user's own command names both clusters already.
  const needsFlag = line.program === 'kubectl' && !line.isRepeat && !args.some(isContextFlag);
  return { ...line, args: needsFlag ? [...args, `--context=${context}`] : args };
}
