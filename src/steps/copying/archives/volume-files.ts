import { Failure } from '../../../lib/errors.ts';
import { zeros } from './bytes.ts';
import { bytesOf, someOf, type Entry, type Member } from './entries.ts';
import { asBytes } from './pax.ts';
import { recover, SessionFailed, type RemoteVolume } from './remote-volume.ts';
import { readTars } from './tar-read.ts';

export interface ExportOptions {
  /** The application is running, so a file that changes while it is read is no error. */
  isLive?: boolean;
  /** A stream cannot be taken back, so whatever could still fail the copy must do so before its end mark. */
  lastCheck?: () => Promise<void>;
}

/** `changed` are the paths of the files that did not match their checksums, or had vanished. */
export function assertUnchanged(changed: string[], { isLive }: ExportOptions): void {
  if (changed.length > 0 && !isLive)
    throw new Failure(`The copy differs from the checksums that were taken before it: ${someOf(changed)}.`, [
      'Something may still be writing to the volume.',
    ]);
}

/** A file's bytes from an offset up to its size. If it has shrunk, zeros make up for the rest. */
export async function* readRest(
  volume: RemoteVolume,
  { path, size }: Entry,
  from: number,
): AsyncGenerator<Buffer> {
  let done = from;
  while (done < size) {
    try {
      for await (const chunk of volume.run(
        ['read_part', `${done}`, `${size - done}`],
        [bytesOf(`./${path}`)],
      )) {
        done += chunk.length;
        yield chunk;
      }
      return yield* zeros(size - done);
    } catch (error) {
      await recover(volume, error);
    }
  }
}

/** The content of a member, which goes on by another session if its own breaks off. */
async function* continued(
  volume: RemoteVolume,
  { entry, content }: Member,
  broke: () => void,
): AsyncGenerator<Buffer> {
  let done = 0;
  try {
    for await (const chunk of content) {
      done += chunk.length;
      yield chunk;
    }
  } catch (error) {
    broke();
    // BusyBox's tar gives up on a file that shrinks. Any other cause will come again when the rest is read.
    if (!(error instanceof SessionFailed)) await recover(volume, error);
    yield* readRest(volume, entry, done);
  }
}

/**
 * The places of the files from `first` on, by their names as the Parser gives them. Two names that are not UTF-8 may
 * look the same there, so the list ends before the second.
 */
function placesFrom(files: Entry[], first: number): Map<string, number> {
  const places = new Map<string, number>();
  for (let place = first; place < files.length; place++) {
    const name = asBytes(bytesOf(`./${files[place]!.path}`).toString());
    if (places.has(name)) break;
    places.set(name, place);
  }
  return places;
}

/**
 * Yields these files of a volume in their order, with the sizes that they have by now, and without those that have
 * vanished. A lost connection does not show: it goes on at the very byte.
 */
export async function* readFiles(volume: RemoteVolume, files: Entry[]): AsyncGenerator<Member> {
  for (let next = 0; next < files.length;) {
    const places = placesFrom(files, next);
    const end = next + places.size;
    const names = bytesOf(files.slice(next, end).reduce((all, { path }) => `${all}./${path}\0`, ''));
    let isBroken = false;
    try {
      for await (const packed of readTars(volume.run(['pack_files'], [names]))) {
        const place = places.get(packed.entry.path) ?? -1;
        if (place < next || packed.entry.type !== 'File') continue;
        next = place + 1;
        // Only the size is taken from tar. BusyBox's cuts large user ids short.
        const entry = { ...files[place]!, size: packed.entry.size };
        yield { entry, content: continued(volume, { ...packed, entry }, () => (isBroken = true)) };
        if (isBroken) break;
      }
      if (!isBroken) next = end;
    } catch (error) {
      await recover(volume, error);
    }
  }
}
