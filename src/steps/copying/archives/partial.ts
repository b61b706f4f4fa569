// A file or folder is written under another name, and gets its own only when it is whole.
import type { Stats } from 'node:fs';
import { chmod, link, lstat, open, readdir, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Failure } from '../../../lib/errors.ts';
import { bytesOf, explained } from './entries.ts';

export interface LocalPath {
  kind: 'folder' | 'archive';
  path: string;
}

/** `id` is the operation's. */
export function partialPathOf(path: string, id: string): string {
  return `${path}.partial-${id.slice(0, 8)}`;
}

/** `path` is an entry's, and `top` a path of this machine. */
export function pathIn(top: string | Buffer, path: string): Buffer {
  return Buffer.concat([Buffer.from(top), bytesOf(`/${path}`)]);
}

export function statIfAny(path: string | Buffer): Promise<Stats | undefined> {
  return lstat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    return undefined;
  });
}

/** Windows cannot flush a folder, and does not need to. */
export async function flushFolder(path: string | Buffer): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

/** A copied folder may have a mode that keeps its owner from emptying it. */
async function unlock(path: Buffer): Promise<void> {
  if (!(await statIfAny(path))?.isDirectory()) return;
  await chmod(path, 0o700);
  for (const name of await readdir(path, 'latin1')) await unlock(pathIn(path, name));
}

export async function removeAll(path: Buffer): Promise<void> {
  await unlock(path);
  await rm(path, { recursive: true, force: true });
}

export async function discardPartial(path: string, id: string): Promise<void> {
  const partial = partialPathOf(path, id);
  await removeAll(Buffer.from(partial)).catch((error: unknown) => {
    throw explained(error, `remove ${partial}`);
  });
}

/** Unlike a rename, a link never replaces a file. Not every file system has links, though. */
async function nameFile(partial: string, path: string): Promise<boolean> {
  await link(partial, path).catch(() => undefined);
  const [own, named] = await Promise.all([lstat(partial), statIfAny(path)]);
  if (named && named.ino !== own.ino) return false;
  await (named ? rm(partial) : rename(partial, path));
  return true;
}

/** A rename replaces an empty folder, and nothing else. */
async function nameFolder(partial: string, path: string): Promise<boolean> {
  const named = await statIfAny(path);
  if (named && (!named.isDirectory() || (await readdir(path)).length > 0)) return false;
  await rename(partial, path);
  return true;
}

/** Gives a finished copy its name. Safe to repeat. */
export async function publish({ kind, path }: LocalPath, id: string): Promise<void> {
  const partial = partialPathOf(path, id);
  try {
    if (!(await statIfAny(partial))) {
      if (!(await statIfAny(path))) throw new Failure(`${partial}, which held the copy, is gone.`);
    } else if (!(await (kind === 'archive' ? nameFile : nameFolder)(partial, path)))
      throw new Failure(
        `${path} has appeared meanwhile, and is not replaced. The whole copy is ${partial}.`,
        ['Move that other one away, and resume.'],
      );
    await flushFolder(dirname(path));
  } catch (error) {
    throw explained(error, `rename ${partial}`);
  }
}
