import { spawnSync } from 'node:child_process';
import { chownSync, cpSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

const CONVERT = ['convert', '-f', resolve('examples/jenkins.yaml')];

/** A copy of the plugin that has run once, with a cache folder of its own. */
function installation() {
  const root = mkdtempSync(join(tmpdir(), 'compile-cache-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const path of ['bin', 'dist', 'package.json', 'oclif.manifest.json'])
    cpSync(path, join(root, path), { recursive: true });
  const run = (KUBECACHEDIR = join(root, 'cache')) => {
    const args = [join(root, 'bin/kubectl-storage.js'), ...CONVERT];
    const { status, stdout, stderr } = spawnSync(process.execPath, args, {
      env: { KUBECACHEDIR },
      encoding: 'utf8',
    });
    return { status, stdout, stderr };
  };
  const first = run();
  expect(first).toMatchObject({ status: 0, stdout: expect.stringContaining('kind: StatefulSet') });
  return { root, run, first, cache: join(root, 'cache/storage-plugin/convert') };
}

test('the second run gives the same result, and leaves the cache as it is', () => {
  const { run, first, cache } = installation();
  const { ino, mode } = statSync(cache);
  expect(mode & 0o777).toBe(0o600);
  expect(run()).toEqual(first);
  expect(statSync(cache).ino).toBe(ino);
});

test.each([
  ['empty', (content) => content.subarray(0, 0)],
  ['cut short', (content) => content.subarray(0, content.length / 2)],
  [
    'altered',
    (content) => Buffer.from(content.toString('latin1').replaceAll('StatefulSet', 'StatefulSat'), 'latin1'),
  ],
])('a cache that is %s is not run, and is replaced', (_, damage) => {
  const { run, first, cache } = installation();
  const damaged = damage(readFileSync(cache));
  writeFileSync(cache, damaged);
  expect(run()).toEqual(first);
  expect(readFileSync(cache).equals(damaged)).toBe(false);
});

test('a release of the same length does not run the code of the one before', () => {
  const { root, run } = installation();
  const program = join(root, 'dist/program.cjs');
  writeFileSync(program, readFileSync(program, 'utf8').replaceAll('-headless', '-headfree'));
  expect(run().stdout).toContain('jenkins-headfree');
});

test.runIf(process.getuid?.() === 0)("another user's cache is not run", () => {
  const { run, cache } = installation();
  chownSync(cache, 1234, 1234);
  run();
  expect(statSync(cache).uid).toBe(0);
});

test('a cache folder that cannot be made changes nothing', () => {
  const { run, first } = installation();
  expect(run('/dev/null/cache')).toEqual(first);
});
