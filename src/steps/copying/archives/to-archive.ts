import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { formatBytes } from '../../../kube/objects/quantity.ts';
import { Failure } from '../../../lib/errors.ts';
import { sum } from '../../../lib/lists.ts';
import { HOLE_BYTES, tapped } from './bytes.ts';
import { Omissions, TOP, type Entry, type Member } from './entries.ts';
import { fieldsOf, SEAL, SEALED } from './pax.ts';
import { meter, type Copied, type RemoteVolume } from './remote-volume.ts';
import { measure } from './sources.ts';
import { treeOfVolume } from './survey.ts';
import { END_OF_ARCHIVE, headersOf, padding } from './tar-write.ts';
import type { Tree } from './tree.ts';
import { assertUnchanged, readFiles, type ExportOptions } from './volume-files.ts';

/** All of a tree in its order, but for files that have vanished, and their further names. */
async function* membersOf(volume: RemoteVolume, tree: Tree, vanished: Set<string>): AsyncGenerator<Member> {
  const entries = tree.entries.values();
  function* upTo(path?: string): Generator<Member> {
    for (let next; !(next = entries.next()).done && next.value.path !== path;) {
      const entry = next.value;
      if (entry.type === 'File' || (entry.type === 'Link' && vanished.has(entry.link ?? '')))
        vanished.add(entry.path);
      else yield { entry, content: [] };
    }
  }
  for await (const member of readFiles(volume, tree.of('File'))) {
    yield* upTo(member.entry.path);
    yield member;
  }
  yield* upTo();
}

/** All the entries of the archive. Counts its files in `copied`. */
async function* entriesOf(
  volume: RemoteVolume,
  tree: Tree,
  options: ExportOptions,
  copied: Copied,
): AsyncGenerator<Buffer> {
  const count = meter(volume, sum(tree.of('File').map(({ size }) => size)));
  const vanished = new Set<string>();
  for await (const { entry, content } of membersOf(volume, tree, vanished)) {
    yield headersOf(entry, { ...fieldsOf(entry), ...(entry.path === TOP && { comment: SEALED }) });
    if (entry.type !== 'File') continue;
    const hash = createHash('sha256');
    yield* tapped(tapped(content, count), (chunk) => hash.update(chunk));
    yield padding(entry.size);
    copied.files += 1;
    copied.bytes += entry.size;
    if (hash.digest('hex') === entry.checksum) continue;
    assertUnchanged([entry.path], options);
    copied.changed += 1;
  }
  assertUnchanged([...vanished], options);
}

function noteOnHoles(files: Entry[]): string[] {
  const holes = files
    .map(({ size, diskBytes = size }) => size - diskBytes)
    .filter((bytes) => bytes >= HOLE_BYTES);
  if (holes.length === 0) return [];
  return [
    `The archive holds ${formatBytes(sum(holes))} of zeros for holes in files. A copy into a claim makes them holes again.`,
  ];
}

/** The archive gets its checksum and its end mark only when every file in it is verified. */
async function writeArchive(
  volume: RemoteVolume,
  options: ExportOptions,
  write: (chunks: AsyncIterable<Buffer>) => Promise<void>,
): Promise<Copied> {
  const omissions = new Omissions();
  const tree = await treeOfVolume(volume, omissions);
  const copied = {
    files: 0,
    bytes: 0,
    changed: 0,
    notes: [...omissions.notes, ...noteOnHoles(tree.of('File'))],
  };
  async function* chunks(): AsyncGenerator<Buffer> {
    const hash = createHash('sha256');
    yield* tapped(entriesOf(volume, tree, options, copied), (chunk) => hash.update(chunk));
    await options.lastCheck?.();
    volume.signal.throwIfAborted();
    // Some programs refuse a pax header with no entry after it, so the checksum comes with the top folder, once more.
    const top = tree.entries.get(TOP)!;
    yield headersOf(top, { ...fieldsOf(top), comment: SEAL + hash.digest('hex') });
    yield END_OF_ARCHIVE;
  }
  await write(chunks());
  return copied;
}

/** Resolves to what went wrong, if anything did. */
function written(
  stream: Writable,
  chunk: Buffer,
  timeoutMs: number | undefined,
): Promise<string | undefined> {
  return new Promise((resolve) => {
    const stalled = (): void => resolve('its reader has taken nothing for as long as --timeout');
    const timer = timeoutMs === undefined ? undefined : setTimeout(stalled, timeoutMs);
    stream.write(chunk, (error) => {
      clearTimeout(timer);
      resolve(error?.message);
    });
  });
}

/** Leaves the stream open, and resolves when all has been written to it. */
export function exportToStream(
  volume: RemoteVolume,
  stream: Writable,
  options: ExportOptions & { timeoutMs?: number },
): Promise<Copied> {
  return writeArchive(volume, options, async (chunks) => {
    for await (const chunk of chunks) {
      const cause = await written(stream, chunk, options.timeoutMs);
      if (cause !== undefined) throw new Failure(`The archive could not be written to its end: ${cause}.`);
    }
  });
}

/** Replaces what an earlier attempt has left at `path`. Flushes the file, and reads it back. */
export async function exportToFile(
  volume: RemoteVolume,
  path: string,
  options: ExportOptions,
): Promise<Copied> {
  await rm(path, { force: true });
  const settings = { flags: 'wx', mode: 0o600, flush: true, highWaterMark: 2 ** 20 };
  const copied = await writeArchive(volume, options, (chunks) =>
    pipeline(chunks, createWriteStream(path, settings)),
  );
  volume.report('reading the archive back');
  await measure({ kind: 'archive', path });
  return copied;
}
