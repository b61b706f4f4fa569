import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test as base, describe, expect } from 'vitest';
import { COPY_SCRIPT } from '../../src/operations/move/copy-script.ts';
import { COPY_EXIT, progressOf } from '../../src/steps/shared/copy-protocol.ts';
import { alterUnnoticeably, describeTree, plantTree } from '../e2e/support/trees.ts';
import { IS_ROOT, PRETEND_CHOWN } from '../lab/nodes/ownership.ts';

const test = base.extend<{ disks }>({
  async disks({ task }, use) {
    const root = fs.mkdtempSync(join(tmpdir(), `copy ${task.id}-`));
    const [source, target] = ['source', 'target'].map((name) => join(root, name));
    for (const folder of [source, target]) fs.mkdirSync(folder);
    await plantTree(source);
    const { PATH } = process.env;
    const run = (PASS, { without = '', ...more } = {}) =>
      new Promise((resolve) => {
        const env = { PATH, PASS, SOURCE: source, TARGET: target, ROOM_KB: '', ...more };
        const [program, ...args] = [
          // An ordinary user has no capabilities to drop.
          ...(without && IS_ROOT ? ['setpriv', `--bounding-set=${without}`] : []),
          'sh',
          '-c',
          (without === '-chown' ? '' : PRETEND_CHOWN) + COPY_SCRIPT,
        ];
        execFile(program, args, { env }, (error, stdout, stderr) =>
          resolve({ code: error?.code ?? 0, stdout, stderr }),
        );
      });
    const expectSame = async () => expect(await describeTree(target)).toEqual(await describeTree(source));
    await use({ source, target, run, expectSame });
    fs.rmSync(root, { recursive: true });
  },
});

describe.concurrent('the script of the copy pod', () => {
  test("copies all metadata with only the pod's capabilities, and leaves the target's lost+found", async ({
    disks,
  }) => {
    const without = '-all,+chown,+dac_override,+fowner,+fsetid,+mknod,+setfcap';
    fs.mkdirSync(join(disks.target, 'lost+found'));
    fs.rmdirSync(join(disks.source, 'lost+found'));
    for (const pass of ['trial', 'first'])
      expect(await disks.run(pass, { without })).toMatchObject({ code: 0, stderr: '' });
    fs.rmSync(join(disks.source, 'deep/er'), { recursive: true });
    fs.writeFileSync(join(disks.source, 'deep/er'), 'a file where a folder was');
    const { code, stdout } = await disks.run('final', { without });
    expect(code).toBe(0);
    expect(stdout).toContain('progress: 0 of 25 in 0');
    expect(stdout).not.toContain('repairing');
    for (const line of stdout.trim().split('\n')) expect(progressOf(line), line).toBeDefined();
    await disks.expectSame();
    expect(fs.existsSync(join(disks.target, 'lost+found'))).toBe(true);
  });

  test('copies files that were recovered into lost+found', async ({ disks }) => {
    fs.writeFileSync(join(disks.source, 'lost+found/#12'), 'recovered');
    expect(await disks.run('final')).toMatchObject({ code: 0 });
    expect(fs.readFileSync(join(disks.target, 'lost+found/#12'), 'utf8')).toBe('recovered');
  });

  test.for(['source', 'target'])(
    'mends a change in the %s that kept size and time',
    async (side, { disks }) => {
      await disks.run('first');
      await alterUnnoticeably(disks[side], 'deep/er/file');
      expect(await disks.run('final')).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('repairing'),
      });
      await disks.expectSame();
    },
  );

  test.for(['the same', 'other'])('parts hard links that now hold %s bytes', async (bytes, { disks }) => {
    await disks.run('first');
    const [plain, linked] = ['plain', 'deep/linked'].map((name) => join(disks.source, name));
    await new Promise((resolve) =>
      execFile('cp', ['-a', '--remove-destination', '--no-preserve=links', plain, `${linked}~`], resolve),
    );
    fs.renameSync(`${linked}~`, linked);
    if (bytes === 'other') fs.appendFileSync(linked, 'more');
    expect(await disks.run('final')).toMatchObject({ code: 0 });
    await disks.expectSame();
  });

  test.for(['first', 'final'])('fails the %s pass on an unreadable file', async (pass, { disks }) => {
    fs.chmodSync(join(disks.source, 'deep/er/file'), 0);
    const result = await disks.run(pass, { without: '-dac_override,-dac_read_search' });
    expect(result).toMatchObject({ code: 23, stderr: expect.stringMatching(/Permission denied/) });
  });

  test('fails the trial where chown does, and leaves nothing behind', async ({ disks }) => {
    expect(await disks.run('trial', { without: '-chown' })).toMatchObject({ code: COPY_EXIT.noOwners });
    expect(fs.readdirSync(disks.target)).toEqual([]);
  });

  test('fails the trial without rsync', async ({ disks }) => {
    const PATH = join(disks.target, '../bin');
    fs.mkdirSync(PATH);
    for (const tool of ['sh', 'mktemp', 'rm']) fs.symlinkSync(`/bin/${tool}`, join(PATH, tool));
    expect(await disks.run('trial', { PATH })).toMatchObject({ code: COPY_EXIT.noTool });
  });

  test('fails the trial of a volume that holds files', async ({ disks }) => {
    fs.writeFileSync(join(disks.target, '.theirs'), '');
    expect(await disks.run('trial')).toMatchObject({ code: COPY_EXIT.notEmpty });
  });

  test('copies nothing that does not fit, and counts a sparse file by what it takes', async ({ disks }) => {
    expect(await disks.run('first', { ROOM_KB: '20' })).toMatchObject({ code: COPY_EXIT.tooSmall });
    expect(fs.readdirSync(disks.target)).toEqual([]);
    expect(await disks.run('first', { ROOM_KB: '1024' })).toMatchObject({ code: 0 });
  });

  test('does not copy an empty volume over a first pass', async ({ disks }) => {
    await disks.run('first');
    const SOURCE = join(disks.source, 'empty');
    expect(await disks.run('final', { SOURCE })).toMatchObject({ code: COPY_EXIT.emptied });
    await disks.expectSame();
  });
});
