import { didYouMean } from '../kube/objects/names.ts';
import { UsageError } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { imageInEnvironment } from './image.ts';
import {
  flagsOf,
  isLevel,
  isVerbosity,
  readWords,
  takeCommand,
  type CommandSpec,
  type FlagSpec,
  type FlagUse,
} from './words.ts';

/** Rewrites a command line that follows kubectl's conventions as one that oclif reads in the same way. */
export function toOclifArgv(argv: string[], commands: CommandSpec[], onTerminal: boolean): string[] {
  const { name, rest } = takeCommand(argv, commands);
  const { flags } = readWords(rest, flagsOf(commands));
  const has = (flag: string) => flags.some(({ typed }) => typed === flag);

  if (name === 'version' || (name === undefined && has('--version'))) return ['--version'];
  if (name === 'help' || has('--help') || has('-h')) {
    const topic = name === 'help' ? takeCommand(rest, commands).name : name;
    return topic === undefined || topic === 'help' ? ['--help'] : [findCommand(topic, commands).id, '--help'];
  }
  if (name !== undefined || onTerminal) return commandArgv(findCommand(name ?? 'wizard', commands), rest);
  const unknown = flags.find(({ spec }) => !spec);
  if (unknown) throw unknownFlag(unknown.typed, flagsOf(commands));
  return ['--help'];
}

/**
 * Adds the image of the environment to a rewritten command line, as if it had been typed. So a saved plan has it, and
 * the environment of `apply` changes nothing.
 */
export function withImageVariable(argv: string[], commands: CommandSpec[]): string[] {
  const [id = '', ...words] = argv;
  const takesImage = commands.some((command) => command.id === id && 'image' in command.flags);
  if (!takesImage || words.some((word) => /^--(image=|help$)/.test(word))) return argv;
  const image = imageInEnvironment();
  return image ? [id, `--image=${image}`, ...words] : argv;
}

function findCommand(name: string, commands: CommandSpec[]): CommandSpec {
  const command = commands.find(({ id }) => id === name);
  if (command) return command;
  const guess = didYouMean(name, [...commands.map(({ id }) => id), 'help', 'version']);
  throw new UsageError(`Unknown command "${name}".`, [
    ...(guess ? [guess] : []),
    shell`kubectl storage --help`,
  ]);
}

function unknownFlag(typed: string, specs: FlagSpec[], id?: string): UsageError {
  const names = new Set([...specs.map(({ name }) => name), 'help', ...(id ? [] : ['version'])]);
  const candidates = [...names].map((name) => `--${name}`);
  const guess = typed.length > 2 ? didYouMean(typed.replace(/^-+/, '--'), candidates) : undefined;
  return new UsageError(`Unknown flag ${typed}${id ? ` for ${id}` : ''}.`, [
    ...(guess ? [guess] : []),
    shell`kubectl storage ${id ? [id] : []} --help`,
  ]);
}

/** The command, then each flag in its long form, then `--` and the operands. */
function commandArgv(command: CommandSpec, argv: string[]): string[] {
  const specs = flagsOf([command]);
  const { flags, operands } = readWords(argv, specs);
  const flagWords = new Map<string, string[]>();
  for (const use of flags) {
    const { spec } = use;
    if (!spec) throw unknownFlag(use.typed, specs, command.id);
    // The last value wins, so that an alias can set a default.
    const earlier = spec.type === 'option' && spec.multiple ? flagWords.get(spec.name) : undefined;
    flagWords.set(spec.name, [...(earlier ?? []), ...longForm(use, spec)]);
  }
  const texts = operands.map(({ text }) => text);
  const pasted = texts.find((text) => /^[\u2010-\u2015\u2212]/.test(text));
  if (pasted) {
    throw new UsageError(`"${pasted}" starts with a typographic dash.`, [
      'Type the flag with plain hyphens.',
    ]);
  }
  return [command.id, ...[...flagWords.values()].flat(), ...(texts.length > 0 ? ['--', ...texts] : [])];
}

function longForm({ typed, value }: FlagUse, spec: FlagSpec): string[] {
  if (spec.type === 'option') {
    if (value !== undefined) return [`--${spec.name}=${value}`];
    const choices = spec.options ? [`Choose one of: ${spec.options.join(', ')}.`] : [];
    throw new UsageError(`The flag ${typed} needs a value.`, choices);
  }
  const level = isVerbosity(spec) && value !== undefined && isLevel(value);
  const answer = level ? String(Number(value) > 0) : (value ?? 'true');
  if (/^(1|t|true)$/i.test(answer)) return [`--${spec.name}`];
  if (/^(0|f|false)$/i.test(answer)) return [];
  throw new UsageError(`The flag ${typed} takes true or false, not "${answer}".`);
}
