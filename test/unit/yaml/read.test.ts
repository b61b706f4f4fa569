import { mkdirSync, mkdtempSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { LIMITS } from '../../../src/yaml/limits.ts';
import { objectsIn, parseManifest, readManifests } from '../../../src/yaml/read.ts';
import { toYaml } from '../../../src/yaml/write.ts';
import { UsageError } from '../../../src/lib/errors.ts';

const yaml = (name = 'a') => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;
const json = (name) => JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
const read = (content) => objectsIn([parseManifest('app.yaml', Buffer.from(content))]);
const names = (objects) => objects.map(({ metadata }) => metadata.name).join(' ');
const deployment = (pod) =>
  `apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n  selector: {}\n  template:\n    spec:\n      containers: []\n      ${pod}\n`;

// The right-hand sides are what kubectl 1.34 prints for `kubectl label --local -o json`.
test.each([
  ['[yes, No, on, OFF, y, n, ~, "yes", tRUE]', [true, false, true, false, true, false, null, 'yes', 'tRUE']],
  ['[0644, 0o17, 08, 0X1F, -0b11, 1_000, 1e3, 1., .5]', [420, 15, 8, 31, -3, 1000, 1000, 1, 0.5]],
  ['[2001-1-1, 1:20, _1, 1.2.3, =, <<]', ['2001-1-1', '1:20', '_1', '1.2.3', '=', '<<']],
  ['[!!str 1, !foo 1, !!int "3", !!binary aGk=]', ['1', '1', 3, 'hi']],
  ['{a: 1, a: 2, yes: 1, 010: 2}', { a: 2, true: 1, 8: 2 }],
  ['{a: 1, <<: {a: 2, b: 3}, b: 4}', { a: 2, b: 4 }],
  ['{<<: [{a: 1}, {a: 2}]}', { a: 1 }],
  ['[&x 1, *x, &x 2, *x]', [1, 1, 2, 2]],
  ['\n  e: [\n  a\n]\n  f: "x\ny"#c', { e: ['a'], f: 'x y' }],
  [
    '\n  - "k": [a\nb, {c:\n"d\ne"}]\n    l: |\n    m: \'x\ny\'\n  - z',
    [{ k: ['a b', { c: 'd e' }], l: '', m: 'x y' }, 'z'],
  ],
  ['|\n  last line', 'last line\n'],
])('reads %j as kubectl does', (text, value) => {
  expect(read(`${yaml()}data: ${text}`)[0].data).toEqual(value);
});

test.each([
  ['empty documents', `---\n---\n# none\n--- # first\n${yaml('a')}...\n---\n${yaml('b')}---`],
  ['a List in a List', `{"kind":"List","items":[${json('a')},{"kind":"List","items":[${json('b')}]}]}`],
  [
    'a typed list',
    'apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}, {metadata: {name: b}}]',
  ],
  ['a JSON stream', `${json('a')}${json('b')}\n`],
  ['JSON and YAML', `${json('a')}\n---\n${yaml('b')}`],
  ["Helm's preamble", `Pulled: example.test/chart:1\nDigest: sha256:00\n---\n${yaml('a')}---\n${yaml('b')}`],
  ['joined files with BOMs', `\ufeff${yaml('a')}---\n\ufeff${yaml('b')}`],
  ['CRLF', `${yaml('a')}---\n${yaml('b')}`.replaceAll('\n', '\r\n')],
  ['UTF-16', Buffer.from(`\ufeff${yaml('a')}---\n${yaml('b')}`, 'utf16le')],
  ['UTF-16, big-endian', Buffer.from(`\ufeff${yaml('a')}---\n${yaml('b')}`, 'utf16le').swap16()],
  ['a value in a code page', Buffer.from(`${yaml('a')}data: {a: café}\n---\n${yaml('b')}`, 'latin1')],
  ['a comment in a code page', Buffer.from(`# café\n${yaml('a')}---\n${yaml('b')}`, 'latin1')],
])('reads %s', (_, content) => {
  expect(names(read(content))).toBe('a b');
});

const bomb = [...'bcdefghij'].map((key, at) => `${key}: &${key} [${`*${'abcdefghi'[at]},`.repeat(9)}]`);
test.each([
  [`${yaml()}---\n${yaml()}data:\n\ta: b\n`, /line 9: .*Tabs/],
  [`${yaml()}data: {{ .Values.data }}\n`, /line 4: .*not been rendered/],
  [`{{- if .Values.on }}\n${yaml()}{{- end }}\n`, /line 1: .*not been rendered/],
  [`${yaml()}<<<<<<< HEAD\na: 1\n=======\n`, /line 4: A merge conflict/],
  [`${yaml()}a: &x 1\n---\n${yaml()}b: *x\n`, /line 9: A value that starts with \* is an alias/],
  [`${yaml()}--- {a: b}\n`, /line 4: .*allows only a comment/],
  [`${yaml()}...\n${yaml()}`, /line 5: kubectl would ignore this/],
  [`${yaml()}a: .inf\n`, /line 4: .inf is not a number/],
  [`${yaml()}a: \x1b[0m\n`, /line 4: .*control character/],
  [`${yaml()}---\n${yaml()}`.replaceAll('\n', '\r'), /line 1: .*CR alone/],
  [`\`\`\`yaml\n${yaml()}\`\`\`\n`, /line 1: .*Markdown/],
  ['// note\n{\n  "kind": "Service"\n}', /line 1: .*comments of this form/],
  [yaml().replace(' ', '\u00a0'), /line 1: .*no-break space/],
  ...['DEPLOYMENT', 'Deployment.', 'Deploymnet', 'Ｄｅｐｌｏｙｍｅｎｔ'].map((kind) => [
    deployment('').replace('Deployment', kind),
    /line 2: .*no such kind/,
  ]),
  ['replicas: 2\n', /line 1: This is not a Kubernetes object: apiVersion is missing/],
  [`[${json('a')}]`, /line 1: This is a list/],
  ['{\n"kind": "Service"\n"a": 1\n}', /line [23]: This is not valid/],
  [
    deployment('volumes: data'),
    /line 9: Deployment a: spec.template.spec.volumes must be a list, but it is text/,
  ],
  [deployment('volumes: [null]'), /volumes\[0\] must be a mapping, but it is empty/],
  [deployment('volumes: [{name: no}]'), /name must be text, but it is false/],
  ['apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n', /line 4: .*spec is missing/],
  [`${yaml()}a: ${'['.repeat(50_000)}`, /line 4: .*nested more than 100 deep/],
  [`{"a":${'['.repeat(50_000)}`, /nested more than 100 deep/],
  [`${yaml()}a: &a [*a]\n`, /nested more than 100 deep/],
  [`${yaml()}a: &a [1]\n${bomb.join('\n')}\n`, /Aliases expand to more than/],
])('refuses bad input %#', (content, message) => {
  expect(() => read(content)).toThrow(UsageError);
  expect(() => read(content)).toThrow(message);
  expect(() => read(content)).toThrow(/^app\.yaml, line \d+: /);
});

test('takes a null field for an absent one', () => {
  expect(read(deployment('volumes:'))[0].spec.template.spec).toEqual({ containers: [] });
});

test("does not hold another group's Service to the shape of Kubernetes' own", () => {
  expect(names(read('apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: a}'))).toBe('a');
});

test('what toYaml writes reads back the same, as YAML 1.1 and 1.2 too', () => {
  const tricky = fc.constantFrom(
    'yes',
    'n',
    '0644',
    '0o17',
    '1_0',
    '1:20',
    '<<',
    '~',
    '2001-01-01',
    'a\n b\n\n',
  );
  const text = fc.oneof(
    tricky,
    fc.string(),
    fc.string({ unit: fc.constantFrom(...'a \n\t#:-\x85\u2028\0é') }),
  );
  fc.assert(
    fc.property(fc.dictionary(text, fc.array(text), { noNullPrototype: true }), (data) => {
      const written = toYaml({ apiVersion: 'v1', kind: 'Thing', data, again: data });
      expect(read(written)[0].again).toEqual(data);
      for (const version of ['1.1', '1.2']) {
        expect(parse(written, { version, maxAliasCount: 0 }).data).toEqual(data);
      }
    }),
    { seed: 1, numRuns: 150 },
  );
});

describe('readManifests', () => {
  let directory;
  const write = (name, content) => writeFileSync(join(directory, name), content);
  beforeEach(() => void (directory = mkdtempSync(join(tmpdir(), 'read-'))));
  afterEach(() => rmSync(directory, { recursive: true }));

  test("reads a directory's manifests once each, and not a kustomization's patches and data", async () => {
    write('b.yml', yaml('b'));
    write('a.json', json('a'));
    write('notes.txt', yaml('no'));
    write('patch.yaml', '- op: remove');
    write('settings.json', '[]');
    write(
      'kustomization.yaml',
      'patches: [{path: patch.yaml}]\nconfigMapGenerator: [{files: [s=settings.json]}]',
    );
    mkdirSync(join(directory, 'sub'));
    write('sub/c.yaml', yaml('c'));
    symlinkSync('b.yml', join(directory, 'link.yaml'));
    expect(names(objectsIn(await readManifests([directory, join(directory, 'a.json')])))).toBe('a b');
  });

  test('names what it cannot read', async () => {
    await expect(readManifests(directory)).rejects.toThrow(/holds no \.yaml/);
    await expect(readManifests(join(directory, 'gone.yaml'))).rejects.toThrow(/gone\.yaml: no such file/);
  });

  test('counts documents over all files, and takes as many as the limit', async () => {
    write('a.yaml', '--- # empty\n# but for this\n'.repeat(LIMITS.documents - 3));
    write('b.yaml', `${yaml('a')}---\n${yaml('b')}`);
    expect(names(objectsIn(await readManifests(directory)))).toBe('a b');
    write('c.yaml', yaml('c'));
    await expect(readManifests(directory)).rejects.toThrow(/c\.yaml, line 1: .*more than 200000 documents/);
  });

  test.each(['---\n', '{}\n'])('stops at the first %j that is over the limit', async (line) => {
    write('a.yaml', line.repeat(2 * LIMITS.documents));
    await expect(readManifests(directory)).rejects.toThrow(/line 20000[01]: .*more than 200000 documents/);
  });

  test('refuses more than the limit before it parses anything', async () => {
    write('a.yaml', 'not: [valid');
    write('b.yaml', '');
    truncateSync(join(directory, 'b.yaml'), LIMITS.bytes);
    await expect(readManifests(directory)).rejects.toThrow(/b\.yaml, the input is larger than 32Mi/);
  });
});
