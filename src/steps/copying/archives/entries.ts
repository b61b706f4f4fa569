import { Failure, RollbackRequired } from '../../../lib/errors.ts';

/** By the `tar` library's names. A `Link` is a further name of a file. */
export const ENTRY_TYPES = [
  'File',
  'Directory',
  'SymbolicLink',
  'Link',
  'FIFO',
  'CharacterDevice',
  'BlockDevice',
] as const;
export type EntryType = (typeof ENTRY_TYPES)[number];

/** The path of the top folder. */
export const TOP = '.';

/** One thing in a volume, a folder or an archive. Names need not be UTF-8, so each character of a text is one byte. */
export interface Entry {
  path: string;
  type: EntryType;
  mode: number;
  uid: number;
  gid: number;
  /** In seconds. */
  mtime: number;
  size: number;
  /** What a symbolic link holds, or the path of a `Link`'s file. */
  link?: string;
  device?: { major: number; minor: number };
  /** Extended attributes, among which are the ACLs. */
  attributes?: Record<string, string>;
  /** The SHA-256 of a file, once it is known. */
  checksum?: string;
  /** What the file takes on its disk, if that is known. */
  diskBytes?: number;
}

/** An entry and its bytes, which can be read only until the next member is asked for. */
export interface Member {
  entry: Entry;
  content: AsyncIterable<Buffer> | Buffer[];
}

/** The same input would fail again, so the copy cannot be resumed. */
export class BadArchive extends RollbackRequired {}

export function bytesOf(text: string): Buffer {
  return Buffer.from(text, 'latin1');
}

/** A name as it is shown to the user. */
export function shown(name: string): string {
  return JSON.stringify(bytesOf(name).toString());
}

export function someOf(paths: string[]): string {
  const more = paths.length > 3 ? ` and ${paths.length - 3} more` : '';
  return paths.slice(0, 3).map(shown).join(', ') + more;
}

const FORMATS: Record<number, EntryType> = {
  0o010000: 'FIFO',
  0o020000: 'CharacterDevice',
  0o040000: 'Directory',
  0o060000: 'BlockDevice',
  0o100000: 'File',
  0o120000: 'SymbolicLink',
};

/** From the mode of `stat`. Undefined for a socket. */
export function typeOfMode(mode: number): EntryType | undefined {
  return FORMATS[mode & 0o170000];
}

/** The attributes that `move` keeps too. */
export function isPortable(attribute: string): boolean {
  return /^(user\.|system\.posix_acl_|security\.(?!selinux$))/.test(attribute);
}

export class LocalFailure extends Failure {}

/** Turns an error of this machine's file system into a message. Any other error is returned as it is. */
export function explained(error: unknown, doing: string): unknown {
  return error instanceof Error && 'syscall' in error
    ? new LocalFailure(`Cannot ${doing}: ${error.message}.`)
    : error;
}

/** Collects what a copy could not keep, to tell the user. */
export class Omissions {
  private readonly kinds = new Map<string, { count: number; example?: string }>();

  add(what: string, example?: string, count = 1): void {
    const known = this.kinds.get(what);
    this.kinds.set(what, { count: (known?.count ?? 0) + count, example: known?.example ?? example });
  }

  get notes(): string[] {
    return [...this.kinds].map(([what, { count, example }]) => {
      const such = example === undefined ? '' : `, such as ${shown(example)}`;
      return `Not kept: ${what}${count > 0 ? ` (${count}${such})` : ''}.`;
    });
  }
}
