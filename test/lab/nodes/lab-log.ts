import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Pod } from '../../../src/kube/objects/types.ts';
import { keyOf } from '../api/mirror.ts';
import type { Mount } from './mounts.ts';

export interface LogLine {
  number: number;
  pod: string;
  podUid: string;
}

const WRITE_PERIOD_MS = 200;

export function readLabLog(folder: string): LogLine[] {
  const file = join(folder, 'lab.log');
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
  return lines.map((line) => {
    const [number, pod = '', podUid = ''] = line.split(' ');
    return { number: Number(number), pod, podUid };
  });
}

/**
 * Appends numbered lines to a disk's `lab.log` until the returned function is called. Like a database, it reads
 * where the file ends only when it starts, so a second writer repeats its numbers.
 */
export function startWriting({ metadata }: Pod, mount: Mount): () => void {
  let number = readLabLog(mount.folder).at(-1)?.number ?? 0;
  const write = () => {
    mount.linesWritten += 1;
    try {
      appendFileSync(join(mount.folder, 'lab.log'), `${++number} ${keyOf(metadata)} ${metadata.uid}\n`);
    } catch {
      // The disk was destroyed under the pod; the count of lines in the ledger shows the loss.
    }
  };
  write();
  const timer = setInterval(write, WRITE_PERIOD_MS);
  return () => {
    clearInterval(timer);
    write();
  };
}
