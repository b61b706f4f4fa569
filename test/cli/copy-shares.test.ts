// The copy's script on storage that is no plain disk. Shell functions stand in for what a file server would do.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { COPY_EXIT, STALLED_LINE } from '../../src/steps/copying/protocol.ts';
import { alterUnnoticeably, plantTree } from '../e2e/support/trees.ts';
import { FULL_SUITE } from '../full-suite.ts';
import { IS_ROOT, PRETEND_CHOWN } from '../lab/nodes/ownership.ts';
import { test } from './copy-disks.ts';

const sh = (script, cwd) => execFileSync('sh', ['-ec', script], { cwd, encoding: 'utf8' });
const PASSES = ['trial', 'first', 'final'];

/** chown is refused, as on an EFS access point. */
const EFS = { through: IS_ROOT ? ['setpriv', '--bounding-set=-chown'] : [], before: '' };
/** chown and chmod succeed and do nothing, and every file has the mode 777. */
const SMB = {
  before: `chown() { :; }; chmod() { :; }
    rsync() { command rsync "$@" && case $* in *--dry-run* | --version) ;; *) command chmod -R 777 "$TARGET"/* ;; esac; }
  `,
};

async function expectPasses(disks, options, passes = PASSES) {
  for (const pass of passes)
    expect(await disks.run(pass, options), pass).toMatchObject({ code: 0, stderr: '' });
}

describe.concurrent('on a share that forces', () => {
  test.for([
    ['one owner', EFS, '', ['owners']],
    ['one owner and mode', SMB, '', ['owners', 'modes']],
    ['more than was accepted', SMB, 'owners', ['modes']],
  ])('%s, the trial names the loss', async ([, share, DISCARD, causes], { disks }) => {
    expect(await disks.run('trial', { ...share, DISCARD })).toMatchObject({
      code: COPY_EXIT.noOwners,
      causes,
    });
    expect(fs.readdirSync(disks.target)).toEqual([]);
  });

  test.runIf(IS_ROOT)('one owner, the copy keeps all else but setuid bits', async ({ disks }) => {
    await plantTree(disks.source);
    fs.rmSync(join(disks.source, 'nothing'));
    await expectPasses(disks, { ...EFS, DISCARD: 'owners' });
    expect(sh(`stat -c '%u %a %h' 'two words' deep/er/file plain`, disks.target)).toBe(
      '0 750 1\n0 644 1\n0 644 2\n',
    );
    expect(sh('getfattr --only-values -n user.note plain', disks.target)).toBe('kept');
  });

  test.for(['acls', 'acls,xattrs,hard-links,special-files,times'])(
    'one owner and mode, and without %s, the contents are still verified',
    async (more, { disks }) => {
      sh('echo the first text >file; chmod 600 file; ln file linked; mkfifo pipe', disks.source);
      const options = { ...SMB, DISCARD: `owners,modes,${more}` };
      await disks.age();
      await expectPasses(disks, options, ['trial', 'first']);
      await alterUnnoticeably(disks.target, 'file');
      expect(await disks.run('final', options)).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('repairing'),
      });
      expect(sh('cat file linked', disks.target)).toBe('the first text\n'.repeat(2));
      expect(fs.existsSync(join(disks.target, 'pipe'))).toBe(more === 'acls');
    },
  );

  test('no special files, a file or folder that has become one does not stay', async ({ disks }) => {
    const options = { DISCARD: 'special-files' };
    sh('mkdir folder; echo old | tee file kept >folder/file', disks.source);
    await expectPasses(disks, options, ['first']);
    sh('rm -r file folder; mkfifo file folder', disks.source);
    await expectPasses(disks, options, ['final']);
    expect(fs.readdirSync(disks.target)).toEqual(['kept']);
  });

  test.runIf(IS_ROOT)('nothing, owners and modes are kept although they may be lost', async ({ disks }) => {
    sh('echo text >file; chown 70:71 file; chmod 4750 file', disks.source);
    await expectPasses(disks, { DISCARD: 'owners,modes,acls' });
    await disks.expectSame();
  });

  test('one case, names that differ only in case are refused before anything is copied', async ({
    disks,
  }) => {
    sh('mkdir Docs docs; echo one >Docs/a; echo two >docs/b', disks.source);
    fs.symlinkSync('.kubectl-storage-trial', join(disks.target, '.KUBECTL-STORAGE-TRIAL'));
    expect(await disks.run('first', { ...SMB, DISCARD: 'owners,modes,acls' })).toMatchObject({
      code: COPY_EXIT.namesCollide,
      stderr: './docs\n',
    });
    expect(fs.readdirSync(disks.target)).toHaveLength(1);
  });

  test('its own rules, the copy fails and names what was refused', async ({ disks }) => {
    const errors = [
      '[generator] symlink "/target/a" -> "b"',
      '[generator] link "/target/c" => d',
      '[generator] mknod "/target/e"',
      '[receiver] rsync_xal_set: lsetxattr("/target/f","user.a")',
      '[receiver] set_acl: sys_acl_set_file(g, ACL_TYPE_ACCESS)',
    ].map((what) => `rsync: ${what} failed: Operation not supported (95)`);
    const before = `rsync() { echo '${errors.join('\n')}' >&2; return 23; }\n`;
    expect(await disks.run('final', { before })).toMatchObject({
      code: 23,
      causes: ['acls', 'xattrs', 'hard-links', 'special-files', 'symlinks'],
    });
  });
});

describe.concurrent('.snapshot on NFS', () => {
  const onNfs = (more = '') => ({
    before: `${PRETEND_CHOWN.replace('stat()', 'own_stat()') || 'own_stat() { command stat "$@"; }'}
      stat() { case $* in '-f -c %t .') echo 6969 ;; ${more} *) own_stat "$@" ;; esac; }
    `,
  });
  const NETAPP = onNfs(`*' .snapshot/hourly.'?) command stat -c '%d %i' . ;;`);

  test("is left alone on both volumes if it has the server's snapshots", async ({ disks }) => {
    sh(
      'mkdir -p .snapshot/hourly.0; head -c 999999 /dev/urandom >.snapshot/hourly.0/old; echo text >file',
      disks.source,
    );
    sh('mkdir -p .snapshot/hourly.1', disks.target);
    await expectPasses(disks, { ...NETAPP, ROOM_KB: '100' });
    expect(sh('find . | sort', disks.target)).toBe('.\n./.snapshot\n./.snapshot/hourly.1\n./file\n');
  });

  test("is copied if it is the user's", async ({ disks }) => {
    sh('mkdir -p .snapshot/hourly.0; echo text >.snapshot/hourly.0/mine', disks.source);
    await expectPasses(disks, onNfs());
    await disks.expectSame();
  });
});

describe.runIf(FULL_SUITE).concurrent('the watchdog', { timeout: 120_000 }, () => {
  const STALL_SECONDS = '15';
  /** Reads a little now and then, and prints nothing, for longer than the limit. */
  const SLOW = 'for i in $(seq 25); do head -c 1 /dev/zero >/dev/null; sleep 1; done';

  test.for(['on one node', 'over the network'])('ends a copy that hangs %s', async (where, { disks }) => {
    fs.writeFileSync(join(disks.source, 'file'), 'text');
    const before = 'rsync() { sleep 600; }\n';
    const { child, ended } = disks.start('final', {
      STALL_SECONDS,
      before,
      ...(where !== 'on one node' && disks.send()),
    });
    await once(child, 'exit');
    // A container's other processes end with its first.
    process.kill(-child.pid, 'SIGKILL');
    expect(await ended).toMatchObject({
      code: COPY_EXIT.stalled,
      stdout: expect.stringContaining(STALLED_LINE),
    });
  });

  test.for(['on one node', 'over the network'])(
    'waits for a long, silent read %s',
    async (where, { disks }) => {
      fs.writeFileSync(join(disks.source, 'file'), 'text');
      // Only the old volume is measured with du, so over the network the receiver has nothing to do meanwhile.
      const bin = join(disks.root, 'slow');
      fs.mkdirSync(bin);
      fs.writeFileSync(join(bin, 'du'), `#!/bin/sh\n${SLOW}\necho 1\n`, { mode: 0o755 });
      const tools = { tools: 'gnu', PATH: `${bin}:${process.env.PATH}` };
      const options = {
        ...tools,
        STALL_SECONDS,
        ROOM_KB: '100',
        ...(where !== 'on one node' && disks.send(tools)),
      };
      await expectPasses(disks, options, ['final']);
      await disks.expectSame();
    },
  );
});
