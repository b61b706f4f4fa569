import type { Path } from '../../model/json.ts';

// client-node's own reader drops tokenFile, as-groups and as-uid, and refuses files that kubectl accepts.
// A schema library would cost more start-up time than everything else in this folder.

const CLUSTER = {
  server: 'text',
  'certificate-authority': 'text',
  'certificate-authority-data': 'text',
  'insecure-skip-tls-verify': 'boolean',
  'tls-server-name': 'text',
  'proxy-url': 'text',
  extensions: [{ name: 'text', extension: 'anything' }],
} as const;

const EXEC = {
  apiVersion: 'text',
  command: 'text',
  args: ['text'],
  env: [{ name: 'text', value: 'text' }],
  installHint: 'text',
  interactiveMode: 'text',
  provideClusterInfo: 'boolean',
} as const;

const USER = {
  'client-certificate': 'text',
  'client-certificate-data': 'text',
  'client-key': 'text',
  'client-key-data': 'text',
  token: 'text',
  tokenFile: 'text',
  username: 'text',
  password: 'text',
  as: 'text',
  'as-uid': 'text',
  'as-groups': ['text'],
  'as-user-extra': { '*': ['text'] },
  'auth-provider': { name: 'text', config: { '*': 'text' } },
  exec: EXEC,
} as const;

const CONTEXT = { cluster: 'text', user: 'text', namespace: 'text' } as const;

export const KUBECONFIG = {
  kind: 'text',
  'current-context': 'text',
  clusters: [{ name: 'text', cluster: CLUSTER }],
  users: [{ name: 'text', user: USER }],
  contexts: [{ name: 'text', context: CONTEXT }],
} as const;

export type ClusterEntry = Value<typeof CLUSTER>;
export type ExecEntry = Value<typeof EXEC>;
export type UserEntry = Value<typeof USER>;
export type ContextEntry = Value<typeof CONTEXT>;
export type KubeconfigDocument = Value<typeof KUBECONFIG>;

type Shape = 'text' | 'boolean' | 'anything' | readonly [Shape] | { readonly [field: string]: Shape };

type Value<S> = S extends 'text'
  ? string
  : S extends 'boolean'
    ? boolean
    : S extends 'anything'
      ? unknown
      : S extends readonly [infer Item]
        ? Value<Item>[]
        : S extends { '*': infer Item }
          ? Record<string, Value<Item>>
          : { -readonly [Field in keyof S]?: Value<S[Field]> };

/** Names the place and what belongs there, never the value. */
export class ShapeError extends Error {
  constructor(
    readonly path: Path,
    problem: string,
  ) {
    super(`${path.findLast((part) => typeof part === 'string') ?? 'the file'} ${problem}`);
  }
}

/** The fields of `shape`, checked. As in kubectl, null means absent and unknown fields are ignored. */
export function conform<S extends Shape>(value: unknown, shape: S): Value<S> | undefined {
  return check(value, shape, []) as Value<S> | undefined;
}

function check(value: unknown, shape: Shape, path: Path): unknown {
  if (value === null || value === undefined) return undefined;
  if (shape === 'anything') return value;
  if (shape === 'boolean') return checkBoolean(value, path);
  if (shape === 'text') {
    if (typeof value === 'string') return value;
    throw new ShapeError(path, typeof value === 'object' ? 'must be text' : 'must be text; put it in quotes');
  }
  if (isList(shape)) {
    if (!Array.isArray(value)) throw new ShapeError(path, 'must be a list');
    const items = value.map((item, index) => check(item, shape[0], [...path, index]));
    return items.filter((item) => item !== undefined);
  }
  if (typeof value !== 'object' || Array.isArray(value)) {
    throw new ShapeError(path, 'must hold "key: value" pairs');
  }
  const fields = Object.entries(value).flatMap(([field, item]) => {
    const expected = Object.hasOwn(shape, field) ? shape[field] : shape['*'];
    return expected && item !== null ? [[field, check(item, expected, [...path, field])]] : [];
  });
  return Object.fromEntries(fields);
}

function isList(shape: Shape): shape is readonly [Shape] {
  return Array.isArray(shape);
}

/** kubectl reads YAML 1.1, which has more words for true and false. */
function checkBoolean(value: unknown, path: Path): boolean {
  if (typeof value === 'boolean') return value;
  if (typeof value === 'string' && /^(y|yes|on|n|no|off)$/i.test(value)) return /^(y|on)/i.test(value);
  throw new ShapeError(path, 'must be true or false, without quotes');
}
