// The `tar` library decodes and checks each header. Its Parser is not used, since it alters names that are not UTF-8,
// passes over sparse files, and takes an archive that ends at an entry's boundary for a whole one.
import { createHash } from 'node:crypto';
import { Header } from 'tar/header';
import { ByteReader, isZero } from './bytes.ts';
import { BadArchive, ENTRY_TYPES, shown, type Entry, type EntryType, type Member } from './entries.ts';
import { attributesOfFields, decodePax, SEAL, SEALED, type PaxFields } from './pax.ts';
import { checkMap, expanded, gnuMap, paxMap } from './tar-sparse.ts';
import { BLOCK, padding } from './tar-write.ts';

const MAX_EXTENSION_BYTES = 4 * 2 ** 20;
const REGULAR = ['OldFile', 'ContiguousFile', 'SparseFile'];

interface Headers {
  block: Buffer;
  header: Header;
  /** From the extensions before it. */
  fields: PaxFields;
}

function textAt(block: Buffer, at: number, length: number): string {
  return block.toString('latin1', at, at + length).replace(/\0.*/s, '');
}

function decoded(block: Buffer): Header | undefined {
  try {
    // Given no path, the library takes a file for a folder if its shortened name happens to end in a slash.
    const header = new Header(block, 0, { path: '-' });
    return header.cksumValid ? header : undefined;
  } catch {
    return undefined;
  }
}

function typeOf({ type, typeKey }: Header, path: string): EntryType {
  const known = REGULAR.includes(type) ? 'File' : ENTRY_TYPES.find((one) => one === type);
  if (!known)
    throw new BadArchive(
      `The entry ${shown(path)} is of a kind that cannot be copied: ${type} (${typeKey}).`,
    );
  return known === 'File' && path.endsWith('/') ? 'Directory' : known;
}

function entryOf({ block, header, fields }: Headers): Entry {
  const prefix = textAt(block, 257, 6) === 'ustar' ? textAt(block, 345, 155) : '';
  const path = fields['GNU.sparse.name'] ?? fields.path ?? (prefix && `${prefix}/`) + textAt(block, 0, 100);
  const type = typeOf(header, path);
  const size = type === 'File' ? Number(fields.size ?? header.size) : 0;
  if (!Number.isSafeInteger(size) || size < 0)
    throw new BadArchive(`The entry ${shown(path)} has no valid size.`);
  const [major = 0, minor = 0] = [329, 337].map((at) => parseInt(textAt(block, at, 8), 8) || 0);
  return {
    ...{ path, type, size, mode: (header.mode ?? 0) & 0o7777, attributes: attributesOfFields(fields) },
    uid: Number(fields.uid ?? header.uid ?? 0),
    gid: Number(fields.gid ?? header.gid ?? 0),
    mtime: Math.floor(Number(fields.mtime ?? (header.mtime?.getTime() ?? 0) / 1000)),
    link: type.endsWith('Link') ? (fields.linkpath ?? textAt(block, 157, 100)) : undefined,
    device: type.endsWith('Device') ? { major, minor } : undefined,
  };
}

class TarReader {
  readonly bytes: ByteReader;
  private global: PaxFields = {};

  constructor(chunks: AsyncIterable<Buffer>) {
    this.bytes = new ByteReader(chunks);
  }

  /** The headers of the next entry, of which `first` is the first block. */
  async headers(first: Buffer): Promise<Headers> {
    const fields: PaxFields = {};
    for (let block = first; ; block = await this.exactly(BLOCK)) {
      const header = decoded(block);
      if (!header) throw this.damaged();
      const name = { L: 'path', K: 'linkpath' }[header.typeKey as string];
      if (!name && !header.type.endsWith('ExtendedHeader'))
        return { block, header, fields: { ...this.global, ...fields } };
      const { size = Infinity } = header;
      if (size > MAX_EXTENSION_BYTES) throw this.damaged();
      const body = (await this.exactly(size + padding(size).length)).subarray(0, size);
      if (name) fields[name] = textAt(body, 0, size);
      else Object.assign(header.typeKey === 'g' ? this.global : fields, decodePax(body));
    }
  }

  /** Yields the member, and then passes over whatever of its bytes has not been read. */
  async *member(headers: Headers): AsyncGenerator<Member> {
    const entry = entryOf(headers);
    const readBlock = (): Promise<Buffer> => this.exactly(BLOCK);
    const map = await (headers.header.type === 'SparseFile'
      ? gnuMap(headers.block, readBlock)
      : paxMap(headers.fields, readBlock));
    if (map) checkMap(map, entry.size);
    const end = this.bytes.position - (map?.ownBytes ?? 0) + entry.size + padding(entry.size).length;
    yield map
      ? { entry: { ...entry, size: map.size }, content: expanded(map, (length) => this.take(length)) }
      : { entry, content: this.take(entry.size) };
    while (this.bytes.position < end) await this.some(end - this.bytes.position);
  }

  async exactly(length: number): Promise<Buffer> {
    const bytes = await this.bytes.read(length);
    if (bytes.length < length) throw this.cutShort();
    return bytes;
  }

  /** One block of zeros has been read. A second must follow, and then nothing but zeros. */
  async end(): Promise<void> {
    for (let rest: Buffer | undefined = await this.exactly(BLOCK); rest; rest = await this.bytes.some())
      if (!isZero(rest))
        throw new BadArchive('The archive has more data after its end mark, which would be lost.');
  }

  cutShort(): BadArchive {
    const { position } = this.bytes;
    return new BadArchive(
      position === 0
        ? 'The archive is empty.'
        : `The archive is cut short: it has no end after ${position} bytes.`,
    );
  }

  private damaged(): BadArchive {
    const at = this.bytes.position - BLOCK;
    return new BadArchive(
      at === 0 ? 'This is not a tar archive.' : `The archive has a damaged header at byte ${at}.`,
    );
  }

  private async some(most: number): Promise<Buffer> {
    const part = await this.bytes.some(most);
    if (!part) throw this.cutShort();
    return part;
  }

  private async *take(length: number): AsyncGenerator<Buffer> {
    for (let left = length, part; left > 0; left -= part.length) yield (part = await this.some(left));
  }
}

/** Ends only after the archive's end mark, and after the checksum that our own archives have. */
export async function* readTar(chunks: AsyncIterable<Buffer>): AsyncGenerator<Member> {
  const tar = new TarReader(chunks);
  const { bytes } = tar;
  bytes.hash = createHash('sha256');
  try {
    for (let isFirst = true; ; isFirst = false) {
      const before = bytes.hash?.copy();
      const block = await tar.exactly(BLOCK);
      if (isZero(block)) {
        if (before && !isFirst) throw tar.cutShort();
        return await tar.end();
      }
      const headers = await tar.headers(block);
      const { comment = '' } = headers.fields;
      const isSeal = before !== undefined && !isFirst && comment.startsWith(SEAL);
      if (isSeal && comment !== SEAL + before.digest('hex'))
        throw new BadArchive('The archive does not match its checksum, so it was damaged or edited.');
      if (isSeal || (isFirst && comment !== SEALED)) bytes.hash = undefined;
      yield* tar.member(headers);
    }
  } finally {
    await bytes.close();
  }
}

/** Reads any number of archives that follow each other. It is for `chunks` to fail if they are cut short. */
export async function* readTars(chunks: AsyncIterable<Buffer>): AsyncGenerator<Member> {
  const tar = new TarReader(chunks);
  try {
    for (let block; (block = await tar.bytes.read(BLOCK)).length > 0;)
      if (!isZero(block)) yield* tar.member(await tar.headers(block));
  } finally {
    await tar.bytes.close();
  }
}
