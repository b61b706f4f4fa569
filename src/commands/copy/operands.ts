import { statSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { parseKind, parseTarget } from '../../cli/targets.ts';
import { type Ref, kindName } from '../../kube/objects/kinds.ts';
import { UsageError, systemReason } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import type { CopyRequest, Local } from './request.ts';

const SOURCE_KINDS = ['PersistentVolumeClaim', 'Deployment', 'StatefulSet', 'PersistentVolume'] as const;
const ARCHIVE = /\.(tar|tar\.gz|tgz)$/i;
const COMPRESSED = /\.(gz|tgz|zst|xz|bz2|lz4|zip)$/i;

const EXAMPLES = [
  shell`kubectl storage copy pvc/data pvc/data-test`,
  shell`kubectl storage copy pvc/data ./data.tar`,
  shell`kubectl storage copy sts/db --to-context new-cluster --stop`,
];

/** What the operands say of a request. */
export type Ends = Pick<CopyRequest, 'target' | 'from' | 'to' | 'claim'>;

/**
 * An operand means the same whatever files there are:
 * - `KIND/NAME` is an object.
 * - `-`, a path that starts with `.` or `/`, and one that ends in `.tar` are local.
 */
function objectIn(word: string, namespace: string): Ref | undefined {
  if (word === '-' || /^\.\.?([\\/]|$)/.test(word) || isAbsolute(word)) return undefined;
  if (word.includes('/') && parseKind(word.slice(0, word.indexOf('/')), SOURCE_KINDS))
    return parseTarget([word], SOURCE_KINDS, namespace);
  if (ARCHIVE.test(word) || COMPRESSED.test(word)) return undefined;
  throw new UsageError(
    `${JSON.stringify(word)} is neither an object that can be copied nor plainly a path.`,
    ['Write pvc/NAME, deploy/NAME, sts/NAME or pv/NAME. Start a path with ./ or /.'],
  );
}

function localSource(word: string): Local {
  if (word === '-') return { kind: 'stream', path: word };
  const path = resolve(word);
  let stats;
  try {
    stats = statSync(path);
  } catch (cause) {
    throw new UsageError(`Cannot read ${path}: ${systemReason(cause)}.`);
  }
  if (stats.isDirectory() || stats.isFile()) return { kind: stats.isFile() ? 'archive' : 'folder', path };
  throw new UsageError(`${path} is neither a folder nor a file.`, [
    'To read a pipe, write - and give it as standard input.',
  ]);
}

function localDestination(word: string): Local {
  if (word === '-') return { kind: 'stream', path: word };
  if (COMPRESSED.test(word))
    throw new UsageError(`${word} looks like a compressed file, and copy writes plain tar.`, [
      'Write to - and pipe that through the compressor, or name a file that ends in .tar.',
    ]);
  return { kind: ARCHIVE.test(word) ? 'archive' : 'folder', path: resolve(word) };
}

/** `isFar` says that another namespace or context is named, where the copies can have their claims' names. */
export function parseOperands(words: string[], namespace: string, isFar: boolean): Ends {
  const [first, second, ...more] = words;
  if (first === undefined || more.length > 0)
    throw new UsageError('Name one source and one destination.', EXAMPLES);
  const source = objectIn(first, namespace);
  if (second === undefined) {
    if (source && source.kind !== 'PersistentVolume' && isFar) return { target: source };
    throw new UsageError('Say where the copy is to go.', EXAMPLES);
  }
  const destination = objectIn(second, namespace);
  if (destination && destination.kind !== 'PersistentVolumeClaim')
    throw new UsageError(`A copy cannot go to ${kindName(destination)}.`, [
      "Name a claim, as pvc/NAME. To copy a workload's claims under their own names, name only the source.",
    ]);
  if (source)
    return {
      target: source,
      ...(destination ? { claim: destination.name } : { to: localDestination(second) }),
    };
  if (destination) return { target: destination, from: localSource(first) };
  throw new UsageError('Both the source and the destination are local.', [
    'One of them must be in the cluster.',
  ]);
}
