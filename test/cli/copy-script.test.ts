import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { COPY_EXIT, progressOf } from '../../src/steps/copying/protocol.ts';
import { alterUnnoticeably, describeTree, plantTree } from '../e2e/support/trees.ts';
import { IS_ROOT, PRETEND_CHOWN } from '../lab/nodes/ownership.ts';
import { provideCopyTools } from '../lab/tools/copy-tools.ts';
import { findProgram } from '../lab/tools/programs.ts';
import { CopyDisks, KEEPS_CTIME, test, WITH_GNU } from './copy-disks.ts';

/** An ordinary user has no capabilities to drop. */
const without = (capabilities) => ({ through: IS_ROOT ? ['setpriv', `--bounding-set=${capabilities}`] : [] });
const AS_POD = without('-all,+chown,+dac_override,+fowner,+fsetid,+mknod,+setfcap');

const SHRANK = 'read errors mapping "a": No data available (61)';
const DENIED = 'send_files failed to open "a": Permission denied (13)';
const FULL = 'mkdir "a" failed: No space left on device (28)';

async function expectPass(disks, pass, options) {
  const ended = await disks.run(pass, options);
  expect(ended, `the ${pass} pass`).toMatchObject({ code: 0, stderr: '' });
  return ended;
}

describe.concurrent('the script of the copy pod', () => {
  test.for([
    ['on one node', () => AS_POD],
    ["with GNU's tools", () => WITH_GNU],
    ['over the network', (disks) => ({ ...AS_POD, ...disks.send(AS_POD) })],
  ])(
    'copies all metadata %s, and in the downtime reads only what has changed',
    async ([, optionsFor], { disks }) => {
      await plantTree(disks.source);
      const options = optionsFor(disks);
      await disks.age();
      for (const pass of ['trial', 'first']) await expectPass(disks, pass, options);
      fs.rmSync(join(disks.source, 'deep/er'), { recursive: true });
      fs.writeFileSync(join(disks.source, 'deep/er'), 'a file where a folder was');
      const { stdout, result } = await expectPass(disks, 'final', options);
      expect(stdout).not.toContain('repairing');
      for (const line of stdout.trim().split('\n')) expect(progressOf(line), line).toBeDefined();
      // The new file, and the one with a line break in its name, which is never taken on trust.
      expect(result).toMatchObject(
        KEEPS_CTIME ? { method: 'changed', compared: 2, files: 13 } : { method: 'file-system' },
      );
      await disks.expectSame();
    },
  );

  test('gets past names with a backslash', async ({ disks }) => {
    fs.mkdirSync(join(disks.source, 'a\\b'));
    for (const name of ['c\\d', 'a\\b/e', 'f\\']) fs.writeFileSync(join(disks.source, name), name);
    await disks.age();
    for (const pass of ['first', 'final']) await expectPass(disks, pass);
    await disks.expectSame();
  });

  test('compares everything with VERIFY=full', async ({ disks }) => {
    await plantTree(disks.source);
    await expectPass(disks, 'first', { VERIFY: 'full' });
    await alterUnnoticeably(disks.target, 'deep/er/file');
    expect((await expectPass(disks, 'final', { VERIFY: 'full' })).result).toMatchObject({
      method: 'asked',
      compared: 13,
      files: 13,
    });
    await disks.expectSame();
  });

  test.for([
    ['changed', 'on one node'],
    ['full', 'on one node'],
    ['changed', 'over the network'],
    ['full', 'over the network'],
  ])("with VERIFY=%s %s, copies and compares rsync's own attributes", async ([VERIFY, where], { disks }) => {
    const setAttribute = (side, ...args) => execFileSync('setfattr', args, { cwd: disks[side] });
    const [STAT, ACL] = ['user.rsync.%stat', 'user.rsync.%aacl'];
    for (const name of ['changed', 'removed', 'added', 'damaged'])
      fs.writeFileSync(join(disks.source, name), name);
    setAttribute('source', '-n', STAT, '-v', '100600 0,0 70:70', 'changed', 'removed', 'damaged');
    const options = { VERIFY, ...(where === 'over the network' && disks.send()) };
    await disks.age();
    await expectPass(disks, 'first', options);
    expect((await describeTree(disks.target)).attributes).toEqual(
      (await describeTree(disks.source)).attributes,
    );
    setAttribute('source', '-n', STAT, '-v', '100644 0,0 71:71', 'changed');
    setAttribute('source', '-x', STAT, 'removed');
    setAttribute('source', '-n', ACL, '-v', 'entries', 'added');
    // Takes an attribute from the copy just before it is first verified.
    const before = `${PRETEND_CHOWN}
      rsync() {
        case $* in *--itemize-changes*) mkdir once 2>/dev/null && setfattr -x '${STAT}' "$TARGET/damaged" ;; esac
        command rsync "$@"
      }
    `;
    expect((await expectPass(disks, 'final', { ...options, before })).stdout).toContain('repairing');
    await disks.expectSame();
  });

  test.runIf(fs.existsSync('/dev/shm')).for(['source', 'target'])(
    'compares everything if the %s is on another file system',
    async (side, { disks }) => {
      const other = new CopyDisks('/dev/shm');
      try {
        disks[side] = other[side];
        fs.writeFileSync(join(disks.source, 'file'), 'text');
        await disks.age();
        await expectPass(disks, 'first');
        expect((await expectPass(disks, 'final')).result).toEqual({
          method: 'file-system',
          compared: 1,
          files: 1,
          comparedBytes: 4,
          bytes: 4,
        });
      } finally {
        other.remove();
      }
    },
  );

  test.runIf(KEEPS_CTIME)(
    'repeats a final pass without reading, unless a file has changed',
    async ({ disks }) => {
      fs.writeFileSync(join(disks.source, 'file'), 'the first text');
      const EARLIER = (await expectPass(disks, 'final')).result.digest;
      expect((await expectPass(disks, 'final', { EARLIER })).result).toMatchObject({ compared: 0, files: 1 });
      await alterUnnoticeably(disks.source, 'file');
      expect((await expectPass(disks, 'final', { EARLIER })).result).toMatchObject({ compared: 1 });
      await disks.expectSame();
    },
  );

  test.for([
    ['removes an empty lost+found that the source lacks', false],
    ['leaves an empty lost+found that the source has too', true],
  ])('%s', async ([, has], { disks }) => {
    for (const side of has ? ['source', 'target'] : ['target']) fs.mkdirSync(join(disks[side], 'lost+found'));
    fs.writeFileSync(join(disks.source, 'file'), 'text');
    for (const pass of ['trial', 'final']) await expectPass(disks, pass);
    expect(fs.readdirSync(disks.target)).toEqual(fs.readdirSync(disks.source));
  });

  test('copies files that were recovered into lost+found, and sees them go', async ({ disks }) => {
    fs.mkdirSync(join(disks.source, 'lost+found'));
    fs.writeFileSync(join(disks.source, 'lost+found/#12'), 'recovered');
    await expectPass(disks, 'final');
    expect(fs.readFileSync(join(disks.target, 'lost+found/#12'), 'utf8')).toBe('recovered');
    fs.renameSync(join(disks.source, 'lost+found/#12'), join(disks.source, 'found'));
    await expectPass(disks, 'final');
    expect(fs.readdirSync(join(disks.target, 'lost+found'))).toEqual([]);
  });

  test.for(['source', 'target'])(
    'mends a change in the %s that kept size and time',
    async (side, { disks }) => {
      await plantTree(disks.source);
      await disks.age();
      await expectPass(disks, 'first');
      await alterUnnoticeably(disks[side], 'deep/er/file');
      expect((await expectPass(disks, 'final')).stdout).toContain('repairing');
      await disks.expectSame();
    },
  );

  test.for(['the same', 'other'])('parts hard links that now hold %s bytes', async (bytes, { disks }) => {
    await plantTree(disks.source);
    await disks.run('first');
    const [plain, linked] = ['plain', 'deep/linked'].map((name) => join(disks.source, name));
    execFileSync('cp', ['-a', '--remove-destination', '--no-preserve=links', plain, `${linked}~`]);
    fs.renameSync(`${linked}~`, linked);
    if (bytes === 'other') fs.appendFileSync(linked, 'more');
    await expectPass(disks, 'final');
    await disks.expectSame();
  });

  test.for(['first', 'final'])('fails the %s pass on an unreadable file', async (pass, { disks }) => {
    fs.writeFileSync(join(disks.source, 'file'), 'text', { mode: 0 });
    const result = await disks.run(pass, without('-dac_override,-dac_read_search'));
    expect(result).toMatchObject({ code: 23, stderr: expect.stringMatching(/Permission denied/) });
  });

  test.for([
    { pass: 'first', statuses: [24], code: 0 },
    { pass: 'first', statuses: [23], says: SHRANK, code: 0 },
    { pass: 'first', statuses: [23], says: 'readlink_stat(a/b) failed: Not a directory (20)', code: 0 },
    { pass: 'first', statuses: [23], says: 'readlink(a) failed: Invalid argument (22)', code: 0 },
    { pass: 'first', statuses: [23, 23, 0], says: DENIED, code: 0 },
    { pass: 'first', statuses: [23, 23, 12], says: DENIED, code: 12 },
    { pass: 'first', statuses: [23, 23, 23], says: `${FULL}\n${`${SHRANK}\n`.repeat(9)}`, code: 23 },
    { pass: 'first', statuses: [11, 11, 11, 11, 11, 11], code: 11 },
    { pass: 'final', statuses: [23], says: SHRANK, code: 23 },
    { pass: 'final', statuses: [24], code: 24 },
    { pass: 'final', statuses: [11, 0], code: 0 },
    { pass: 'final', statuses: [11, 11], code: 11 },
  ])(
    'ends the $pass pass with $code if rsync exits with $statuses and says $says',
    async ({ pass, statuses, says = '', code }, { disks }) => {
      fs.writeFileSync(join(disks.source, 'file'), 'text');
      const before = `
        rsync() {
          command rsync "$@" || return
          case $* in *--info=progress2*) ;; *) return 0 ;; esac
          printf . >>attempts
          printf %s '${says}' >&2
          return "$(echo '${statuses.join()}' | cut -d , -f "$(wc -c <attempts)")"
        }
      `;
      expect(await disks.run(pass, { before })).toMatchObject({ code });
      expect(fs.readFileSync(join(disks.root, 'attempts'), 'utf8')).toHaveLength(statuses.length);
    },
  );

  test('repairs a file that the first pass left torn, with the size and time of its original', async ({
    disks,
  }) => {
    fs.writeFileSync(join(disks.source, 'file'), 'whole');
    await disks.age();
    const before = `
      rsync() {
        command rsync "$@" || return
        case $* in *--dry-run* | --version) return 0 ;; esac
        printf 'wh\\0\\0\\0' >"$TARGET/file" && command -p touch -r "$SOURCE/file" "$TARGET/file"
        echo '${SHRANK}' >&2
        return 23
      }
    `;
    expect(await disks.run('first', { before })).toMatchObject({ code: 0 });
    expect(fs.readFileSync(join(disks.target, 'file'), 'utf8')).toBe('wh\0\0\0');
    await expectPass(disks, 'final');
    await disks.expectSame();
  });

  test.runIf(KEEPS_CTIME)('compares everything if a name does not fit in the list', async ({ disks }) => {
    for (const name of ['plain', 'with \x01']) fs.writeFileSync(join(disks.source, name), 'text');
    expect((await expectPass(disks, 'final')).result).toMatchObject({
      method: 'listing',
      compared: 2,
      files: 2,
    });
    await disks.expectSame();
  });

  test('fails rather than trust a comparison whose report was lost', async ({ disks }) => {
    fs.writeFileSync(join(disks.source, 'file'), 'text');
    const before = 'awk() { case $* in *differences.awk*) return 2 ;; esac; command awk "$@"; }\n';
    expect(await disks.run('final', { before })).toMatchObject({ code: 2, result: undefined });
  });

  test('fails the trial where chown does, and leaves nothing behind', async ({ disks }) => {
    expect(await disks.run('trial', { ...without('-chown'), before: '' })).toMatchObject({
      code: COPY_EXIT.noOwners,
    });
    expect(fs.readdirSync(disks.target)).toEqual([]);
  });

  test('fails the trial without rsync', async ({ disks }) => {
    const PATH = join(disks.root, 'bin');
    fs.mkdirSync(PATH);
    for (const tool of ['sh', 'cat', 'mktemp', 'rm', 'env', 'busybox'])
      fs.symlinkSync(findProgram(tool), join(PATH, tool));
    expect(await disks.run('trial', { PATH })).toMatchObject({ code: COPY_EXIT.noTool });
  });

  test('fails the trial of a volume that holds files', async ({ disks }) => {
    fs.writeFileSync(join(disks.target, '.theirs'), '');
    expect(await disks.run('trial')).toMatchObject({ code: COPY_EXIT.notEmpty });
  });

  test('copies nothing that does not fit, and counts a sparse file by what it takes', async ({ disks }) => {
    await plantTree(disks.source);
    expect(await disks.run('first', { ROOM_KB: '20' })).toMatchObject({ code: COPY_EXIT.tooSmall });
    expect(fs.readdirSync(disks.target)).toEqual([]);
    await expectPass(disks, 'first', { ROOM_KB: '1024' });
  });

  test('does not copy an empty volume over a first pass', async ({ disks }) => {
    fs.writeFileSync(join(disks.source, 'file'), 'text');
    await disks.run('first');
    const SOURCE = join(disks.root, 'empty');
    fs.mkdirSync(SOURCE);
    expect(await disks.run('final', { SOURCE })).toMatchObject({ code: COPY_EXIT.emptied });
    expect(fs.readFileSync(join(disks.target, 'file'), 'utf8')).toBe('text');
  });

  test('gets nothing from a sender that has another key', async ({ disks }) => {
    fs.writeFileSync(join(disks.source, 'file'), 'text');
    const KEYS = join(disks.root, 'other');
    fs.mkdirSync(KEYS);
    fs.writeFileSync(join(KEYS, 'key'), `copy:${'0'.repeat(64)}\n`);
    const options = disks.send();
    await expectPass(disks, 'trial', options);
    expect(await disks.run('final', { ...options, KEYS })).toMatchObject({ code: COPY_EXIT.blocked });
    expect(fs.readdirSync(disks.target)).toEqual([]);
  });
});

describe.runIf(IS_ROOT).concurrent("the script, as the application's user,", () => {
  /** As the kubelet leaves two volumes under an fsGroup. */
  async function asOwner(disks) {
    await provideCopyTools(join(disks.root, 'bin'));
    fs.mkdirSync(join(disks.source, 'folder'));
    fs.writeFileSync(join(disks.source, 'folder/file'), 'text', { mode: 0o600 });
    execFileSync(
      'sh',
      ['-c', 'chown -R 1000:2000 source; chown 0:2000 source target; chmod 2775 target; chmod 2770 source'],
      { cwd: disks.root },
    );
    const through = ['setpriv', '--reuid=1000', '--regid=1000', '--groups=2000'];
    return { through, AS_OWNER: 'yes', PATH: `${disks.root}/bin:${process.env.PATH}` };
  }

  test("copies all but the top folder's mode", async ({ disks }) => {
    const options = await asOwner(disks);
    await disks.age();
    for (const pass of ['trial', 'first', 'final']) await expectPass(disks, pass, options);
    expect(fs.readdirSync(disks.target)).toEqual(['folder']);
    expect(await describeTree(join(disks.target, 'folder'))).toEqual(
      await describeTree(join(disks.source, 'folder')),
    );
  });

  test('replaces a read-only file that has changed since the first pass', async ({ disks }) => {
    const options = await asOwner(disks);
    const replace = (text) =>
      execFileSync('sh', ['-c', `rm -f key; echo ${text} >key; chown 1000:2000 key; chmod 444 key`], {
        cwd: disks.source,
      });
    // rsync 3.5 opens such a file after all, so this refuses as the versions before it do.
    const before = `rsync() {
      case $* in *--dry-run*) ;; *--inplace*) [ -e "$TARGET/key" ] && [ ! -w "$TARGET/key" ] &&
        echo 'rsync: [receiver] open "/target/key" failed: Permission denied (13)' >&2 && return 23 ;; esac
      command rsync "$@"
    }\n`;
    replace('old');
    await expectPass(disks, 'first', options);
    replace('newer');
    await expectPass(disks, 'final', { ...options, before });
    expect(fs.readFileSync(join(disks.target, 'key'), 'utf8')).toBe('newer\n');
  });

  test('passes over the lost+found that mkfs has made on both volumes', async ({ disks }) => {
    const options = await asOwner(disks);
    for (const cwd of [disks.source, disks.target])
      execFileSync('sh', ['-c', 'mkdir -m 700 lost+found; touch -d @1700000000 lost+found'], { cwd });
    for (const pass of ['trial', 'first', 'final']) await expectPass(disks, pass, options);
    expect(fs.readFileSync(join(disks.target, 'folder/file'), 'utf8')).toBe('text');
  });

  test('says so if the top folder is closed to it', async ({ disks }) => {
    const options = await asOwner(disks);
    fs.chmodSync(disks.target, 0o755);
    expect(await disks.run('trial', options)).toMatchObject({
      code: COPY_EXIT.unwritable,
      causes: ['unwritable'],
    });
  });

  test.for([
    ['a file that it cannot read', 'echo secret >other; chmod 600 other'],
    ['a folder that it cannot enter', 'mkdir -m 700 other; echo secret >other/file'],
    ['what is in lost+found', 'mkdir -m 700 lost+found; echo found >lost+found/1'],
    ['a file that only its group may read', 'echo secret >other; chmod 040 other'],
  ])('fails rather than skip %s', async ([, script], { disks }) => {
    const options = await asOwner(disks);
    execFileSync('sh', ['-c', script], { cwd: disks.source });
    expect(await disks.run('final', options)).toMatchObject({ code: 23, result: undefined });
  });
});
