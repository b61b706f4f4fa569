import { UsageError } from '../model/errors.ts';
import { didYouMean } from '../model/names.ts';
import {
  type CommandSpec,
  type FlagSpec,
  flagsOf,
  type FlagUse,
  isLevel,
  isVerbosity,
  readWords,
  takeCommand,
} from './words.ts';

export type Invocation =
  { action: 'version' } | { action: 'help'; id?: string } | { action: 'run'; id: string; argv: string[] };

/** What a command line asks for. A command's `argv` is respelled so that oclif reads it as kubectl would. */
export function interpret(argv: string[], commands: CommandSpec[], onTerminal: boolean): Invocation {
  const { name, rest } = takeCommand(argv, commands);
  const { flags } = readWords(rest, flagsOf(commands));
  const asks = (...spellings: string[]) => flags.some(({ typed }) => spellings.includes(typed));

  if (name === 'help') {
    const topic = takeCommand(rest, commands).name;
    return { action: 'help', id: topic && topic !== 'help' ? findCommand(topic, commands).id : undefined };
  }
  if (name === 'version' || (name === undefined && asks('--version'))) return { action: 'version' };
  const command = name === undefined ? undefined : findCommand(name, commands);
  if (asks('--help', '-h')) return { action: 'help', id: command?.id };

  const chosen = command ?? (onTerminal ? commands.find(({ id }) => id === 'wizard') : undefined);
  if (chosen) return { action: 'run', id: chosen.id, argv: respell(rest, chosen) };
  const unknown = flags.find(({ spec }) => !spec);
  if (unknown) throw unknownFlag(unknown.typed, flagsOf(commands));
  return { action: 'help' };
}

function findCommand(name: string, commands: CommandSpec[]): CommandSpec {
  const command = commands.find(({ id }) => id === name);
  if (command) return command;
  const guess = didYouMean(name, [...commands.map(({ id }) => id), 'help', 'version']);
  throw new UsageError(`Unknown command "${name}".`, [...(guess ? [guess] : []), 'kubectl storage --help']);
}

function unknownFlag(typed: string, specs: FlagSpec[], id?: string): UsageError {
  const names = new Set([...specs.map(({ name }) => name), 'help', ...(id ? [] : ['version'])]);
  const candidates = [...names].map((name) => `--${name}`);
  const guess = typed.length > 2 ? didYouMean(typed.replace(/^-+/, '--'), candidates) : undefined;
  return new UsageError(`Unknown flag ${typed}${id ? ` for ${id}` : ''}.`, [
    ...(guess ? [guess] : []),
    `kubectl storage ${id ? `${id} ` : ''}--help`,
  ]);
}

/** Operands go first, since oclif would give those that follow a repeatable flag to that flag. */
function respell(argv: string[], command: CommandSpec): string[] {
  const specs = flagsOf([command]);
  const { flags, operands } = readWords(argv, specs);
  const spelled = new Map<string, string[]>();
  for (const use of flags) {
    const { spec } = use;
    if (!spec) throw unknownFlag(use.typed, specs, command.id);
    // The last value wins, so that an alias can set a default.
    const earlier = spec.type === 'option' && spec.multiple ? spelled.get(spec.name) : undefined;
    spelled.set(spec.name, [...(earlier ?? []), ...spellFlag(use, spec)]);
  }
  const texts = operands.map(({ text }) => text);
  const pasted = texts.find((text) => /^[\u2010-\u2015\u2212]/.test(text));
  if (pasted) {
    throw new UsageError(`"${pasted}" starts with a typographic dash.`, [
      'Type the flag with plain hyphens.',
    ]);
  }
  const flagWords = [...spelled.values()].flat();
  return texts.some((text) => /^-./s.test(text)) ? [...flagWords, '--', ...texts] : [...texts, ...flagWords];
}

function spellFlag({ typed, value }: FlagUse, spec: FlagSpec): string[] {
  if (spec.type === 'option') {
    if (value !== undefined) return [`--${spec.name}=${value}`];
    const choices = spec.options ? [`Choose one of: ${spec.options.join(', ')}.`] : [];
    throw new UsageError(`The flag ${typed} needs a value.`, choices);
  }
  const level = isVerbosity(spec) && value !== undefined && isLevel(value);
  const answer = level ? String(Number(value) > 0) : (value ?? 'true');
  if (/^(1|t|true)$/i.test(answer)) return [`--${spec.name}`];
  if (/^(0|f|false)$/i.test(answer)) return spec.allowNo ? [`--no-${spec.name}`] : [];
  throw new UsageError(`The flag ${typed} takes true or false, not "${answer}".`);
}
