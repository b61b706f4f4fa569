import { apiGroup, type Kind, KINDS, type Ref, ref, refKey } from '../kube/objects/kinds.ts';
import { isObjectName } from '../kube/objects/names.ts';
import { UsageError } from '../lib/errors.ts';
import { distinctBy } from '../lib/lists.ts';

/** The kind that a word stands for in kubectl: `deploy`, `Deployment`, `deployments.apps`, `deployment.v1.apps`. */
export function parseKind<K extends Kind>(word: string, kinds: readonly K[]): K | undefined {
  return kinds.find((kind) => {
    const { short, plural, apiVersion } = KINDS[kind];
    const group = apiGroup(apiVersion);
    const suffixes = group ? ['', `.${group}`, `.${apiVersion.split('/')[1]}.${group}`] : [''];
    return [short, plural, kind.toLowerCase()].some((name) =>
      suffixes.some((suffix) => name + suffix === word.toLowerCase()),
    );
  });
}

export function validName(name: string, what = 'name'): string {
  if (isObjectName(name)) return name;
  throw new UsageError(`${JSON.stringify(name)} is not a valid ${what}.`, [
    'A name has lower-case letters, digits, hyphens and dots, and starts and ends with a letter or digit.',
  ]);
}

/** Arguments as kubectl takes them: `deploy/a deploy/b` or `deploy a b`; or `a b` if there is a default kind. */
export function parseTargets<K extends Kind>(
  words: string[],
  kinds: readonly K[],
  namespace: string,
  defaultKind?: K,
): Ref<K>[] {
  const leading = words.length > 1 ? parseKind(words[0] ?? '', kinds) : undefined;
  const targets = (leading ? words.slice(1) : words).map((word) => {
    const slash = word.indexOf('/');
    const kind = slash < 0 ? (leading ?? defaultKind) : parseKind(word.slice(0, slash), kinds);
    const name = word.slice(slash + 1);
    // A volume may be given by the start of its name, which can end in a hyphen or a dot.
    const isStart = kind === 'PersistentVolume' && name !== '' && isObjectName(`${name}0`);
    if (kind) return ref(kind, isStart ? name : validName(name), namespace);
    const forms = kinds.map((known) => `${KINDS[known].short}/NAME`).join(', ');
    const problem =
      slash < 0
        ? 'does not say what kind of object it is'
        : 'is not a kind of object that this command takes';
    throw new UsageError(`${word} ${problem}.`, [
      `Write it as ${kinds.length > 1 ? 'one of ' : ''}${forms}.`,
    ]);
  });
  return distinctBy(targets, refKey);
}

export function parseTarget<K extends Kind>(
  words: string[],
  kinds: readonly K[],
  namespace: string,
  defaultKind?: K,
): Ref<K> {
  const [target, ...more] = parseTargets(words, kinds, namespace, defaultKind);
  if (target && more.length === 0) return target;
  throw new UsageError(
    `Name one object, as ${kinds.map((kind) => `${KINDS[kind].short}/NAME`).join(' or ')}.`,
  );
}
