import { flagsOf, readWords, takeCommand, type CommandSpec, type FlagSpec, type Words } from '../words.ts';
import type { ConnectionOptions } from '../../kube/connection/transport.ts';
import { quote } from '../../lib/shell.ts';
import type { NameQuery, NameSource } from './names.ts';
import type { Completion } from './operands.ts';

/** The last line of an answer tells the shell whether to fall back on file names. */
const FILE_NAMES = ':0';
const NO_FILE_NAMES = ':4';

const FILE_FLAGS = ['kubeconfig', 'filename', 'kustomize', 'to', 'out'];
/** What a flag of this name takes, in every command that does not say otherwise. */
const FLAG_VALUES = new Map<string, NameSource>([
  ['context', 'contexts'],
  ['to-context', 'contexts'],
  ['cluster', 'clusters'],
  ['user', 'users'],
  ['namespace', 'Namespace'],
  ['to-namespace', 'Namespace'],
  ['class', 'StorageClass'],
  ['attributes-class', 'VolumeAttributesClass'],
  ['snapshot', 'VolumeSnapshotClass'],
  ['keep-claim', 'PersistentVolumeClaim'],
  ['service', 'Service'],
  ['confirm-stopped', 'Node'],
  ['node', 'Node'],
  ['from-node', 'Node'],
  ['from-class', 'StorageClass'],
]);

type FindNames = (query: NameQuery) => Promise<string[]>;
type Candidate = [word: string, description: string | undefined];

/** The lines to print for the words after `storage`, of which the last is the one being typed. */
export async function completions(
  argv: string[],
  commands: CommandSpec[],
  find: FindNames,
): Promise<string[]> {
  const partial = argv.at(-1) ?? '';
  const { name, rest } = takeCommand(argv.slice(0, -1), commands);
  const command = commands.find(({ id }) => id === name);
  const completion = command?.completion;
  const specs = flagsOf(command ? [command] : commands);
  const words = readWords(rest, specs);

  const open = openFlag(words, partial, specs);
  if (open) {
    const { spec, typed } = open;
    if (FILE_FLAGS.includes(spec.name)) return [FILE_NAMES];
    const source = completion?.flags?.[spec.name] ?? FLAG_VALUES.get(spec.name);
    const values = source
      ? await find({ sources: [source], connection: connectionOf(words) })
      : choices(spec);
    return answer(values, typed);
  }
  if (partial.startsWith('-')) return answer(flagCandidates(specs), partial);
  if (name === undefined || (name === 'help' && words.operands.length === 0)) {
    return answer(commandCandidates(commands), partial);
  }
  if (completion?.takesFile) return [FILE_NAMES];
  return answer(completion ? await operandNames(completion, words, partial, find) : [], partial);
}

/** The flag whose value is being typed. Shells put back the `--flag=` themselves. */
function openFlag(
  words: Words,
  partial: string,
  specs: FlagSpec[],
): { spec: FlagSpec; typed: string } | undefined {
  if (partial.startsWith('-')) {
    const use = partial.includes('=') ? readWords([partial], specs).flags.at(-1) : undefined;
    return use?.spec && { spec: use.spec, typed: use.value ?? '' };
  }
  const last = words.flags.at(-1);
  return last?.spec?.type === 'option' && last.value === undefined
    ? { spec: last.spec, typed: partial }
    : undefined;
}

function choices(spec: FlagSpec): readonly string[] {
  return spec.type === 'boolean' ? ['true', 'false'] : (spec.options ?? []);
}

function flagCandidates(specs: FlagSpec[]): Candidate[] {
  const shown = specs.filter(({ hidden }) => !hidden);
  return [
    ...shown.map((spec): Candidate => [`--${spec.name}`, spec.summary ?? spec.description]),
    ['--help', 'Show help.'],
  ];
}

function commandCandidates(commands: CommandSpec[]): Candidate[] {
  const shown = commands.filter(({ hidden }) => !hidden);
  return [
    ...shown.map(({ id, summary, description }): Candidate => [id, summary ?? description]),
    ['help', 'Show the flags and examples of a command.'],
    ['version', 'Print the version.'],
  ];
}

async function operandNames(
  { operands = [], repeats, bareKind }: Completion,
  words: Words,
  partial: string,
  find: FindNames,
): Promise<string[]> {
  const given = words.operands.map(({ text }) => text);
  const sources = operands[repeats ? given.length % operands.length : given.length];
  if (!sources) return [];
  const names = await find({ sources, connection: connectionOf(words), withKind: true });
  const bare = (name: string) => name.slice(name.indexOf('/') + 1);
  const formsOf = (name: string) => {
    if (name.startsWith(`${bareKind}/`)) return [bare(name), name];
    return sources.includes('operations') ? [name, bare(name)] : [name];
  };
  return names
    .map(formsOf)
    .filter((forms) => !forms.some((form) => given.includes(form)))
    .flatMap((forms) => forms.find((form) => form.startsWith(partial)) ?? []);
}

function connectionOf({ flags }: Words): ConnectionOptions {
  const all = (name: string) =>
    flags.flatMap(({ spec, value }) => (spec?.name === name && value ? [value] : []));
  const last = (name: string) => all(name).at(-1);
  return {
    kubeconfig: last('kubeconfig'),
    context: last('context'),
    cluster: last('cluster'),
    user: last('user'),
    namespace: last('namespace'),
    as: last('as'),
    asUid: last('as-uid'),
    asGroups: all('as-group'),
  };
}

/**
 * Filters the candidates by prefix, since kubectl does not. Drops any word that needs quoting, since some shells would
 * expand it.
 */
function answer(candidates: readonly (string | Candidate)[], typed: string): string[] {
  const described = candidates.map((one): Candidate => (typeof one === 'string' ? [one, undefined] : one));
  const lines = [...new Map(described)]
    .filter(([word]) => word.startsWith(typed) && quote(word) === word)
    .map(([word, description]) => (description ? `${word}\t${description.split('\n')[0]}` : word));
  return [...lines, NO_FILE_NAMES];
}
