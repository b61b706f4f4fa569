import { createReadStream } from 'node:fs';
import { chmod, lchown, link, lstat, lutimes, mkdir, open, readdir, rm, symlink } from 'node:fs/promises';
import { Failure } from '../../../lib/errors.ts';
import { sum } from '../../../lib/lists.ts';
import { blocksOf, checksumOf, isZero, tapped } from './bytes.ts';
import { bytesOf, Omissions, shown, TOP, type Entry, type Member } from './entries.ts';
import { pathIn, removeAll, statIfAny } from './partial.ts';
import { meter, type Copied, type RemoteVolume } from './remote-volume.ts';
import { treeOfVolume } from './survey.ts';
import type { Tree } from './tree.ts';
import { assertUnchanged, readFiles, readRest, type ExportOptions } from './volume-files.ts';

const FLUSHES_AT_ONCE = 16;
const IS_WINDOWS = process.platform === 'win32';

/** p-limit would hold a promise for each of a million files. */
async function eachAtOnce<T>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: FLUSHES_AT_ONCE }, worker));
}

/** Fills a local folder that is ours alone. Symbolic links are made last, so that nothing is written through one. */
class FolderCopy {
  /** The size of each file that is there, or is begun. */
  private readonly held = new Map<string, number>();
  /** The inodes of held files that an earlier pass gave several names. The volume may have parted those since. */
  private readonly linked = new Set<number>();

  constructor(
    private readonly volume: RemoteVolume,
    private readonly tree: Tree,
    private readonly top: string,
    private readonly omissions: Omissions,
  ) {}

  /** Makes the folders. Of an earlier attempt it leaves only folders and files that are still wanted. */
  async prepare(): Promise<void> {
    await this.sweep(TOP);
    for (const { path } of this.tree.of('Directory'))
      if (!this.held.has(path)) await mkdir(this.at(path), 0o700);
  }

  /** Fetches what is missing of these files. Returns those that then differ from their checksums. */
  async fetch(files: Entry[]): Promise<Entry[]> {
    const count = meter(this.volume, sum(files.map(({ path, size }) => size - (this.held.get(path) ?? 0))));
    const missing = files.filter(({ path }) => !this.held.has(path));
    for (const entry of files) {
      const from = this.held.get(entry.path) ?? Infinity;
      if (from < entry.size)
        await this.write({ entry, content: tapped(readRest(this.volume, entry, from), count) });
    }
    for await (const { entry, content } of readFiles(this.volume, missing))
      await this.write({ entry, content: tapped(content, count) });
    this.volume.report('comparing checksums');
    const differing = new Set<Entry>();
    await eachAtOnce(files, async (entry) => {
      if (!this.held.has(entry.path)) return void differing.add(entry);
      const content = tapped(createReadStream(this.at(entry.path)), () =>
        this.volume.signal.throwIfAborted(),
      );
      if ((await checksumOf(content)) !== entry.checksum) differing.add(entry);
    });
    return files.filter((entry) => differing.has(entry));
  }

  holds(path: string): boolean {
    return this.held.has(path);
  }

  async discard(files: Entry[]): Promise<void> {
    for (const { path } of files) if (this.held.delete(path)) await rm(this.at(path));
  }

  /** Makes the links, sets the metadata, and flushes. Returns the sizes of the files. */
  async finish(): Promise<number[]> {
    const files = this.tree.of('File').filter(({ path }) => this.held.has(path));
    for (const { path, link: file = '' } of this.tree.of('Link'))
      if (this.held.has(file)) await link(this.at(file), this.at(path));
    for (const entry of this.tree.of('SymbolicLink')) {
      await symlink(bytesOf(entry.link ?? ''), this.at(entry.path));
      await this.setMetadata(entry);
    }
    for (const { path } of this.tree.of('FIFO', 'CharacterDevice', 'BlockDevice'))
      this.omissions.add('FIFOs and devices, which only an archive or a claim gets', path);
    await eachAtOnce(files, (entry) => this.settle(entry));
    // A folder's mode may keep us from what is in it, so the deepest comes first.
    for (const entry of this.tree.of('Directory').reverse()) await this.settle(entry);
    return files.map(({ path }) => this.held.get(path) ?? 0);
  }

  private at(path: string): Buffer {
    if (IS_WINDOWS && /[\\:]|[. ](\/|$)/.test(path) && path !== TOP)
      throw new Failure(`Windows cannot have a file named ${shown(path)}.`, ['Copy to an archive instead.']);
    return path === TOP ? Buffer.from(this.top) : pathIn(this.top, path);
  }

  private async sweep(path: string): Promise<void> {
    const stats = await statIfAny(this.at(path));
    const wanted = this.tree.entries.get(path);
    if (!stats) return;
    const isFolder = stats.isDirectory() && wanted?.type === 'Directory';
    const isFile = stats.isFile() && wanted?.type === 'File' && stats.size <= wanted.size;
    if (!isFolder && (!isFile || this.linked.has(stats.ino))) return removeAll(this.at(path));
    if (isFile && stats.nlink > 1) this.linked.add(stats.ino);
    await chmod(this.at(path), isFolder ? 0o700 : 0o600);
    this.held.set(path, stats.size);
    if (isFolder)
      for (const name of await readdir(this.at(path), 'latin1'))
        await this.sweep(path === TOP ? name : `${path}/${name}`);
  }

  /** Appends to the file. Blocks of zeros are not written, so they become holes. */
  private async write({ entry: { path }, content }: Member): Promise<void> {
    // "wx" fails for two names that this file system takes for one, as macOS does with upper and lower case.
    const file = await open(this.at(path), this.held.has(path) ? 'r+' : 'wx', 0o600);
    let position = this.held.get(path) ?? 0;
    try {
      for await (const block of blocksOf(content)) {
        if (!isZero(block)) await file.write(block, 0, block.length, position);
        position += block.length;
      }
      await file.truncate(position);
    } finally {
      await file.close();
    }
    this.held.set(path, position);
  }

  private async settle(entry: Entry): Promise<void> {
    this.volume.signal.throwIfAborted();
    if (IS_WINDOWS && entry.type === 'Directory') return this.setMetadata(entry);
    const handle = await open(this.at(entry.path), entry.type === 'File' ? 'r+' : 'r');
    try {
      await this.setMetadata(entry);
      await handle.sync();
    } finally {
      await handle.close();
    }
  }

  private async setMetadata({ path, type, mode, uid, gid, mtime }: Entry): Promise<void> {
    const file = this.at(path);
    const time = new Date(mtime * 1000);
    // Only root may give a file away, so the outcome is read back instead.
    await lchown(file, uid, gid).catch(() => undefined);
    const owned = await lstat(file);
    const hasOwner = owned.uid === uid && owned.gid === gid;
    if (!hasOwner)
      this.omissions.add('owners and their set-id bits, which only root can give to local files', path);
    await lutimes(file, time, time);
    if (type === 'SymbolicLink') return;
    // With another owner, a set-id program would run with the rights of whoever made this copy.
    const allowed = hasOwner || type === 'Directory' ? mode : mode & ~0o6000;
    await chmod(file, allowed);
    if (((await lstat(file)).mode & 0o7777) !== allowed)
      this.omissions.add('modes that this file system does not take', path);
  }
}

/** Makes the folder `top` equal to the volume, and flushes it. Whatever it already holds of that is not sent again. */
export async function exportToFolder(
  volume: RemoteVolume,
  top: string,
  options: ExportOptions,
): Promise<Copied> {
  const omissions = new Omissions();
  const tree = await treeOfVolume(volume, omissions, 'which a local folder does not get');
  const copy = new FolderCopy(volume, tree, top, omissions);
  await copy.prepare();
  const stale = await copy.fetch(tree.of('File'));
  await copy.discard(stale);
  const changed = (await copy.fetch(stale)).map(({ path }) => path);
  assertUnchanged(changed, options);
  const sizes = await copy.finish();
  const torn = changed.filter((path) => copy.holds(path));
  return { files: sizes.length, bytes: sum(sizes), changed: torn.length, notes: omissions.notes };
}
