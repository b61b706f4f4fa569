// GNU tar with --sparse, and bsdtar by default, store only the parts of a file that are no holes, and a map of them.
import { zeros } from './bytes.ts';
import { BadArchive } from './entries.ts';
import type { PaxFields } from './pax.ts';
import { BLOCK } from './tar-write.ts';

export interface SparseMap {
  /** The size of the file. */
  size: number;
  /** The offset and the length of each stored part, one number after the other. */
  numbers: number[];
  /** How many of the entry's bytes the map itself has taken. */
  ownBytes: number;
}

type ReadBlock = () => Promise<Buffer>;

const MAX_NUMBERS = 2 ** 23;
const damaged = (): BadArchive => new BadArchive('The archive has a damaged map of a sparse file.');

function numberAt(block: Buffer, at: number): number {
  const isBinary = block.readUInt8(at) >= 0x80;
  return isBinary
    ? Number(block.readBigUInt64BE(at + 4))
    : parseInt(block.toString('latin1', at, at + 12), 8);
}

/** GNU's own format has 4 parts in the header, and 21 in each further block. A flag after them announces the next. */
export async function gnuMap(header: Buffer, readBlock: ReadBlock): Promise<SparseMap> {
  const numbers: number[] = [];
  for (let [block, at, end] = [header, 386, 482]; ; [block, at, end] = [await readBlock(), 0, 504]) {
    for (; at < end && block[at] !== 0; at += 12) numbers.push(numberAt(block, at));
    if (numbers.length > MAX_NUMBERS) throw damaged();
    if (block[end] === 0) return { size: numberAt(header, 483), numbers, ownBytes: 0 };
  }
}

/** In the pax format 1.0 the entry's bytes begin with lines: the count of the parts, and then the numbers. */
export async function paxMap(fields: PaxFields, readBlock: ReadBlock): Promise<SparseMap | undefined> {
  if (!Object.keys(fields).some((key) => key.startsWith('GNU.sparse.'))) return undefined;
  if (fields['GNU.sparse.major'] !== '1')
    throw new BadArchive('The archive has a sparse file in an old format.', [
      'Make it with --sparse-version=1.0.',
    ]);
  const lines: number[] = [];
  let [rest, ownBytes] = ['', 0];
  while (lines.length <= 2 * (lines[0] ?? 0)) {
    const more = (rest + (await readBlock()).toString('latin1')).split('\n');
    [rest, ownBytes] = [more.pop() ?? '', ownBytes + BLOCK];
    lines.push(...more.map(Number));
    if (more.length === 0 || lines.length > MAX_NUMBERS) throw damaged();
  }
  const numbers = lines.slice(1, 1 + 2 * (lines[0] ?? 0));
  return { size: Number(fields['GNU.sparse.realsize']), numbers, ownBytes };
}

/** `stored` is the size that the entry's header gives. */
export function checkMap({ size, numbers, ownBytes }: SparseMap, stored: number): void {
  let [end, total] = [0, ownBytes];
  for (let at = 0; at < numbers.length; at += 2) {
    const [offset = NaN, length = NaN] = [numbers[at], numbers[at + 1]];
    if (!(offset >= end && length >= 0)) throw damaged();
    [end, total] = [offset + length, total + length];
  }
  if (![size, ...numbers].every(Number.isSafeInteger) || end > size || total !== stored) throw damaged();
}

/** The whole file, with zeros for its holes. */
export async function* expanded(
  { size, numbers }: SparseMap,
  take: (length: number) => AsyncIterable<Buffer>,
): AsyncGenerator<Buffer> {
  let end = 0;
  for (let at = 0; at < numbers.length; at += 2) {
    const [offset = 0, length = 0] = [numbers[at], numbers[at + 1]];
    yield* zeros(offset - end);
    yield* take(length);
    end = offset + length;
  }
  yield* zeros(size - end);
}
