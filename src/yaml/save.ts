import { isUtf8 } from 'node:buffer';
import { constants } from 'node:fs';
import { access, open, readFile, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Failure, UsageError } from '../lib/errors.ts';
import { systemReason } from './read.ts';
import type { Rewrite } from './rewrite.ts';
import { digest, formatStagedName, seenFrom } from './staged.ts';

export interface Staged {
  path: string;
  /** `path` with symbolic links resolved. */
  target: string;
  temporary: string;
}

/** The real path of the file that is replaced first, and its digests. */
interface FirstFile {
  target: string;
  before: string;
  after: string;
}

async function stage({ file, text }: Rewrite, first: FirstFile, staged: Staged[]): Promise<void> {
  const target = await realpath(file.path);
  const status = await stat(target);
  if (!status.isFile()) throw new Error('it is not a regular file');
  await access(target, constants.W_OK);
  if (!file.bytes.equals(await readFile(target))) throw new Error('it has changed since it was read');
  const name = formatStagedName({
    firstBefore: seenFrom(dirname(target), first.target, first.before),
    firstAfter: seenFrom(dirname(target), first.target, first.after),
    target: digest(target),
    before: digest(target, file.bytes),
  });
  const temporary = join(dirname(target), name);
  const handle = await open(temporary, 'wx', 0o600);
  staged.push({ path: file.path, target, temporary });
  try {
    await handle.writeFile(text);
    // Only root may change a file's owner.
    await handle.chown(status.uid, status.gid).catch(() => undefined);
    await handle.chmod(status.mode);
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Removes staged files that no conversion needs. */
export async function discard(temporaries: string[]): Promise<void> {
  for (const temporary of temporaries) {
    await rm(temporary, { force: true }).catch((cause: unknown) => {
      throw new Failure(`Cannot remove ${temporary}: ${systemReason(cause)}.`);
    });
  }
}

/** Renames the remaining staged files into place. After a failure they stay, so that the next run can finish. */
export async function finishSaving(staged: Staged[]): Promise<void> {
  for (const { path, temporary, target } of staged) {
    await rename(temporary, target).catch((cause: unknown) => {
      throw new Failure(`Cannot write ${path}: ${systemReason(cause)}.`, [
        'The conversion is half done. Remove the cause, and run the same command again to finish it.',
      ]);
    });
  }
}

function assertNoCharacterLost({ file: { path, bytes, text } }: Rewrite): void {
  const stray = text.indexOf('\ufffd');
  if (stray < 0 || isUtf8(bytes)) return;
  const line = text.slice(0, stray).split('\n').length;
  throw new UsageError(
    `${path}, line ${line}: A character here is not UTF-8, and --in-place would lose it.`,
    ['No file was changed. Save the file as UTF-8, and run this again.'],
  );
}

/** Stages every new file beside its original, and only then renames them into place, in the order given. */
export async function save(rewrites: Rewrite[]): Promise<void> {
  const [head] = rewrites;
  if (!head) return;
  rewrites.forEach(assertNoCharacterLost);
  const staged: Staged[] = [];
  let current = head.file.path;
  try {
    const target = await realpath(head.file.path);
    const before = digest(target, head.file.bytes);
    const after = digest(target, Buffer.from(head.text));
    for (const rewrite of rewrites) {
      current = rewrite.file.path;
      await stage(rewrite, { target, before, after }, staged);
    }
    current = head.file.path;
    await rename(staged[0]!.temporary, staged[0]!.target);
  } catch (cause) {
    await discard(staged.map(({ temporary }) => temporary));
    throw new Failure(`Cannot write ${current}: ${systemReason(cause)}.`, ['No file was changed.']);
  }
  await finishSaving(staged.slice(1));
}
