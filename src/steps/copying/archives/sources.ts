import { createReadStream, type BigIntStats } from 'node:fs';
import { lstat, readdir, readlink, stat } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Failure } from '../../../lib/errors.ts';
import { blocksOf, ByteReader, isZero } from './bytes.ts';
import {
  BadArchive,
  explained,
  Omissions,
  shown,
  TOP,
  typeOfMode,
  type Entry,
  type Member,
} from './entries.ts';
import { pathIn, type LocalPath } from './partial.ts';
import { readTar } from './tar-read.ts';
import { Tree } from './tree.ts';

/** A stream or a file holds a tar archive, which may be compressed with gzip. */
export type LocalSource = LocalPath | { kind: 'stream'; stream: Readable };

const READ_BYTES = 256 * 1024;
const DISK_BLOCK = 4096;
/** The first bytes of other formats, in hex, and the programs that unpack them. */
const COMPRESSORS = { '28b52ffd': 'zstd', fd377a585a00: 'xz', '425a68': 'bzip2', '04224d18': 'lz4' };

/** The Parser can unpack gzip too, but it then keeps all that follows the end mark in memory, and tells nobody. */
async function* uncompressed(stream: Readable): AsyncGenerator<Buffer, void> {
  const reader = new ByteReader(stream);
  const first = await reader.read(512);
  const all = async function* (): AsyncGenerator<Buffer, void> {
    yield first;
    yield* reader.remainder();
  };
  // A name can begin like a compressed file, but then a header follows it.
  const magic = first.includes('ustar', 257) ? '' : first.toString('hex', 0, 6);
  const [, program] = Object.entries(COMPRESSORS).find(([start]) => magic.startsWith(start)) ?? [];
  if (program)
    throw new BadArchive(`The archive is compressed with ${program}, and only gzip is read.`, [
      `Unpack it with "${program} -dc", and pipe that into this command, with - as the source.`,
    ]);
  if (!magic.startsWith('1f8b')) return yield* all();
  try {
    yield* pipeline(all(), createGunzip({ chunkSize: READ_BYTES }), () => undefined);
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    if (code === 'Z_BUF_ERROR') throw new BadArchive('The archive is cut short: its gzip data has no end.');
    throw code.startsWith('Z_') ? new BadArchive(`The archive's gzip data is damaged: ${message}.`) : error;
  }
}

async function* contentOf(file: Buffer, { path, size }: Entry, listed: BigIntStats): AsyncGenerator<Buffer> {
  if (size > 0) yield* createReadStream(file, { end: size - 1, highWaterMark: Math.min(size, READ_BYTES) });
  const now = await lstat(file, { bigint: true });
  if (now.ctimeNs !== listed.ctimeNs || now.size !== listed.size)
    throw new Failure(`${shown(path)} changed while it was read.`, ['Stop what writes to the folder.']);
}

function entryOf(path: string, type: Entry['type'], stats: BigIntStats): Entry {
  const mode = Number(stats.mode) & 0o7777;
  const uid = Number(stats.uid);
  const gid = Number(stats.gid);
  const size = type === 'File' ? Number(stats.size) : 0;
  const mtime = Math.floor(Number(stats.mtimeMs) / 1000);
  return { path, type, mode, uid, gid, size, mtime, diskBytes: Math.min(size, Number(stats.blocks) * 512) };
}

/** A file that changes after its turn would leave the copy with files of different moments. A new name changes its folder. */
async function assertOneMoment(top: string, ctimes: Map<string, bigint>): Promise<void> {
  for (const [path, ctimeNs] of ctimes) {
    const now = await (path === TOP ? stat : lstat)(pathIn(top, path), { bigint: true });
    if (now.ctimeNs !== ctimeNs)
      throw new Failure(`${shown(path)} changed while the folder was read.`, [
        'Stop what writes to the folder.',
      ]);
  }
}

async function* readFolder(top: string, omissions: Omissions): AsyncGenerator<Member> {
  omissions.add('any extended attributes and ACLs, which are not read from a local folder', undefined, 0);
  const firstNames = new Map<string, string>();
  const ctimes = new Map<string, bigint>();
  const pending = [TOP];
  for (let path; (path = pending.pop()) !== undefined;) {
    const file = pathIn(top, path);
    const stats = await (path === TOP ? stat : lstat)(file, { bigint: true });
    const type = typeOfMode(Number(stats.mode));
    if (!type || type.endsWith('Device')) {
      omissions.add('sockets and devices', path);
      continue;
    }
    ctimes.set(path, stats.ctimeNs);
    const entry = entryOf(path, type, stats);
    const inode = type === 'File' && stats.nlink > 1 ? `${stats.dev}:${stats.ino}` : undefined;
    const link = type === 'SymbolicLink' ? await readlink(file, 'latin1') : inode && firstNames.get(inode);
    if (inode && !link) firstNames.set(inode, path);
    if (type === 'File' && !link) yield { entry, content: contentOf(file, entry, stats) };
    else yield { entry: { ...entry, type: inode ? 'Link' : type, link }, content: [] };
    if (type === 'Directory')
      for (const name of (await readdir(file, 'latin1')).sort().reverse())
        pending.push(path === TOP ? name : `${path}/${name}`);
  }
  await assertOneMoment(top, ctimes);
}

export function membersOf(source: LocalSource, omissions: Omissions): AsyncGenerator<Member> {
  if (source.kind === 'folder') return readFolder(source.path, omissions);
  const stream =
    source.kind === 'stream' ? source.stream : createReadStream(source.path, { highWaterMark: READ_BYTES });
  return readTar(uncompressed(stream));
}

async function bytesWithoutHoles({ entry, content }: Member): Promise<number> {
  let bytes = entry.diskBytes ?? 0;
  if (entry.diskBytes === undefined)
    for await (const block of blocksOf(content)) bytes += isZero(block) ? 0 : block.length;
  return Math.ceil(bytes / DISK_BLOCK) * DISK_BLOCK;
}

/** Reads an archive to its end, so it throws for a bad one. Of a folder it reads only the metadata. */
export async function measure(from: LocalPath): Promise<{ files: number; bytes: number; diskBytes: number }> {
  const tree = new Tree();
  const total = { files: 0, bytes: 0, diskBytes: 0 };
  try {
    for await (const member of membersOf(from, new Omissions())) {
      tree.add(member.entry);
      if (member.entry.type === 'Directory') total.diskBytes += DISK_BLOCK;
      if (member.entry.type !== 'File') continue;
      total.files += 1;
      total.bytes += member.entry.size;
      total.diskBytes += await bytesWithoutHoles(member);
    }
  } catch (error) {
    throw explained(error, `read ${from.path}`);
  }
  return total;
}
