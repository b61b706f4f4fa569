import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { describe, expect } from 'vitest';
import { discardPartial, partialPathOf, publish } from '../../src/steps/copying/archives/partial.ts';
import { Omissions } from '../../src/steps/copying/archives/entries.ts';
import { measure, membersOf } from '../../src/steps/copying/archives/sources.ts';
import { END_OF_ARCHIVE, headersOf } from '../../src/steps/copying/archives/tar-write.ts';
import { exportToFile, exportToStream } from '../../src/steps/copying/archives/to-archive.ts';
import { exportToFolder } from '../../src/steps/copying/archives/to-folder.ts';
import { importToVolume } from '../../src/steps/copying/archives/to-volume.ts';
import { alterUnnoticeably, describeTree, plantTree } from '../e2e/support/trees.ts';
import { FULL_SUITE } from '../full-suite.ts';
import { IS_ROOT } from '../lab/nodes/ownership.ts';
import { findProgram } from '../lab/tools/programs.ts';
import { test, WITH_GNU } from './copy-disks.ts';
import { LocalVolume, withoutAttributeTools } from './copy-sessions.ts';

const MB = 2 ** 20;
/** Each of these tests flushes the file system that all of them write to. */
const PATIENT = { timeout: 240_000 };
const full = test.runIf(FULL_SUITE);
const from = (disks, options?) => new LocalVolume(disks, 'send', options);
const into = (disks, options?) => new LocalVolume(disks, 'receive', options);
const archiveOf = (disks) => ({ kind: 'archive', path: join(disks.root, 'data.tar') });
const piped = (bytes) => ({ kind: 'stream', stream: Readable.from([bytes]) });

const inLatin1 = (folder, name) => Buffer.concat([Buffer.from(folder), Buffer.from(`/${name}`, 'latin1')]);

async function plant({ source }) {
  await plantTree(source);
  const long = join(source, 'long'.repeat(30), 'é'.repeat(100));
  fs.mkdirSync(long, { recursive: true });
  for (const name of ["it's", 'back\\nslash', 'ends\n']) fs.writeFileSync(join(long, name), name);
  fs.symlinkSync(`../${'far/'.repeat(40)}away\n`, join(long, 'link'));
  fs.writeFileSync(join(source, 'large'), randomBytes(5 * MB + 1), { mode: 0o440 });
  if (IS_ROOT) fs.chownSync(join(source, 'large'), 1000670000, 1000670001);
}

async function expectSameEntries(copy, original, except = []) {
  const skipped = ['lab.log', ...except];
  expect((await describeTree(copy, skipped)).entries).toEqual(
    (await describeTree(original, skipped)).entries,
  );
}

async function streamed(volume, options = {}) {
  const stream = new PassThrough();
  const bytes = buffer(stream);
  const outcome = await exportToStream(volume, stream, options).catch((error) => error);
  stream.end();
  return { outcome, bytes: await bytes };
}

describe.concurrent('an archive', PATIENT, () => {
  test.for([['BusyBox', {}], ...(FULL_SUITE ? [['GNU', WITH_GNU]] : [])])(
    "takes a volume to another with all its metadata, with %s's tools",
    async ([, options], { disks }) => {
      await plant(disks);
      const archive = archiveOf(disks);
      const exported = await exportToFile(from(disks, options), archive.path, {});
      expect(exported).toMatchObject({ files: 16, changed: 0, notes: [expect.stringContaining('holes')] });
      expect(await importToVolume(into(disks, options), archive)).toEqual({ ...exported, notes: [] });
      await disks.expectSame();
    },
  );

  full.for([
    ['tar', '--xattrs-include=*'],
    ['bsdtar', '--acls'],
  ])('is read by %s', async ([program, flag], { disks, skip }) => {
    if (!findProgram(program)) skip(`needs ${program}`);
    await plant(disks);
    fs.rmSync(join(disks.source, 'sparse'));
    const { bytes } = await streamed(from(disks));
    const args = ['-xpf', '-', '--numeric-owner', '--xattrs', flag, '-C', disks.target];
    execFileSync(program, args, { input: bytes });
    await expectSameEntries(disks.target, disks.source);
  });

  full.for([
    ['tar', '--format=gnu --gzip', '--sparse'],
    ['tar', '--format=pax', '--sparse'],
    ['bsdtar', '--format=pax --no-read-sparse', '--read-sparse'],
  ])('is read from %s %s, but not with %s', async ([program, flags, sparse], { disks, skip }) => {
    if (!findProgram(program)) skip(`needs ${program}`);
    const long = join(disks.source, 'long'.repeat(30), 'é'.repeat(100));
    fs.mkdirSync(long, { recursive: true });
    fs.writeFileSync(join(long, 'sparse'), 'start');
    fs.truncateSync(join(long, 'sparse'), 16 * MB);
    fs.linkSync(join(long, 'sparse'), join(long, 'again'));
    fs.symlinkSync('far/'.repeat(40), join(long, 'link'));
    const archive = archiveOf(disks);
    const pack = (...more) =>
      execFileSync(program, [...flags.split(' '), ...more, '-cf', archive.path, '-C', disks.source, '.'], {
        stdio: 'pipe',
        env: { ...process.env, LC_ALL: 'C.UTF-8' },
      });
    pack();
    expect((await measure(archive)).diskBytes).toBeLessThan(MB);
    await importToVolume(into(disks), archive);
    await expectSameEntries(disks.target, disks.source);
    pack(sparse);
    await expect(measure(archive)).rejects.toThrow('has a sparse file');
  });

  full('keeps apart names that differ only in bytes that are not UTF-8', async ({ disks }) => {
    const names = ['caf\xe8', 'caf\xe9', 'caf\xef\xbf\xbd'];
    for (const name of names) fs.writeFileSync(inLatin1(disks.source, name), name);
    fs.symlinkSync(Buffer.from(names[0], 'latin1'), join(disks.source, 'link'));
    await importToVolume(into(disks), piped((await streamed(from(disks))).bytes));
    expect(names.map((name) => fs.readFileSync(inLatin1(disks.target, name), 'utf8'))).toEqual(names);
    expect(fs.readlinkSync(join(disks.target, 'link'), 'latin1')).toBe(names[0]);
  });

  full('names the attributes that an image without their tools cannot keep', async ({ disks }) => {
    await plant(disks);
    const { bytes } = await streamed(from(disks));
    withoutAttributeTools(disks);
    for (const { notes } of [
      (await streamed(from(disks))).outcome,
      await importToVolume(into(disks), piped(bytes)),
    ]) {
      expect(notes.join()).toMatch(/"user.note", which takes an --image with getfattr and setfattr \([23]/);
      expect(notes.join()).toContain('"system.posix_acl_default"');
    }
  });

  full('goes on at the very byte after each lost connection, on stdout and on stdin', async ({ disks }) => {
    await plant(disks);
    const cuts = [100, 3000, 20_000, MB, 3 * MB + 7];
    const [source, target] = [from(disks), into(disks)].map((volume) =>
      Object.assign(volume, { cuts: [...cuts] }),
    );
    const { outcome, bytes } = await streamed(source);
    expect(outcome).toMatchObject({ changed: 0 });
    await importToVolume(target, piped(bytes));
    expect([source.cuts, target.cuts]).toEqual([[], []]);
    await disks.expectSame();
  });

  full.for([
    ['changes', (file) => fs.writeFileSync(file, 'other'), ['a', 'b', 'link']],
    ['vanishes', (file) => fs.rmSync(file), ['b']],
  ])('has no end if a file %s meanwhile, unless it is live', async ([, change, names], { disks }) => {
    for (const isLive of [false, true]) {
      for (const name of ['a', 'b']) fs.writeFileSync(join(disks.source, name), name);
      fs.rmSync(join(disks.source, 'link'), { force: true });
      fs.linkSync(join(disks.source, 'a'), join(disks.source, 'link'));
      const both = (name) =>
        name === 'pack_files' && ['a', 'link'].forEach((one) => change(join(disks.source, one)));
      const { outcome, bytes } = await streamed(Object.assign(from(disks), { before: both }), { isLive });
      const imported = importToVolume(into(disks), piped(bytes));
      if (isLive) {
        expect(outcome.files - outcome.changed, 'the files that matched').toBe(1);
        await imported;
      } else {
        expect(outcome.message).toContain('differs from the checksums');
        await expect(imported).rejects.toThrow('cut short');
      }
    }
    expect(fs.readdirSync(disks.target).sort()).toEqual(names);
  });

  full('gets past a file that shrinks while it is read, if it is live', async ({ disks }) => {
    const names = ['a', 'b', 'c'];
    for (const name of names) fs.writeFileSync(join(disks.source, name), randomBytes(8 * MB));
    const volume = from(disks);
    const pass = volume.pass.bind(volume);
    // The pipe holds much less than a file, so tar is still at the first one.
    volume.pass = (chunk) => {
      const first = names.find(
        (name) => chunk.toString('latin1', 0, 4) === `./${name}\0` && chunk.length > 500,
      );
      if (first && volume.carried < MB) fs.truncateSync(join(disks.source, first), 4 * MB);
      return pass(chunk);
    };
    const { outcome, bytes } = await streamed(volume, { isLive: true });
    expect(outcome).toMatchObject({ files: 3, changed: 1 });
    expect(await importToVolume(into(disks), piped(bytes))).toMatchObject({ files: 3 });
  });

  full('writes nothing through a link that an earlier attempt has left', async ({ disks }) => {
    const entry = { mode: 0o644, uid: process.getuid(), gid: process.getgid(), mtime: 1, size: 0 };
    const archive = (one) => piped(Buffer.concat([headersOf({ ...entry, ...one }), END_OF_ARCHIVE]));
    await importToVolume(into(disks), archive({ type: 'SymbolicLink', path: 'way', link: disks.source }));
    await importToVolume(into(disks), archive({ type: 'File', path: 'way/file' }));
    expect(fs.readdirSync(disks.source)).toEqual([]);
    expect(fs.readdirSync(disks.target, { recursive: true })).toEqual(['way', 'way/file']);
  });

  test.runIf(IS_ROOT && FULL_SUITE)(
    "is unpacked by the application's user, who says so",
    async ({ disks }) => {
      fs.mkdirSync(join(disks.source, 'closed'));
      fs.writeFileSync(join(disks.source, 'closed/large'), randomBytes(5 * MB), { mode: 0o400 });
      fs.writeFileSync(join(disks.source, 'program'), 'text');
      fs.chmodSync(join(disks.source, 'program'), 0o4777);
      fs.chmodSync(join(disks.source, 'closed'), 0o500);
      fs.chmodSync(disks.target, 0o777);
      const { bytes } = await streamed(from(disks));
      const through = ['setpriv', '--reuid=70', '--regid=70', '--clear-groups'];
      const { notes } = await importToVolume(into(disks, { AS_OWNER: 'yes', through }), piped(bytes));
      expect(notes).toEqual([expect.stringContaining('Not kept: owners')]);
      expect(fs.statSync(join(disks.target, 'closed/large'))).toMatchObject({ uid: 70, mode: 0o100400 });
    },
  );
});

describe.concurrent('a local folder', PATIENT, () => {
  test.for(['a', 'new'])('is refused if its file "%s" is written after its turn', async (name, { disks }) => {
    for (const one of ['a', 'z']) fs.writeFileSync(join(disks.source, one), 'old');
    const { ctimeMs } = fs.statSync(join(disks.source, 'z'));
    const read = async () => {
      for await (const { entry } of membersOf({ kind: 'folder', path: disks.source }, new Omissions())) {
        if (entry.path !== 'z') continue;
        // Two changes in one tick of the clock have the same ctime.
        do {
          fs.rmSync(join(disks.source, 'new'), { force: true });
          fs.writeFileSync(join(disks.source, name), 'new');
        } while (fs.statSync(join(disks.source, name)).ctimeMs === ctimeMs);
      }
    };
    await expect(read()).rejects.toThrow('changed while the folder was read');
  });

  test('gets a lost+found whose only file is named by a line break', async ({ disks }) => {
    fs.mkdirSync(join(disks.source, 'lost+found'), { recursive: true });
    fs.writeFileSync(join(disks.source, 'lost+found/\n'), 'found');
    await exportToFolder(from(disks), disks.target, {});
    expect(fs.readFileSync(join(disks.target, 'lost+found/\n'), 'utf8')).toBe('found');
  });

  test('parts two names that the volume has parted since the first pass', async ({ disks }) => {
    const [a, b] = ['a', 'b'].map((name) => join(disks.source, name));
    fs.writeFileSync(a, 'text');
    fs.linkSync(a, b);
    await exportToFolder(from(disks), disks.target, {});
    fs.rmSync(b);
    fs.writeFileSync(b, 'text', { mode: 0o600 });
    await exportToFolder(from(disks), disks.target, {});
    expect(fs.statSync(join(disks.target, 'a'))).toMatchObject({ nlink: 1, mode: fs.statSync(a).mode });
    expect(fs.statSync(join(disks.target, 'b'))).toMatchObject({ nlink: 1, mode: 0o100600 });
  });

  full('takes a volume to another, and says what it cannot keep', async ({ disks }) => {
    await plant(disks);
    const folder = { kind: 'folder', path: join(disks.root, 'folder') };
    const { notes } = await exportToFolder(from(disks), folder.path, {});
    expect(notes.join()).toMatch(/"user.note", which a local folder does not get.*FIFOs.*"fifo"/);
    await expectSameEntries(folder.path, disks.source, ['fifo']);
    await importToVolume(into(disks), folder);
    await expectSameEntries(disks.target, disks.source, ['fifo']);
  });

  full.for([
    ['out of a volume', from, (volume, disks) => exportToFolder(volume, disks.target, {})],
    [
      'into a volume',
      into,
      (volume, disks) => importToVolume(volume, { kind: 'folder', path: disks.source }),
    ],
  ])('continues an interrupted copy %s with what is missing or wrong', async ([, open, copy], { disks }) => {
    for (const name of ['a', 'b', 'c', 'd']) fs.writeFileSync(join(disks.source, name), randomBytes(12 * MB));
    const interrupted = Object.assign(open(disks), { cuts: [40 * MB], isPatient: false });
    await expect(copy(interrupted, disks)).rejects.toThrow('was cut');
    const resumed = open(disks);
    await copy(resumed, disks);
    expect(resumed.carried).toBeLessThan(17 * MB);
    await alterUnnoticeably(disks.target, 'b');
    fs.writeFileSync(join(disks.target, 'stray'), '');
    const repairing = open(disks);
    await copy(repairing, disks);
    expect(repairing.carried).toBeLessThan(13 * MB);
    await disks.expectSame();
  });

  test.for(['archive', 'folder'])(
    'or %s gets its name last, and replaces nothing',
    async (kind, { disks }) => {
      const to = { kind, path: join(disks.target, 'copy') };
      const fileIn = (path) => (kind === 'folder' ? (fs.mkdirSync(path), join(path, 'file')) : path);
      fs.writeFileSync(fileIn(partialPathOf(to.path, 'first')), 'ours');
      for (let time = 0; time < 2; time++) await publish(to, 'first');
      fs.writeFileSync(fileIn(partialPathOf(to.path, 'second')), 'later');
      await expect(publish(to, 'second')).rejects.toThrow('is not replaced');
      await discardPartial(to.path, 'second');
      expect(fs.readdirSync(disks.target)).toEqual(['copy']);
      expect(fs.readFileSync(kind === 'folder' ? join(to.path, 'file') : to.path, 'utf8')).toBe('ours');
    },
  );
});
