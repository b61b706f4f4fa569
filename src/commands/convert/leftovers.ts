import type { ManifestFile } from '../../yaml/documents.ts';
import { findLeftovers, type Leftovers } from '../../yaml/interrupted.ts';
import { Refusal } from '../../lib/errors.ts';

/** What an interrupted run left. Files that are half converted can only be finished, never printed. */
export async function leftoversOf(files: ManifestFile[], inPlace: boolean | undefined): Promise<Leftovers> {
  const leftovers = await findLeftovers(files);
  if (leftovers.pending.length === 0 || inPlace) return leftovers;
  const paths = leftovers.pending.map(({ path }) => path).join(', ');
  throw new Refusal(
    `A conversion of these files is half done: it was interrupted before it rewrote ${paths}.`,
    ['To finish it, run the same convert --in-place command again.'],
  );
}
