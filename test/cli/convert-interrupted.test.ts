import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';

const STORAGE = resolve('bin/kubectl-storage.js');
const FAULT = resolve('test/fixtures/convert-fault.js');
const [CLAIM, DEPLOYMENT] = fs.readFileSync('test/fixtures/convert/wiki.yaml', 'utf8').split('---\n');
const AUTOSCALER = `apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: wiki, namespace: docs}
spec:
  maxReplicas: 1
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: wiki}
`;
// In the order in which they are replaced.
const FILES = { 'app/deployment.yaml': DEPLOYMENT, 'app/hpa.yaml': AUTOSCALER, 'disks/claim.yaml': CLAIM };
const IN_PLACE = '-f app -f disks --in-place';

let cwd;
const write = (name, content) => fs.writeFileSync(join(cwd, name), content);
const restore = () => Object.entries(FILES).forEach(([name, text]) => write(name, text));
beforeEach(() => {
  cwd = fs.mkdtempSync(join(tmpdir(), 'convert-'));
  for (const folder of ['app', 'disks']) fs.mkdirSync(join(cwd, folder));
  restore();
});
afterEach(() => fs.rmSync(cwd, { recursive: true }));

const convert = (args, fault = '') =>
  spawnSync(process.execPath, ['--import', FAULT, STORAGE, 'convert', ...args.split(' ')], {
    cwd,
    env: { KUBECONFIG: '/dev/null', FAULT: fault },
    encoding: 'utf8',
  });
const killBefore = (call) => expect(convert(IN_PLACE, `kill ${call}`).signal).toBe('SIGKILL');

function tree() {
  const names = fs.readdirSync(cwd, { recursive: true }).filter((name) => name.includes('.'));
  return Object.fromEntries(names.map((name) => [name, fs.readFileSync(join(cwd, name), 'utf8')]));
}

function uninterrupted() {
  expect(convert(IN_PLACE).status).toBe(0);
  const result = tree();
  restore();
  return result;
}

test.each([
  [['open 2'], /statefulset|sts/],
  [['open 3'], /statefulset|sts/],
  [['rename 1'], /statefulset|sts/],
  [['rename 2'], /^Finished.*interrupted.\nRewrote app\/hpa.yaml.\nRewrote disks\/claim.yaml./],
  [['rename 3'], /^Finished.*interrupted.\nRewrote disks\/claim.yaml./],
  [['rename 2', 'rename 2'], /^Finished.*interrupted.\nRewrote disks\/claim.yaml./],
  [['rename 1', 'rm 2'], /statefulset|sts/],
])('killed before %j, the next run ends with the same bytes', (calls, message) => {
  const expected = uninterrupted();
  calls.forEach(killBefore);
  const { status, stderr } = convert(IN_PLACE);
  expect([status, stderr]).toEqual([0, expect.stringMatching(message)]);
  expect(stderr).toContain('before you commit');
  expect(stderr).not.toContain('Nothing to convert');
  expect(tree()).toEqual(expected);
});

test.each([
  ['rename 1', 'No file was changed'],
  ['rename 2', 'half done'],
])('if %s fails, it says how things stand, and the next run finishes', (call, message) => {
  const expected = uninterrupted();
  expect(convert(IN_PLACE, `fail ${call}`)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(message),
  });
  expect(convert(IN_PLACE).status).toBe(0);
  expect(tree()).toEqual(expected);
});

test('files that were restored after the kill are converted anew, with the flags given now', () => {
  killBefore('rename 2');
  restore();
  expect(convert(`${IN_PLACE} --name kb`).status).toBe(0);
  expect(Object.keys(tree()).toSorted()).toEqual(Object.keys(FILES));
  expect(tree()['app/hpa.yaml']).toContain('kind: StatefulSet, name: kb');
});

const edit = (name) => () => fs.appendFileSync(join(cwd, name), '# edited\n');
test.each([
  ['without --in-place', '-f app -f disks', () => {}, /half done.*claim\.yaml[^]*--in-place/],
  ['after an edit to a waiting file', IN_PLACE, edit('disks/claim.yaml'), /claim\.yaml has changed since/],
  ['after an edit to the first file', IN_PLACE, edit('app/deployment.yaml'), /hpa\.yaml was to follow/],
  ['without the first file', '-f disks --in-place', () => {}, /claim\.yaml was to follow/],
  ['without a waiting file', '-f app/deployment.yaml --in-place', () => {}, /yet to rewrite is not among/],
])('%s, a half-done conversion is reported and left as it is', (_, args, change, message) => {
  killBefore('rename 2');
  change();
  const before = tree();
  const { status, stdout, stderr } = convert(args);
  expect([status, stdout, stderr]).toEqual([3, '', expect.stringMatching(message)]);
  expect(tree()).toEqual(before);
});

test('a link with the name of a waiting text is never moved into place', () => {
  killBefore('rename 3');
  const waiting = join(
    cwd,
    Object.keys(tree()).find((name) => name.includes('.kubectl-storage-')),
  );
  fs.renameSync(waiting, join(cwd, 'outside.txt'));
  fs.symlinkSync('../outside.txt', waiting);
  const before = tree();
  convert(IN_PLACE);
  expect(fs.lstatSync(join(cwd, 'disks/claim.yaml')).isFile()).toBe(true);
  expect(tree()).toEqual(before);
});
