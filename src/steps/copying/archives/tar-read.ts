// The `tar` library's Parser reads every archive. What it would alter or pass over is refused here.
import { createHash } from 'node:crypto';
import { Header } from 'tar/header';
import { Parser } from 'tar/parse';
import type { ReadEntry } from 'tar/read-entry';
import { ByteReader, HOLE_BYTES, isZero } from './bytes.ts';
import { BadArchive, ENTRY_TYPES, shown, type Entry, type Member } from './entries.ts';
import {
  asBytes,
  attributesOfFields,
  fieldsOfMeta,
  SEAL,
  SEALED,
  sparseRefusal,
  UNPACK_FIRST,
  withExactNames,
  type PaxFields,
} from './pax.ts';
import { BLOCK, padding } from './tar-write.ts';

const MAX_META_BYTES = 4 * 2 ** 20;
const LONG_NAMES: Record<string, string> = { L: 'path', N: 'path', K: 'linkpath' };

function refusal(path: string, why: string, next = UNPACK_FIRST): BadArchive {
  return new BadArchive(`The entry ${shown(path)} ${why}.`, [next]);
}

function tooMuchMeta(): BadArchive {
  return new BadArchive('The archive has an entry with more than 4 MiB of metadata.', [UNPACK_FIRST]);
}

/** It takes the header, since a `ReadEntry` prefers global records to its own, and loses backslashes on Windows. */
function entryOf(header: Header, fields: PaxFields): Entry {
  const path = asBytes(fields.path ?? header.path ?? '');
  if (header.type === 'SparseFile') throw sparseRefusal();
  const type = header.type === 'ContiguousFile' ? 'File' : ENTRY_TYPES.find((one) => one === header.type);
  if (!type) throw refusal(path, `is of a kind that cannot be copied: ${header.type}`);
  const { size = NaN, mode = 0, uid = 0, gid = 0, devmaj: major = 0, devmin: minor = 0 } = header;
  if (type === 'File' ? size !== Number(fields.size ?? size) : size > 0)
    throw refusal(path, 'has no valid size');
  // The library reads a device's numbers, as it does the owner's name, only from a POSIX header.
  if (type.endsWith('Device') && header.uname === undefined)
    throw refusal(path, "is a device in GNU's format", 'Make the archive again with --format=pax.');
  return {
    path,
    type,
    uid,
    gid,
    size: size || 0,
    mode: mode & 0o7777,
    attributes: attributesOfFields(fields),
    mtime: Math.floor((header.mtime?.getTime() ?? 0) / 1000),
    link: type.endsWith('Link') ? asBytes(fields.linkpath ?? header.linkpath ?? '') : undefined,
    device: type.endsWith('Device') ? { major, minor } : undefined,
  };
}

/** Gives the Parser only the bytes of what is asked for. So it holds nothing back, and hides nothing after the end. */
class TarReader {
  private readonly parser = new Parser({ strict: true, zstd: false, maxMetaEntrySize: MAX_META_BYTES });
  private readonly data: Buffer[] = [];
  private found?: ReadEntry | 'end';
  private meta = '';

  constructor(private readonly bytes: ByteReader) {
    this.parser
      .on('entry', (entry: ReadEntry) => (this.found = entry.on('data', (chunk) => this.data.push(chunk))))
      .on('ignoredEntry', (entry: ReadEntry) => (this.found = entry))
      .on('nullBlock', () => (this.found = 'end'))
      .on('meta', (text: string) => (this.meta = text))
      .on('error', ({ message }: Error) => {
        throw this.damaged(message.replace(/^TAR_\w+: /, ''));
      });
  }

  /** The next member with its pax comment, or undefined after a block of zeros. */
  async next(): Promise<(Member & { comment: string }) | undefined> {
    const fields: PaxFields = {};
    for (const start = this.bytes.position; this.bytes.position - start <= MAX_META_BYTES;) {
      const block = await exactly(this.bytes, BLOCK);
      // The Parser would unpack this too, and all the bytes that are counted here would be others.
      if (block.readUInt16BE() === 0x1f8b) throw this.damaged('gzip data');
      this.parser.write(block);
      const { found } = this;
      if (found === 'end' && this.bytes.position - start > BLOCK) throw cutShort(this.bytes);
      if (found === 'end') return undefined;
      if (found?.meta) break;
      if (found)
        return {
          entry: entryOf(found.header, fields),
          content: this.content(),
          comment: fields.comment ?? '',
        };
      Object.assign(fields, await this.extension(new Header(block)));
    }
    throw tooMuchMeta();
  }

  /** Passes over whatever has not been read of the last member. */
  async skip(): Promise<void> {
    while (await this.feed()) this.data.length = 0;
    [this.found, this.data.length] = [undefined, 0];
  }

  private async extension({ size = 0, typeKey }: Header): Promise<PaxFields> {
    if (size === 0) return {};
    // The Parser decodes each write by itself, which would break a character that lies in two.
    this.parser.write(await exactly(this.bytes, size + padding(size).length));
    const name = LONG_NAMES[typeKey];
    const fields = name ? { [name]: this.meta.replace(/\0.*/s, '') } : fieldsOfMeta(this.meta);
    if (typeKey !== 'g') return fields;
    if ('path' in fields || 'linkpath' in fields || attributesOfFields(fields))
      throw new BadArchive('The archive gives one name or attribute to all its entries.', [UNPACK_FIRST]);
    return {};
  }

  private async feed(): Promise<boolean> {
    const left = typeof this.found === 'object' ? this.found.blockRemain : 0;
    if (left > 0) this.parser.write(await exactly(this.bytes, Math.min(left, HOLE_BYTES)));
    return left > 0;
  }

  private async *content(): AsyncGenerator<Buffer> {
    while (await this.feed()) yield* this.data.splice(0);
  }

  private damaged(cause: string): BadArchive {
    const at = this.bytes.position - BLOCK;
    return new BadArchive(
      at === 0
        ? `This is not a tar archive: ${cause}.`
        : `The archive has a damaged header at byte ${at}: ${cause}.`,
    );
  }
}

function cutShort({ position }: ByteReader): BadArchive {
  return new BadArchive(
    position === 0
      ? 'The archive is empty.'
      : `The archive is cut short: it has no end after ${position} bytes.`,
  );
}

async function exactly(bytes: ByteReader, length: number): Promise<Buffer> {
  const read = await bytes.read(length);
  if (read.length < length) throw cutShort(bytes);
  return read;
}

/** One block of zeros has been read. A second must follow, and then nothing but zeros. */
async function readEnd(bytes: ByteReader): Promise<void> {
  for (let rest: Buffer | undefined = await exactly(bytes, BLOCK); rest; rest = await bytes.some())
    if (!isZero(rest))
      throw new BadArchive('The archive has more data after its end mark, which would be lost.');
}

/** Ends only after the archive's end mark, and after the checksum that our own archives have. */
export async function* readTar(chunks: AsyncIterable<Buffer>): AsyncGenerator<Member> {
  const bytes = new ByteReader(chunks);
  const tar = new TarReader(bytes);
  bytes.hash = createHash('sha256');
  try {
    for (let isFirst = true; ; isFirst = false) {
      const before = bytes.hash?.copy();
      const member = await tar.next();
      if (!member) {
        if (before && !isFirst) throw cutShort(bytes);
        await readEnd(bytes);
        // A download that failed can leave a file of its full size, with nothing but zeros.
        if (isFirst) throw new BadArchive('The archive is empty: it holds nothing but zeros.');
        return;
      }
      const { entry, content, comment } = member;
      const isSeal = before !== undefined && !isFirst && comment.startsWith(SEAL);
      if (isSeal && comment !== SEAL + before.digest('hex'))
        throw new BadArchive('The archive does not match its checksum, so it was damaged or edited.');
      if (isSeal || (isFirst && comment !== SEALED)) bytes.hash = undefined;
      yield { entry: withExactNames(entry, comment), content };
      await tar.skip();
    }
  } finally {
    await bytes.close();
  }
}

/**
 * Reads any number of archives that follow each other. It is for `chunks` to fail if they are cut short. A name has
 * U+FFFD for the bytes that are not UTF-8.
 */
export async function* readTars(chunks: AsyncIterable<Buffer>): AsyncGenerator<Member> {
  const bytes = new ByteReader(chunks);
  try {
    for (let tar = new TarReader(bytes); await bytes.hasMore(); await tar.skip()) {
      const member = await tar.next();
      if (member) yield member;
      else tar = new TarReader(bytes);
    }
  } finally {
    await bytes.close();
  }
}
