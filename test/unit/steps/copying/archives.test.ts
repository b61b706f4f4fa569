import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { Header } from 'tar/header';
import { Pax } from 'tar/pax';
import { describe, expect, test } from 'vitest';
import { differences } from '../../../../src/steps/copying/archives/compare.ts';
import { BadArchive, Omissions } from '../../../../src/steps/copying/archives/entries.ts';
import { fieldsOf, SEAL, SEALED } from '../../../../src/steps/copying/archives/pax.ts';
import { membersOf } from '../../../../src/steps/copying/archives/sources.ts';
import { END_OF_ARCHIVE, headersOf, padding } from '../../../../src/steps/copying/archives/tar-write.ts';
import { Tree } from '../../../../src/steps/copying/archives/tree.ts';
import { Drops } from '../../../../src/steps/copying/drops.ts';
import { FULL_SUITE } from '../../../full-suite.ts';

const SEEDED = { seed: 1, numRuns: FULL_SUITE ? 300 : 50 };
const entry = (path, type = 'File', more = {}) => ({
  path,
  type,
  mode: 0o644,
  uid: 0,
  gid: 0,
  mtime: 1,
  size: 0,
  ...more,
});
const [folder, symlink, link] = [
  (path) => entry(path, 'Directory'),
  (path, to) => entry(path, 'SymbolicLink', { link: to }),
  (path, to) => entry(path, 'Link', { link: to }),
];
const member = (one, bytes = Buffer.alloc(0), fields = fieldsOf(one)) =>
  Buffer.concat([headersOf({ ...one, size: bytes.length }, fields), bytes, padding(bytes.length)]);
const ended = (...parts) => Buffer.concat([...parts, END_OF_ARCHIVE]);

async function read(bytes, chunkBytes = 700) {
  const starts = Array.from(
    { length: Math.ceil(bytes.length / chunkBytes) },
    (_, index) => index * chunkBytes,
  );
  const stream = Readable.from(starts.map((at) => bytes.subarray(at, at + chunkBytes)));
  const members = [];
  for await (const one of membersOf({ kind: 'stream', stream }, new Omissions()))
    members.push({ ...one.entry, bytes: (await buffer(one.content)).toString('latin1') });
  return members;
}

function treeOf(entries) {
  const tree = new Tree();
  for (const one of entries) tree.add(one);
  return tree;
}

describe('reading an archive', () => {
  const text = member(entry('file'), Buffer.from('text'));
  const body = Buffer.concat([member(folder('.'), undefined, { comment: SEALED }), text]);
  const seal = member(folder('.'), undefined, {
    comment: SEAL + createHash('sha256').update(body).digest('hex'),
  });
  const flipped = (bytes, at) =>
    Buffer.from(bytes).fill(
      bytes.at(at) ^ 1,
      (at + bytes.length) % bytes.length,
      ((at + bytes.length) % bytes.length) + 1,
    );
  const withFields = (fields) => ended(member(entry('file'), Buffer.from('text'), fields));
  const foreign = (one) => ended(member(one, undefined, {}));
  const bare = (data) => {
    const header = new Header({ path: 'file', size: 0, ...data });
    header.encode();
    return header.block;
  };
  // The owner's name makes up for what GNU's magic takes from the header's checksum.
  const gnuDevice = bare({ type: 'BlockDevice', devmaj: 8, uname: 'A' }).fill('ustar  \0a', 257, 266);
  const twice = (value) => ({
    'LIBARCHIVE.xattr.user.a': Buffer.from(value).toString('base64'),
    'SCHILY.xattr.user.a': value,
  });

  test.for([
    ['nothing', Buffer.alloc(0), 'is empty'],
    ['nothing but zeros', Buffer.alloc(10240), 'is empty'],
    ['no entries, which looks the same', ended(), 'is empty'],
    ['text', Buffer.alloc(2000, 'text'), 'not a tar archive'],
    ['zstd', Buffer.from('28b52ffd0000', 'hex'), 'compressed with zstd'],
    ['a damaged header', ended(text, flipped(text, 3)), 'damaged header at byte 1024'],
    ['two archives', Buffer.concat([ended(text), ended(text)]), 'more data after its end'],
    ['gzip without its end', gzipSync(ended(text)).subarray(0, -4), 'cut short'],
    ['gzip with a wrong checksum', flipped(gzipSync(ended(text)), -6), 'gzip data is damaged'],
    ['ours with a changed byte', ended(flipped(body, -512), seal), 'does not match its checksum'],
    ['ours with zeros for its last entries', ended(body), 'cut short'],
    [
      'a part of a multi-volume archive',
      ended(member(entry('file', 'ContinuationFile'))),
      'ContinuationFile',
    ],
    ['a size that is no number', ended(member(entry('file'), undefined, { size: '-1' })), 'no valid size'],
    ['two archives in gzip', gzipSync(Buffer.concat([ended(text), ended(text)])), 'more data after its end'],
    ['an entry after one block of zeros', ended(text, Buffer.alloc(512), text), 'more data after its end'],
    ['gzip in gzip', gzipSync(gzipSync(ended(text), { level: 0 })), 'not a tar archive: gzip data'],
    ["GNU's sparse file", foreign(entry('file', 'SparseFile')), 'sparse file'],
    ['a sparse file in pax', withFields({ 'GNU.sparse.major': '1' }), 'sparse file'],
    ['a name that is not UTF-8', foreign(entry('caf\xe9')), 'not UTF-8'],
    ['a link that is not UTF-8', foreign(symlink('a', 'caf\xe9')), 'not UTF-8'],
    [
      'a comment with another name',
      ended(member(entry('a\xe9'), undefined, fieldsOf(entry('b\xe9')))),
      'not UTF-8',
    ],
    ['a line break in a pax name', withFields({ path: 'two\nlines' }), 'record "path" cannot be read'],
    ['an attribute that passes for a name', withFields(twice('\n13 path=evil\n')), 'cannot be read'],
    ['too much metadata', withFields({ comment: 'x'.repeat(2 ** 22) }), 'more than 4 MiB'],
    ['a link with content', ended(bare({ type: 'Link', linkpath: 'a', size: 1024 }), text), 'no valid size'],
    ["a device in GNU's format", ended(gnuDevice), 'is a device'],
    ['a name for all entries', ended(new Pax({ path: 'a' }, true).encode(), text), 'all its entries'],
  ])('refuses %s', async ([, bytes, cause]) => {
    const error = await read(bytes).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(BadArchive);
    expect(error.message).toContain(cause);
  });

  test.for([
    ['ours', ended(body, seal), ['', 'text', '']],
    ['gzip', gzipSync(ended(text)), ['text']],
    ['gzip of many zeros', gzipSync(ended(text, Buffer.alloc(2 ** 24)), { level: 9 }), ['text']],
    ["bsdtar's attribute with a line break", withFields(twice('two\nlines')), ['text']],
    ["git's global comment", ended(new Pax({ comment: 'a' }, true).encode(), text), ['text']],
  ])('takes %s', async ([, bytes, contents]) => {
    expect((await read(bytes)).map((one) => one.bytes)).toEqual(contents);
  });

  test('takes a long pax name whose characters lie across blocks', async () => {
    const path = '語'.repeat(400);
    expect(await read(withFields({ path }), 512)).toMatchObject([
      { path: Buffer.from(path).toString('latin1') },
    ]);
  });

  const bytesText = (min, maxLength) =>
    fc
      .array(fc.integer({ min, max: 255 }), { minLength: 1, maxLength, size: 'max' })
      .map((codes) => String.fromCharCode(...codes));
  const files = fc.array(
    fc.record({
      path: bytesText(1, 200).map((name) => `${name}x`),
      mode: fc.nat(0o7777),
      uid: fc.integer({ min: 0, max: 2 ** 32 - 2 }),
      mtime: fc.integer({ min: -(2 ** 31), max: 2 ** 34 }),
      attributes: fc.option(fc.dictionary(bytesText(1, 9), bytesText(0, 120), { minKeys: 1, maxKeys: 2 }), {
        nil: undefined,
      }),
      bytes: fc.uint8Array({ maxLength: 1100, size: 'max' }).map((bytes) => Buffer.from(bytes)),
    }),
    { minLength: 1, maxLength: 3 },
  );
  const archiveOf = (all) => ended(...all.map((one) => member(entry(one.path, 'File', one), one.bytes)));

  test('gives back any names and metadata, in chunks of any size', () =>
    fc.assert(
      fc.asyncProperty(files, fc.integer({ min: 50, max: 2000 }), async (all, chunkBytes) => {
        const written = all.map((one) => ({
          ...one,
          path: `./${one.path}`,
          bytes: one.bytes.toString('latin1'),
        }));
        expect(await read(archiveOf(all), chunkBytes)).toMatchObject(written);
      }),
      SEEDED,
    ));

  test('refuses one that is cut anywhere, or at any block', () =>
    fc.assert(
      fc.asyncProperty(files, fc.nat(), fc.constantFrom(1, 512), async (all, place, step) => {
        const whole = archiveOf(all);
        const cut = whole.subarray(0, (place * step) % whole.length);
        await expect(read(cut)).rejects.toThrow(/cut short|is empty/);
      }),
      SEEDED,
    ));
});

describe('the entries of a copy', () => {
  test.for([
    ['an absolute path', [entry('/etc/passwd')], 'its path is absolute'],
    ['a path with ..', [entry('a/../../b')], 'its path has ".."'],
    ['a file under a link', [symlink('a', '/etc'), entry('a/passwd')], '"a" is no folder'],
    ['a link in place of a folder', [entry('a/b'), symlink('a', '/etc')], 'would replace'],
    ['a file in place of a link', [symlink('a', '/etc/passwd'), entry('a')], 'would replace'],
    ['a hard link out of the archive', [link('a', '../b')], 'its target "../b" has ".."'],
    ['a hard link through a link', [symlink('a', '/etc'), link('b', 'a/passwd')], 'no earlier file'],
    ['a link as the top', [symlink('./', '/etc')], 'the top must be a folder'],
    ['an owner that is no id', [entry('a', 'File', { uid: NaN })], 'no valid id'],
  ])('refuses %s', ([, entries, cause]) => {
    expect(() => treeOf(entries)).toThrow(cause);
  });

  test.for([
    ['the folders that are not named', [entry('./a//b/c')], ['Directory a', 'Directory a/b', 'File a/b/c']],
    ['the later of two files', [entry('a'), entry('a')], ['File a']],
    ['a file that is linked to itself', [entry('a'), link('a', './a')], ['File a']],
    [
      'a second name of a symbolic link',
      [symlink('a', '/x'), link('b', 'a')],
      ['SymbolicLink a', 'SymbolicLink b'],
    ],
  ])('takes %s', ([, entries, kept]) => {
    expect([...treeOf(entries).entries.values()].map(({ type, path }) => `${type} ${path}`)).toEqual(kept);
  });

  test('never has anything outside the top, or below what is no folder', () => {
    const path = fc
      .array(fc.constantFrom('a', 'a', 'b', 'b', '.', '..', ''), { minLength: 1, maxLength: 3 })
      .map((names) => names.join('/'));
    const any = fc
      .tuple(
        fc.constantFrom(folder, symlink, link, (name) => entry(name)),
        path,
        path,
      )
      .map(([make, name, to]) => make(name, to));
    const property = fc.property(fc.array(any, { maxLength: 12 }), (entries) => {
      const tree = new Tree();
      const created = entries.flatMap((one) => {
        try {
          return tree.add(one);
        } catch (error) {
          if (error instanceof BadArchive) return [];
          throw error;
        }
      });
      for (const { path: name, type, link: to } of created) {
        expect(posix.resolve('/top', name)).toBe(name === '.' ? '/top' : `/top/${name}`);
        for (const above of created.filter((other) => name.startsWith(`${other.path}/`)))
          expect(above.type).toBe('Directory');
        if (type === 'Link') expect(tree.entries.get(to).type).toBe('File');
      }
    });
    fc.assert(property, { ...SEEDED, numRuns: 5 * SEEDED.numRuns });
  });
});

describe('comparing a volume with its source', () => {
  const tree = treeOf([
    folder('.'),
    entry('a', 'File', { checksum: '1', attributes: { 'user.x': '1' } }),
    link('b', 'a'),
    entry('c'),
  ]);
  const same = {
    '.': folder('.'),
    a: { ...tree.entries.get('a'), inode: '7' },
    b: entry('b', 'File', { inode: '7' }),
    c: entry('c'),
  };

  test.for([
    [{}, true, []],
    [{ a: { checksum: undefined } }, true, ['a']],
    [{ a: { attributes: {} } }, true, ['a']],
    [{ b: { inode: undefined } }, true, ['b']],
    [{ c: { inode: '7' } }, true, ['c']],
    [{ c: { mode: 0o600 }, stray: {} }, true, ['stray', 'c']],
    [{ '.': { mtime: 2 }, c: { uid: 70 } }, true, ['.', 'c']],
    [{ '.': { mtime: 2 }, c: { uid: 70 } }, false, []],
  ])('with %j and owners %s finds %j', ([changes, owners, paths]) => {
    const survey = new Map(
      Object.keys({ ...same, ...changes }).map((path) => [path, { ...same[path], ...changes[path] }]),
    );
    expect(differences(tree, survey, { owners })).toEqual(paths);
  });
});

test.for([
  ['no progress', [0, 0, 0, 0, 0], false],
  ['progress between them', [0, 0, 0, 2 ** 30, 0, 0, 0], true],
])('after drops with %s, whether a copy goes on', ([, carried, goesOn]) => {
  const drops = new Drops();
  const answers = carried.map((bytes) => Object.assign(drops, { carried: bytes }).allowAnother());
  expect(answers).toEqual([...Array(carried.length - 1).fill(true), goesOn]);
});
