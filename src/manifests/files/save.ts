import { randomBytes } from 'node:crypto';
import { constants } from 'node:fs';
import { access, open, readFile, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Failure } from '../../model/errors.ts';
import { encode } from './encoding.ts';
import { systemReason } from './read.ts';
import type { Rewrite } from './rewrite.ts';

interface Staged {
  path: string;
  /** The file itself, where `path` is a symbolic link. */
  target: string;
  temporary: string;
}

async function stage({ file, text }: Rewrite, staged: Staged[]): Promise<void> {
  const target = await realpath(file.path);
  const status = await stat(target);
  if (!status.isFile()) throw new Error('it is not a regular file');
  await access(target, constants.W_OK);
  if (!encode(file.text, file.encoding).equals(await readFile(target))) {
    throw new Error('it has changed since it was read');
  }
  // With no .yaml at its end, one that a crash leaves behind is never applied.
  const temporary = join(dirname(target), `.kubectl-storage-${randomBytes(6).toString('hex')}`);
  const handle = await open(temporary, 'wx', 0o600);
  staged.push({ path: file.path, target, temporary });
  try {
    await handle.writeFile(encode(text, file.encoding));
    // Only root may give a file away.
    await handle.chown(status.uid, status.gid).catch(() => undefined);
    await handle.chmod(status.mode);
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Writes every new text beside its file, and only then moves each into place, in the order given. */
export async function save(rewrites: Rewrite[]): Promise<void> {
  const staged: Staged[] = [];
  const saved: string[] = [];
  let current = '';
  try {
    for (const rewrite of rewrites) {
      current = rewrite.file.path;
      await stage(rewrite, staged);
    }
    for (const { path, temporary, target } of staged) {
      current = path;
      await rename(temporary, target);
      saved.push(path);
    }
  } catch (cause) {
    await Promise.all(staged.map(({ temporary }) => rm(temporary, { force: true })));
    const state =
      saved.length > 0
        ? `Restore ${saved.join(', ')}, already rewritten, and try again.`
        : 'No file was changed.';
    throw new Failure(`Cannot write ${current}: ${systemReason(cause)}.`, [state]);
  }
}
