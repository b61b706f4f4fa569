import { readdir, realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Refusal } from '../lib/errors.ts';
import type { ManifestFile } from './documents.ts';
import { STDIN } from './read.ts';
import type { Staged } from './save.ts';
import { digest, parseStagedName, seenFrom, type StagedName } from './staged.ts';

/** What an interrupted `convert --in-place` left beside the files. */
export interface Leftovers {
  /** Staged files of a conversion that has already replaced its first file, and so must be finished. */
  pending: Staged[];
  /** Staged files to delete: their conversion replaced no file, or its first file has been restored. */
  stale: string[];
}

interface Input {
  path: string;
  target: string;
  content: string;
}

async function inputsOf(files: ManifestFile[]): Promise<Input[]> {
  const inputs = files.map(async ({ path, bytes }) => {
    // A pipe has no real path.
    const target = path !== STDIN && (await realpath(path).catch(() => undefined));
    return target ? [{ path, target, content: digest(target, bytes) }] : [];
  });
  return (await Promise.all(inputs)).flat();
}

async function stagedIn(folder: string): Promise<(StagedName & { temporary: string })[]> {
  // A folder's permissions may allow reading its files but not listing them.
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  return entries.flatMap((entry) => {
    // A symbolic link that was renamed over a file would redirect later writes.
    const name = entry.isFile() && parseStagedName(entry.name);
    return name ? [{ ...name, temporary: join(folder, entry.name) }] : [];
  });
}

function cannotFinish(temporary: string, cause: string, advice: string): Refusal {
  return new Refusal(`An interrupted convert --in-place cannot be finished: ${cause}. Nothing was written.`, [
    advice,
    `Or copy the converted text from ${temporary} by hand, and delete that file.`,
  ]);
}

/** A staged file's name holds digests and no path, so it can only replace a file that the user passed. */
export async function findLeftovers(files: ManifestFile[]): Promise<Leftovers> {
  const inputs = await inputsOf(files);
  const byName = new Map(inputs.map((input) => [join(dirname(input.target), digest(input.target)), input]));
  const sameFiles = 'Run it again with all the files that it was given, as it left them.';
  const leftovers: Leftovers = { pending: [], stale: [] };
  for (const folder of new Set(inputs.map(({ target }) => dirname(target)))) {
    const staged = await stagedIn(folder);
    if (staged.length === 0) continue;
    const contents = new Set(inputs.map(({ target, content }) => seenFrom(folder, target, content)));
    for (const { temporary, firstBefore, firstAfter, target, before } of staged) {
      const input = byName.get(join(folder, target));
      if (contents.has(firstBefore)) {
        leftovers.stale.push(temporary);
      } else if (!contents.has(firstAfter)) {
        if (!input) continue;
        const cause = `${input.path} was to follow a file that is not among these, or has changed since`;
        throw cannotFinish(temporary, cause, sameFiles);
      } else if (!input) {
        throw cannotFinish(temporary, 'a file that it had yet to rewrite is not among these', sameFiles);
      } else if (input.content !== before) {
        const cause = `${input.path} has changed since`;
        throw cannotFinish(temporary, cause, 'Undo that change, and run it again.');
      } else {
        leftovers.pending.push({ path: input.path, target: input.target, temporary });
      }
    }
  }
  return leftovers;
}
