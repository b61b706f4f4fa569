import * as z from 'zod/mini';
import { isRecord } from '../../lib/json.ts';

// client-node's own reader drops tokenFile, as-groups and as-uid, and refuses files that kubectl accepts.
// No message here quotes a value, which may be a credential.

/** As in kubectl, null means absent. */
const withoutNulls = z.transform((value: unknown) => {
  if (Array.isArray(value)) return value.filter((item) => item !== null) as unknown;
  return isRecord(value)
    ? Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null))
    : value;
});

const PAIRS = 'must hold "key: value" pairs';
const fields = <Shape extends z.core.$ZodShape>(shape: Shape) =>
  z.pipe(withoutNulls, z.partial(z.object(shape, PAIRS)));
const mapOf = <Item extends z.ZodMiniType>(item: Item) =>
  z.pipe(withoutNulls, z.record(z.string(), item, PAIRS));
const listOf = <Item extends z.ZodMiniType>(item: Item) =>
  z.pipe(withoutNulls, z.array(item, 'must be a list'));

const text = z.string({
  error: ({ input }) => (typeof input === 'object' ? 'must be text' : 'must be text; put it in quotes'),
});
/** kubectl reads YAML 1.1, which has more words for true and false. */
const boolean = z.union(
  [z.boolean(), z.stringbool({ truthy: ['y', 'yes', 'on'], falsy: ['n', 'no', 'off'] })],
  'must be true or false, without quotes',
);

const cluster = fields({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': boolean,
  'tls-server-name': text,
  'proxy-url': text,
  extensions: listOf(fields({ name: text, extension: z.unknown() })),
});

const exec = fields({
  apiVersion: text,
  command: text,
  args: listOf(text),
  env: listOf(fields({ name: text, value: text })),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: boolean,
});

const user = fields({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': listOf(text),
  'as-user-extra': mapOf(listOf(text)),
  'auth-provider': fields({ name: text, config: mapOf(text) }),
  exec,
});

const context = fields({ cluster: text, user: text, namespace: text });

const uniqueNames = z.superRefine((entries: { name?: string }[], check) => {
  const seen = new Set<string>();
  for (const [index, { name = '' }] of entries.entries()) {
    if (seen.has(name))
      check.addIssue({ code: 'custom', path: [index], message: `has two entries named "${name}"` });
    seen.add(name);
  }
});

export const kubeconfigSchema = fields({
  kind: z.enum(['Config', ''], 'must be Config'),
  'current-context': text,
  clusters: listOf(fields({ name: text, cluster })).check(uniqueNames),
  users: listOf(fields({ name: text, user })).check(uniqueNames),
  contexts: listOf(fields({ name: text, context })).check(uniqueNames),
});

export const execCredentialSchema = fields({
  apiVersion: text,
  status: fields({
    token: text,
    clientCertificateData: text,
    clientKeyData: text,
    expirationTimestamp: text,
  }),
});

export type ClusterEntry = z.infer<typeof cluster>;
export type ExecEntry = z.infer<typeof exec>;
export type UserEntry = z.infer<typeof user>;
export type ContextEntry = z.infer<typeof context>;
export type KubeconfigDocument = z.infer<typeof kubeconfigSchema>;
