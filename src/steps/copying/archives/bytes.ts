import { createHash, type Hash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Member } from './entries.ts';

/** A run of zeros becomes a hole if it fills a block of this size. archive.sh counts in the same blocks. */
export const HOLE_BYTES = 64 * 1024;
const ZEROS = Buffer.alloc(2 ** 20);

export function isZero(bytes: Buffer): boolean {
  for (let at = 0; at < bytes.length; at += ZEROS.length) {
    const part = bytes.subarray(at, at + ZEROS.length);
    if (!part.equals(ZEROS.subarray(0, part.length))) return false;
  }
  return true;
}

export async function* zeros(length: number): AsyncGenerator<Buffer, void> {
  for (let left = length; left > 0; left -= ZEROS.length) {
    // A large hole would otherwise keep timers from running, such as that of the journal's heartbeat.
    await nextTurn();
    yield ZEROS.subarray(0, Math.min(left, ZEROS.length));
  }
}

/** Reads exact amounts from chunks of any size. */
export class ByteReader {
  position = 0;
  /** If set, it gets all that is read. */
  hash?: Hash;
  private rest: Buffer = Buffer.alloc(0);
  private readonly chunks: AsyncIterator<Buffer> | Iterator<Buffer>;

  constructor(source: Member['content']) {
    this.chunks = Array.isArray(source) ? source.values() : source[Symbol.asyncIterator]();
  }

  async hasMore(): Promise<boolean> {
    while (this.rest.length === 0) {
      const next = await this.chunks.next();
      if (next.done) return false;
      this.rest = next.value;
    }
    return true;
  }

  /** Returns at least one byte and at most `most`, or undefined at the end. */
  async some(most = Infinity): Promise<Buffer | undefined> {
    if (!(await this.hasMore())) return undefined;
    const part = this.rest.subarray(0, most);
    this.rest = this.rest.subarray(part.length);
    this.position += part.length;
    this.hash?.update(part);
    return part;
  }

  /** Returns fewer bytes only at the end. */
  async read(length: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    for (let left = length, part; left > 0 && (part = await this.some(left)); left -= part.length)
      parts.push(part);
    return parts.length === 1 ? parts[0]! : Buffer.concat(parts);
  }

  async *remainder(): AsyncGenerator<Buffer> {
    try {
      for (let part; (part = await this.some());) yield part;
    } finally {
      await this.close();
    }
  }

  async close(): Promise<void> {
    await this.chunks.return?.();
  }
}

/** The content in blocks of `HOLE_BYTES`, of which only the last may be shorter. */
export async function* blocksOf(content: Member['content']): AsyncGenerator<Buffer> {
  const reader = new ByteReader(content);
  try {
    for (let block; (block = await reader.read(HOLE_BYTES)).length > 0;) yield block;
  } finally {
    await reader.close();
  }
}

export async function* tapped(
  content: Member['content'],
  see: (chunk: Buffer) => void,
): AsyncGenerator<Buffer> {
  for await (const chunk of content) {
    see(chunk);
    yield chunk;
  }
}

export async function checksumOf(content: Member['content']): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of content) hash.update(chunk);
  return hash.digest('hex');
}

/** The texts between the occurrences of `end`, with a character for each byte. */
export async function* recordsOf(chunks: AsyncIterable<Buffer>, end: string): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of chunks) {
    const records = (rest + chunk.toString('latin1')).split(end);
    rest = records.pop() ?? '';
    yield* records;
  }
}
