import { stringify } from 'yaml';

function config(current, host, names = ['prod']) {
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': current,
    clusters: names.map((name) => ({ name, cluster: { server: `https://${name}.${host}.test` } })),
    users: names.map((name) => ({ name, user: { token: `${name}-${host}` } })),
    contexts: names.map((name) => ({ name, context: { cluster: name, user: name, namespace: host } })),
  });
}

const a = config('prod', 'a');
const utf16 = Buffer.from(`\ufeff${a}`, 'utf16le');

export const files = {
  a,
  b: config('dev', 'b', ['dev', 'prod']),
  undecided: config('', 'u'),
  pointer: 'current-context: dev\n',
  bare: 'contexts:\n- name: prod\n  context: {cluster: prod}\n',
  empty: '',
  comment: '# nothing\n',
  nulls: 'clusters: null\ncontexts:\nusers: []\npreferences: {}\n',
  windows: `\ufeff${a.replaceAll('\n', '\r\n')}`,
  utf16le: utf16,
  utf16be: Buffer.from(utf16).swap16(),
  repeated: `current-context: dev\n${a}`,
  documents: `---\n${a}---\ncurrent-context: dev\n`,
  anchors: 'x: &x {cluster: prod, user: prod}\ncontexts:\n- name: prod\n  context: {<<: *x, namespace: n1}\n',
};

const A = ['https://prod.a.test', 'a', 'prod-a'];

/** KUBECONFIG, flags, and the server, namespace and token that follow. */
export const cases = [
  ['a:b', {}, A],
  ['b:a', {}, ['https://dev.b.test', 'b', 'dev-b']],
  ['b:a', { context: 'prod' }, ['https://prod.b.test', 'b', 'prod-b']],
  ['a:b', { cluster: 'dev' }, ['https://dev.b.test', 'a', 'prod-a']],
  ['a:b', { user: 'dev', namespace: 'mine' }, ['https://prod.a.test', 'mine', 'dev-b']],
  ['undecided:a', {}, ['https://prod.u.test', 'u', 'prod-u']],
  ['pointer:a:b', {}, ['https://dev.b.test', 'b', 'dev-b']],
  ['bare:a', {}, ['https://prod.a.test', 'default', undefined]],
  ['anchors:a', {}, ['https://prod.a.test', 'n1', 'prod-a']],
  ['missing::empty:comment:nulls:a:a', {}, A],
  ...['windows', 'utf16le', 'utf16be', 'repeated', 'documents'].map((file) => [file, {}, A]),
];
