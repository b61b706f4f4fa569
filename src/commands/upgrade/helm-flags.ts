// The flags after `--`, which go to Helm as they are.
import { UsageError } from '../../lib/errors.ts';
import { type Finding, error } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';

type Place = Partial<Record<'namespace' | 'context' | 'kubeconfig', string>>;

/** Helm's flags that say where to work, each with our flag of that meaning. */
const PLACE_FLAGS: Record<string, keyof Place> = {
  '-n': 'namespace',
  '--namespace': 'namespace',
  '--kube-context': 'context',
  '--kubeconfig': 'kubeconfig',
};

/** By the pattern of its name, why a flag cannot be passed on. */
const UNFIT: [RegExp, string][] = [
  [/^--kube-/, 'Choose the cluster and the user with --context, --kubeconfig and --as, before the --.'],
  [/^--dry-run$/, 'To see only the plan, put --dry-run before the --.'],
  [
    /^(-o|--output|-h|--help|--hide-secret)$/,
    "Leave it out: kubectl storage has to read Helm's whole output.",
  ],
];

/** These undo or redo what a migration has done, and would leave the application down or blank. */
const UNFIT_FOR_MIGRATION = /^--(atomic|rollback-on-failure|force|force-replace)$/;

function nameOf(word: string): string {
  return /^--[^=]*|^-./s.exec(word)?.[0] ?? '';
}

/** People paste their old helm command after the `--`. Where it says to work holds for us too. */
export function takePlace(words: string[], own: Place): { place: Place; helmFlags: string[] } {
  const place: Place = {};
  const helmFlags: string[] = [];
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const name = nameOf(word);
    const flag = PLACE_FLAGS[name];
    if (!flag) {
      helmFlags.push(word);
      continue;
    }
    const value = word === name ? rest.shift() : word.slice(name.length).replace(/^=/, '');
    if (!value) throw new UsageError(`The flag ${name} needs a value.`);
    if ((own[flag] ?? value) !== value)
      throw new UsageError(`--${flag} says ${own[flag]}, and Helm's ${name} says ${value}.`, [
        'Give only one of them.',
      ]);
    place[flag] = value;
  }
  return { place, helmFlags };
}

export function assertCanBePassedOn(flags: string[]): void {
  if (flags[0] !== undefined && !flags[0].startsWith('-'))
    throw new UsageError('upgrade takes a release and a chart, and was given a third name.', [
      "Helm's own flags go after --, as in:",
      shell`kubectl storage upgrade wiki repo/wiki -- --version 2.0.0 -f values.yaml`,
    ]);
  for (const name of flags.map(nameOf)) {
    const why = UNFIT.find(([pattern]) => pattern.test(name))?.[1];
    if (why) throw new UsageError(`Helm's flag ${name} cannot be passed on.`, [why]);
  }
}

export function hasFlag(flags: string[], pattern: RegExp): string | undefined {
  return flags
    .filter((word) => !word.endsWith('=false'))
    .map(nameOf)
    .find((name) => pattern.test(name));
}

export function flagsFitMigration(flags: string[]): Finding[] {
  const name = hasFlag(flags, UNFIT_FOR_MIGRATION);
  const message = `With ${name}, Helm could delete or replace a migrated workload, and leave the application down.`;
  const fix = `Leave ${name} out. If the upgrade fails, kubectl storage rollback takes the whole release back.`;
  return name ? [error('helm-flag', '', message, fix)] : [];
}

/** Standard input, or the pipe of a shell's `<(…)`, as the value of a flag. */
const READ_ONCE = /(?<=^|=|^-f)(-|\/dev\/stdin|\/(dev|proc\/self)\/fd\/\d+)$/;

/** Helm runs several times, and a pipe can be read only once. So we read it, and give it to Helm as standard input. */
export async function withPipeRead(flags: string[]): Promise<{ flags: string[]; input?: Buffer }> {
  const takesFile = (flag: string): boolean => /^(-f|--values|--set-file)$/.test(nameOf(flag));
  const isPipe = (word: string, index: number): boolean => {
    const previous = flags[index - 1] ?? '';
    const isValueOfPrevious = takesFile(previous) && nameOf(previous) === previous;
    return READ_ONCE.test(word) && (takesFile(word) || isValueOfPrevious);
  };
  const [pipe, ...more] = flags.filter(isPipe);
  if (pipe === undefined) return { flags };
  if (more.length > 0)
    throw new UsageError('Only one values file can be a pipe, because Helm has to read each several times.', [
      'Join them into one, or name files.',
    ]);
  const [{ bytesOf, reading }, { LIMITS }] = await Promise.all([
    import('../../yaml/read.ts'),
    import('../../yaml/limits.ts'),
  ]);
  const path = READ_ONCE.exec(pipe)?.[0].replace('/dev/stdin', '-') ?? '-';
  const input = await reading(path, () => bytesOf(path, LIMITS.bytes));
  return {
    flags: flags.map((word, index) => (isPipe(word, index) ? word.replace(READ_ONCE, '-') : word)),
    input,
  };
}
