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

const NOTE = '.kubectl-storage-unfinished';
const followNote = (folder) => expect(spawnSync('sh', ['-e', join(cwd, folder, NOTE)]).status).toBe(0);

test.each(['writeFile 2', 'chmod 3', 'writeFile 4'])(
  'killed before %s, no file has changed, and the next run converts them all',
  (call) => {
    const expected = uninterrupted();
    killBefore(call);
    expect(tree()).toMatchObject(FILES);
    expect(convert(IN_PLACE).status).toBe(0);
    expect(tree()).toEqual(expected);
  },
);

test.each(['writeFile 5', 'rename 1', 'rename 2', 'rename 3', 'rm 4', 'rm 5'])(
  'killed before %s, each file is whole, and the next run names a note that finishes the job',
  (call) => {
    const expected = uninterrupted();
    killBefore(call);
    const left = tree();
    for (const name in FILES) expect([FILES[name], expected[name]]).toContain(left[name]);
    const { status, stderr } = convert(IN_PLACE);
    expect([status, stderr]).toEqual([3, expect.stringContaining('half converted')]);
    expect(tree()).toEqual(left);
    followNote(/(\w+)\/\.kubectl-storage-unfinished/.exec(stderr)[1]);
    expect(tree()).toEqual(expected);
  },
);

test.each(['-f app -f disks', '-f app --in-place', '-f disks --in-place', '-f app/deployment.yaml'])(
  'convert %s does not take half of a conversion for a finished one',
  (args) => {
    killBefore('rename 3');
    const { status, stdout, stderr } = convert(args);
    expect([status, stdout, stderr]).toEqual([3, '', expect.stringContaining('half converted')]);
  },
);

test('a single file needs no note, so the next run converts it', () => {
  write('app/deployment.yaml', `${CLAIM}---\n${DEPLOYMENT}`);
  const args = '-f app/deployment.yaml --in-place';
  expect(convert(args, 'kill rename 1').signal).toBe('SIGKILL');
  expect(convert(args).status).toBe(0);
  expect(Object.keys(tree()).toSorted()).toEqual(Object.keys(FILES));
  expect(tree()['app/deployment.yaml']).toContain('kind: StatefulSet');
});

test('Ctrl-C between two files waits for the last one', () => {
  const expected = uninterrupted();
  expect(convert(IN_PLACE, 'interrupt rename 2').status).toBe(0);
  expect(tree()).toEqual(expected);
});

test.each(['writeFile 2', 'writeFile 5', 'rename 1'])(
  'if %s fails, nothing is changed or left behind',
  (call) => {
    const { status, stderr } = convert(IN_PLACE, `fail ${call}`);
    expect([status, stderr]).toEqual([1, expect.stringContaining('No file was changed')]);
    expect(tree()).toEqual(FILES);
  },
);

test('if a later rename fails, it says so, and the note finishes the job', () => {
  const expected = uninterrupted();
  const { status, stderr } = convert(IN_PLACE, 'fail rename 2');
  expect([status, stderr]).toEqual([1, expect.stringContaining('half converted')]);
  followNote('disks');
  expect(tree()).toEqual(expected);
});

test('once the files are restored and the notes deleted, they are converted with the flags given now', () => {
  killBefore('rename 2');
  restore();
  for (const folder of ['app', 'disks']) fs.rmSync(join(cwd, folder, NOTE));
  expect(convert(`${IN_PLACE} --name kb`).status).toBe(0);
  expect(Object.keys(tree()).toSorted()).toEqual(Object.keys(FILES));
  expect(tree()['app/hpa.yaml']).toContain('kind: StatefulSet, name: kb');
});

test('a link with the name of a temporary file is not written through', () => {
  write('outside.txt', 'mine');
  fs.symlinkSync('../outside.txt', join(cwd, 'disks/.claim.yaml.kubectl-storage-new'));
  expect(convert(IN_PLACE).status).toBe(0);
  expect(fs.lstatSync(join(cwd, 'disks/claim.yaml')).isFile()).toBe(true);
  expect(tree()['outside.txt']).toBe('mine');
});
