import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';

const STORAGE = resolve('bin/kubectl-storage.js');
const COMPLETE = resolve('bin/kubectl_complete-storage.js');
const { commands, version } = JSON.parse(readFileSync('oclif.manifest.json', 'utf8'));

const run = (args, program = STORAGE, options = {}) =>
  spawnSync(process.execPath, [program, ...args], {
    cwd: tmpdir(),
    env: { KUBECONFIG: '/dev/null' },
    encoding: 'utf8',
    ...options,
  });

test('with no command and no terminal, the help lists the commands and exit statuses', () => {
  const { status, stdout } = run([]);
  expect(status).toBe(0);
  for (const id of Object.keys(commands)) expect(stdout).toMatch(new RegExp(`^  ${id} +\\w`, 'm'));
  expect(stdout).toMatch(/Exit status:[^]*3\s+refused/);
});

test('--version', () => {
  expect(run(['--version'])).toMatchObject({ status: 0, stdout: expect.stringContaining(`/${version} `) });
});

test('runs with no SHELL as a user that /etc/passwd lacks', () => {
  const noUser = 'data:text/javascript,import os from "node:os"; os.userInfo = () => { throw Error() }';
  const { status } = spawnSync(process.execPath, ['--import', noUser, STORAGE, '--version'], { env: {} });
  expect(status).toBe(0);
});

test('--help lists each command once, under what it is for', () => {
  const { stdout } = run(['--help']);
  const listed = [...stdout.slice(stdout.indexOf('LOOK BEFORE')).matchAll(/^ {2}([a-z]+) {2}/gm)];
  expect(listed.map(([, id]) => id).sort()).toEqual(Object.keys(commands).sort());
  expect(stdout).toMatch(/^FINISH OR UNDO AN OPERATION\n {2}status /m);
});

test('a mistyped command gets a suggestion and no stack trace', () => {
  const { status, stdout, stderr } = run(['verison']);
  expect([status, stdout]).toEqual([2, '']);
  expect(stderr).toContain('Did you mean version?');
  expect(stderr).not.toMatch(/^\s+at /m);
});

test('control sequences in a mistyped word do not reach the terminal', () => {
  expect(run(['\x1b[2Jx']).stderr).not.toContain('\x1b');
});

test.each([
  [['--help'], 0],
  [['nonsense'], 2],
])('%s with nobody reading exits with %i', async (args, status) => {
  const child = spawn(process.execPath, [STORAGE, ...args]);
  child.stdout.destroy();
  child.stderr.destroy();
  expect(await once(child, 'exit')).toEqual([status, null]);
});

test.runIf(existsSync('/dev/full'))('output lost to a full disk is a failure', () => {
  const full = openSync('/dev/full', 'w');
  const { status, stderr } = run(['--help'], STORAGE, { stdio: ['ignore', full, 'pipe'] });
  closeSync(full);
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(/^The output could not be written: ENOSPC.*\n$/),
  ]);
});

test('completion is silent when there is no cluster', () => {
  expect(run(['migrate', '-n', ''], COMPLETE)).toMatchObject({ status: 0, stdout: ':4\n', stderr: '' });
});

test.each([
  ['migrate web --dryrun', 'Did you mean --dry-run?'],
  ['migrate web --claims=both', 'one of: rename, keep'],
  ['migrate web --dry-run', 'No kubeconfig'],
])('%s is a usage error, and one document with -o json', (line, text) => {
  const { status, stdout, stderr } = run([...line.split(' '), '-ojson']);
  expect([status, JSON.parse(stdout).status]).toEqual([2, 'failed']);
  expect(stderr).toContain(text);
});

test('help COMMAND shows its flags', () => {
  expect(run(['help', 'migrate'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('--keep-claim'),
  });
});
