import { createHash } from 'node:crypto';
import { basename, relative } from 'node:path';

/**
 * The name of a staged file, which holds a file's new text until it is renamed into place. The name tells a later
 * run what the file was for. Once a conversion has replaced its first file, the others must be replaced too.
 */
export interface StagedName {
  /** Digests of the conversion's first file, before and after, as seen from this file's folder. */
  firstBefore: string;
  firstAfter: string;
  /** Digests of the name of the file to replace, and of that file as it was. */
  target: string;
  before: string;
}

/** The name does not end in .yaml, so kubectl never applies a staged file that a crash leaves behind. */
const STAGED = /^\.kubectl-storage-(\w{16})-(\w{16})-(\w{16})-(\w{16})$/;

function hash(name: string, content: Buffer | string): string {
  return createHash('sha256').update(`${name}/`).update(content).digest('hex').slice(0, 16);
}

/** A digest of a file's base name, and of its content if given. It stays valid when the folder is moved. */
export function digest(path: string, content: Buffer | string = ''): string {
  return hash(basename(path), content);
}

/** Adds to a file's digest the way to it from a folder, since two bases can hold files that are exactly alike. */
export function seenFrom(folder: string, path: string, fileDigest: string): string {
  return hash(relative(folder, path), fileDigest);
}

export function formatStagedName({ firstBefore, firstAfter, target, before }: StagedName): string {
  return `.kubectl-storage-${firstBefore}-${firstAfter}-${target}-${before}`;
}

export function parseStagedName(name: string): StagedName | undefined {
  const [matched, firstBefore = '', firstAfter = '', target = '', before = ''] = STAGED.exec(name) ?? [];
  return matched === undefined ? undefined : { firstBefore, firstAfter, target, before };
}
