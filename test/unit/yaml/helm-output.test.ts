import { expect, test } from 'vitest';
import { objectsIn, parseManifest } from '../../../src/yaml/read.ts';

const configMap = (name, rest = '') =>
  `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${rest}`;
const header =
  'Release "a" has been upgraded. Happy Helming!\nNAME: a\nLAST DEPLOYED: Mon Jan  5 10:00:00 2026\n';
const output = (manifests, notes = 'NOTES:\n1. Run: this: {{ x\n') =>
  `${header}HOOKS:\n${configMap('hook')}MANIFEST:\n${manifests}\n${notes}`;
const read = (text) =>
  objectsIn([parseManifest('-', Buffer.from(text))]).map(({ metadata }) => metadata.name);

test.for([
  ['with notes', output(configMap('a') + configMap('b')), ['a', 'b']],
  ['without notes', output(configMap('a'), ''), ['a']],
  ['with CRLF', output(configMap('a')).replaceAll('\n', '\r\n'), ['a']],
  ['after what a pull prints', `Pulled: a/b:1\nDigest: sha256:0\n${output(configMap('a'))}`, ['a']],
  [
    'with its headings in a value',
    output(configMap('a', 'data:\n  x: |\n    NOTES:\n') + configMap('b')),
    ['a', 'b'],
  ],
])("reads the manifests of Helm's dry run %s", ([, text, names]) => {
  expect(read(text)).toEqual(names);
});

test('names the line of the whole output', () => {
  const text = output('---\n- a list\n');
  expect(() => read(text)).toThrow(`line ${text.split('\n').indexOf('- a list') + 1}:`);
});
