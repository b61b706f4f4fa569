import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';

const STORAGE = resolve('bin/kubectl-storage.js');
const BEFORE = fs.readFileSync('test/fixtures/convert/wiki.yaml', 'utf8');
const AFTER = fs.readFileSync('test/fixtures/convert/wiki.converted.yaml', 'utf8');
const [CLAIM, DEPLOYMENT, SERVICE] = BEFORE.split('---\n');

let cwd;
beforeEach(() => void (cwd = fs.mkdtempSync(join(tmpdir(), 'convert-'))));
afterEach(() => fs.rmSync(cwd, { recursive: true }));

const write = (name, content) => fs.writeFileSync(join(cwd, name), content);
const read = (name, encoding = 'utf8') => fs.readFileSync(join(cwd, name), encoding);
const convert = (args, input = '') =>
  spawnSync(process.execPath, [STORAGE, 'convert', ...args], {
    cwd,
    input,
    env: { KUBECONFIG: '/dev/null' },
    encoding: 'utf8',
  });

test('prints the converted stream, and says that the migration comes before the commit', () => {
  const { status, stdout, stderr } = convert(['-f', '-'], BEFORE);
  expect([status, stdout]).toEqual([0, AFTER]);
  expect(stderr).toMatch(/before you commit/i);
  expect(stderr).toContain('kubectl storage migrate wiki -n docs --to');
});

test('--in-place writes UTF-8, keeps line ends, mode and link, and a second run touches nothing', () => {
  const asPowerShell = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
  write('real.txt', Buffer.from(asPowerShell(BEFORE), 'utf16le'));
  fs.chmodSync(join(cwd, 'real.txt'), 0o640);
  fs.symlinkSync('real.txt', join(cwd, 'my wiki.yaml'));

  const first = convert(['-f', 'my wiki.yaml', '--in-place']);
  expect(first).toMatchObject({ status: 0, stdout: '' });
  expect(first.stderr).toContain("--to 'my wiki.yaml'");
  expect(read('real.txt')).toBe(AFTER.replaceAll('\n', '\r\n'));
  expect(fs.readlinkSync(join(cwd, 'my wiki.yaml'))).toBe('real.txt');
  expect(fs.readdirSync(cwd)).toHaveLength(2);
  const { mode, ino } = fs.statSync(join(cwd, 'real.txt'));
  expect(mode & 0o777).toBe(0o640);

  expect(convert(['-f', '.', '--in-place'])).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/^Nothing/),
  });
  expect(fs.statSync(join(cwd, 'real.txt')).ino).toBe(ino);
});

test('--in-place refuses a file of which it would lose a character', () => {
  const bytes = Buffer.from(`---\n# café\n${BEFORE}`, 'latin1');
  write('wiki.yaml', bytes);
  expect(convert(['-f', 'wiki.yaml']).status).toBe(0);
  expect(convert(['-f', 'wiki.yaml', '--in-place'])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/line 2: .*not UTF-8/),
  });
  expect(fs.readFileSync(join(cwd, 'wiki.yaml'))).toEqual(bytes);
});

test('in a directory, the emptied file stays for its kustomization, and is named', () => {
  const kustomization =
    'resources: [claim.yaml, deployment.yaml, service.yaml]\npatches: [{path: patch.yaml}]\n';
  const patch = 'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: wiki}\n';
  const files = { claim: CLAIM, deployment: DEPLOYMENT, service: SERVICE, kustomization, patch };
  for (const [name, text] of Object.entries(files)) write(`${name}.yaml`, text);

  expect(convert(['-f', '.']).stdout).toBe(AFTER.slice(AFTER.indexOf('apiVersion')));
  expect(read('deployment.yaml')).toBe(DEPLOYMENT);

  const { status, stderr } = convert(['-f', '.', '--in-place']);
  expect(status).toBe(0);
  expect(stderr).toMatch(/claim\.yaml/);
  expect(stderr).toMatch(/kustomization\.yaml/);
  expect(read('claim.yaml')).toBe("# The team's wiki.\n");
  for (const name of ['service', 'kustomization', 'patch']) expect(read(`${name}.yaml`)).toBe(files[name]);
});

test('takes the flags of migrate, and several files', () => {
  write('claim.yaml', CLAIM);
  const flags = '--name kb --template pages=data --service peers --pod-management-policy Parallel'.split(' ');
  const { stdout } = convert(['-f', 'claim.yaml', '-f', '-', ...flags], DEPLOYMENT);
  for (const line of [
    'name: kb',
    'serviceName: peers',
    'podManagementPolicy: Parallel',
    '{name: data, mount',
  ]) {
    expect(stdout).toContain(line);
  }
});

test('one Deployment that cannot be converted stops all, with status 3', () => {
  const other = DEPLOYMENT.replaceAll('wiki', 'blog');
  write('wiki.yaml', BEFORE);
  write('blog.yaml', other);
  const { status, stdout, stderr } = convert(['-f', '.', '--in-place']);
  expect([status, stdout]).toEqual([3, '']);
  expect(stderr).toMatch(/pvc\/blog-pages[^]*deploy\/blog[^]*--deployment/);
  expect([read('wiki.yaml'), read('blog.yaml')]).toEqual([BEFORE, other]);

  expect(convert(['-f', '.', '--in-place', '--deployment', 'wiki']).status).toBe(0);
  expect([read('wiki.yaml'), read('blog.yaml')]).toEqual([AFTER, other]);
});

test('a file that cannot be replaced leaves the others as they were', () => {
  write('deployment.yaml', DEPLOYMENT);
  write('claim.txt', CLAIM);
  const script = 'cat claim.txt | "$0" "$1" convert --in-place -f deployment.yaml -f /dev/stdin';
  const { status, stderr } = spawnSync('sh', ['-c', script, process.execPath, STORAGE], {
    cwd,
    encoding: 'utf8',
  });
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(/Cannot write \/dev\/stdin[^]*No file was changed/),
  ]);
  expect(read('deployment.yaml')).toBe(DEPLOYMENT);
  expect(fs.readdirSync(cwd)).toHaveLength(2);
});

test.each([
  [
    ['-f', '-'],
    BEFORE.replace('replicas: 1', 'replicas: {{ .Values.n }}'),
    /standard input, line 22: .*template/,
  ],
  [['-f', '-'], '# nothing\n', /no Kubernetes objects/],
  [['-f', '-', '--in-place'], BEFORE, /--in-place.*standard input/],
  [['-f', '-', '--deployment', 'wikki'], BEFORE, /Did you mean wiki\?/],
  [['-f', 'gone.yaml'], '', /gone\.yaml: no such file/],
  [[], '', /Pass -f FILE/],
])('%j with bad input exits with 2', (args, input, message) => {
  const { status, stdout, stderr } = convert(args, input);
  expect([status, stdout, stderr]).toEqual([2, '', expect.stringMatching(message)]);
});
