import { posix } from 'node:path';
import { BadArchive, shown, TOP, type Entry } from './entries.ts';

const MAX_PATH_BYTES = 4095;
const MAX_ID = 2 ** 32 - 2;

function refuse(path: string, why: string): never {
  throw new BadArchive(`The entry ${shown(path.slice(0, 200))} cannot be copied: ${why}.`);
}

/** Returns the path without `./` and repeated slashes. `of` is the entry that has it as its name or as its link. */
function insidePath(path: string, of: string): string {
  const subject = path === of ? 'its path' : `its target ${shown(path)}`;
  const names = path.split('/');
  if (path.startsWith('/')) refuse(of, `${subject} is absolute`);
  if (names.includes('..')) refuse(of, `${subject} has "..", which may lead out of the destination`);
  if (path === '' || path.includes('\0') || path.length > MAX_PATH_BYTES)
    refuse(of, `${subject} is no valid name`);
  return names.filter((name) => name !== '' && name !== '.').join('/') || TOP;
}

function checkFields({ path, type, uid, gid, mtime, link }: Entry): void {
  if (![uid, gid].every((id) => Number.isInteger(id) && id >= 0 && id <= MAX_ID))
    refuse(path, 'its owner is no valid id');
  if (!Number.isSafeInteger(mtime)) refuse(path, 'its time is no number');
  if (type === 'SymbolicLink' && (!link || link.includes('\0')))
    refuse(path, 'it is a link with no valid target');
}

/**
 * The entries of one copy, which are foreign input. Every path that it accepts is inside the destination, and has only
 * folders above it, whatever comes later. So nothing is ever written through a symbolic link.
 */
export class Tree {
  readonly entries = new Map<string, Entry>();
  private readonly linked = new Set<string>();

  /** Returns what there is to create: the folders above the entry that nothing has named yet, and then the entry. */
  add(given: Entry): Entry[] {
    checkFields(given);
    const path = insidePath(given.path, given.path);
    if (path === TOP && given.type !== 'Directory') refuse(given.path, 'the top must be a folder');
    const entry = given.type === 'Link' ? this.resolved(given, path) : { ...given, path };
    // tar records a file that it was given twice as a link to itself.
    if (entry.type === 'Link' && entry.link === path) return [];
    const earlier = this.entries.get(path);
    if (earlier && (earlier.type !== entry.type || this.linked.has(path)))
      refuse(path, 'it would replace an earlier entry that is of another kind, or has several names');
    const added = [...this.foldersAbove(entry), entry];
    for (const one of added) this.entries.set(one.path, one);
    return added;
  }

  of(...types: Entry['type'][]): Entry[] {
    return [...this.entries.values()].filter(({ type }) => types.includes(type));
  }

  /** A further name of anything but a regular file becomes a thing of its own. */
  private resolved(given: Entry, path: string): Entry {
    const named = this.entries.get(insidePath(given.link ?? '', given.path));
    const target = named?.type === 'Link' ? this.entries.get(named.link ?? '') : named;
    if (!target || target.type === 'Directory')
      refuse(path, `it is a hard link to ${shown(given.link ?? '')}, which is no earlier file`);
    if (target.type !== 'File') return { ...target, path };
    if (target.path !== path) this.linked.add(target.path);
    return { ...target, path, type: 'Link', link: target.path, size: 0, attributes: undefined };
  }

  private foldersAbove({ path, uid, gid, mtime }: Entry): Entry[] {
    const missing: Entry[] = [];
    for (let folder = posix.dirname(path); folder !== TOP; folder = posix.dirname(folder)) {
      const known = this.entries.get(folder);
      if (known?.type === 'Directory') break;
      if (known) refuse(path, `${shown(folder)} is no folder, and may lead out of the destination`);
      missing.unshift({ path: folder, type: 'Directory', mode: 0o755, uid, gid, mtime, size: 0 });
    }
    return missing;
  }
}
