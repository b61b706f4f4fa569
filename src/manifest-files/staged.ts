import { createHash } from 'node:crypto';
import { basename } from 'node:path';

/**
 * A file's new text waits beside it, under a name that tells a later run what it was for.
 * A conversion takes effect when its first file is replaced: from then on, the others must follow.
 */
export interface StagedName {
  /** Digests of the conversion's first file, before and after. */
  firstBefore: string;
  firstAfter: string;
  /** Digests of the name of the file to replace, and of that file as it was. */
  target: string;
  before: string;
}

/** With no .yaml at its end, one that a crash leaves behind is never applied. */
const STAGED = /^\.kubectl-storage-(\w{16})-(\w{16})-(\w{16})-(\w{16})$/;

/** Of a file's name, and of its content if given. It holds when the folder is moved. */
export function digest(path: string, content: Buffer | string = ''): string {
  return createHash('sha256')
    .update(`${basename(path)}/`)
    .update(content)
    .digest('hex')
    .slice(0, 16);
}

export function formatStagedName({ firstBefore, firstAfter, target, before }: StagedName): string {
  return `.kubectl-storage-${firstBefore}-${firstAfter}-${target}-${before}`;
}

export function parseStagedName(name: string): StagedName | undefined {
  const [matched, firstBefore = '', firstAfter = '', target = '', before = ''] = STAGED.exec(name) ?? [];
  return matched === undefined ? undefined : { firstBefore, firstAfter, target, before };
}
