import { isUtf8 } from 'node:buffer';
import { constants, existsSync } from 'node:fs';
import { access, chmod, chown, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { Failure, Refusal, UsageError, systemReason } from '../lib/errors.ts';
import { mentioning } from '../lib/shell.ts';
import type { ManifestFile } from './documents.ts';
import { STDIN } from './read.ts';
import type { Rewrite } from './rewrite.ts';

/**
 * Several files cannot be replaced in one step. While they are being replaced, each of their folders holds a note
 * with this name, so that after a crash no run mistakes half of the conversion for all of it.
 */
const NOTE = '.kubectl-storage-unfinished';

interface Replacement {
  /** The real path of the file to replace. */
  target: string;
  /** The file beside it that holds the new text. Its name does not end in .yaml, so kubectl never applies it. */
  temporary: string;
  /** The size of the new text. */
  bytes: number;
}

function howToRecover(note: string): string[] {
  return [
    `To finish the conversion, run the commands that are listed in ${note}.`,
    `To start again instead, restore the original files, delete each ${NOTE}, and run convert again.`,
  ];
}

function noteText(replacements: Replacement[], notes: string[]): string {
  return [
    '# kubectl storage convert --in-place stopped before it had replaced all of its files.',
    '# These commands finish the conversion. They overwrite any edit that you have made to those files since.',
    // A file whose new text is gone must have been replaced already, or the note stays.
    ...replacements.map(
      ({ temporary, target, bytes }) =>
        mentioning`{ test ! -f ${temporary} || mv ${temporary} ${target}; } && test $(wc -c < ${target}) -eq ${bytes} &&`,
    ),
    mentioning`rm -f ${notes}`,
    '# Then run kubectl storage migrate --to with the converted files, before you commit or apply them.\n',
  ].join('\n');
}

export async function refuseIfHalfConverted(files: ManifestFile[]): Promise<void> {
  for (const { path } of files.filter((file) => file.path !== STDIN)) {
    // A pipe has no real path.
    const note = join(dirname(await realpath(path).catch(() => path)), NOTE);
    if (!existsSync(note)) continue;
    throw new Refusal(
      'An earlier convert --in-place was interrupted, so these files may be half converted. Nothing was written.',
      howToRecover(note),
    );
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

async function writeTemporary({ file, text }: Rewrite, { target, temporary }: Replacement): Promise<void> {
  const status = await stat(target);
  if (!status.isFile()) throw new Error('it is not a regular file');
  await access(target, constants.W_OK);
  if (!file.bytes.equals(await readFile(target))) throw new Error('it has changed since it was read');
  // A run that was killed before it replaced anything may have left this file behind.
  await rm(temporary, { force: true });
  await writeFile(temporary, text, { flag: 'wx', mode: 0o600, flush: true });
  // Only root may change a file's owner.
  await chown(temporary, status.uid, status.gid).catch(() => undefined);
  await chmod(temporary, status.mode);
}

/** Writes every new text beside its file, and only then renames each into place, so no file is ever half written. */
export async function save(rewrites: Rewrite[]): Promise<void> {
  rewrites.forEach(assertNoCharacterLost);
  const replacements: Replacement[] = [];
  const notes: string[] = [];
  let current = '';
  let anyReplaced = false;
  try {
    for (const rewrite of rewrites) {
      current = rewrite.file.path;
      const target = await realpath(current);
      const temporary = join(dirname(target), `.${basename(target)}.kubectl-storage-new`);
      const replacement = { target, temporary, bytes: Buffer.byteLength(rewrite.text) };
      replacements.push(replacement);
      await writeTemporary(rewrite, replacement);
    }
    if (rewrites.length > 1)
      notes.push(...new Set(replacements.map(({ target }) => join(dirname(target), NOTE))));
    const text = noteText(replacements, notes);
    for (current of notes) await writeFile(current, text, { flag: 'wx', flush: true });
    for (const { temporary, target } of replacements) {
      current = target;
      await rename(temporary, target);
      anyReplaced = true;
    }
    for (current of notes) await rm(current);
  } catch (cause) {
    const message = `Cannot write ${current}: ${systemReason(cause)}.`;
    if (anyReplaced) {
      throw new Failure(message, [
        'The files may be half converted. Correct that error first.',
        ...howToRecover(notes.at(-1)!),
      ]);
    }
    await Promise.allSettled(
      [...notes, ...replacements.map(({ temporary }) => temporary)].map((path) => rm(path)),
    );
    throw new Failure(message, ['No file was changed.']);
  }
}
