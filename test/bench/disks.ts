import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { median, ratios, shown } from './figures.ts';

export const MEGABYTE = 1e6;

export async function sh(script, ...args) {
  return promisify(execFile)('sh', ['-ec', script, 'sh', ...args]);
}

export function write(root, files) {
  for (const { name, bytes } of files) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), randomBytes(bytes));
  }
}

export function emptyTarget({ target }) {
  rmSync(target, { recursive: true });
  mkdirSync(target);
}

/** 4,000 files. One in a hundred has 1 MB and is to be changed; the others have `bytes`. */
export function filesOf(bytes) {
  const all = Array.from({ length: 4000 }, (_, index) => ({
    name: `data/${index % 47}/${index}`,
    bytes: index % 100 ? bytes : MEGABYTE,
  }));
  return { all, changed: all.filter((_, index) => index % 100 === 0) };
}

/** Flushes the files and drops their pages, as an ordinary process can. Inodes and folders stay cached. */
export async function dropCache(...folders) {
  const fadvise = process.arch === 'arm64' ? 223 : 221;
  const drop = `chomp; open(my $file, '<', $_) or next; syscall(${fadvise}, fileno($file), 0, 0, 4)`;
  for (const folder of folders)
    await sh('sync -f "$1"; find "$1/" -type f -print0 | perl -0ne "$2"', folder, drop);
}

const bytesReadByMachine = () =>
  1024 * Number(/^pgpgin (\d+)/m.exec(readFileSync('/proc/vmstat', 'utf8'))[1]);

/** In milliseconds, of all the child processes that have ended, and of theirs. */
function cpuOfChildren() {
  const fields = readFileSync('/proc/self/stat', 'utf8').split(') ')[1].split(' ');
  return 10 * (Number(fields[13]) + Number(fields[14]));
}

/** Starts a measurement of time, of the children's CPU time, and of the megabytes that the whole machine reads from disk. */
export function meter() {
  const [began, cpu, before] = [performance.now(), cpuOfChildren(), bytesReadByMachine()];
  return () => ({
    ms: performance.now() - began,
    cpu: cpuOfChildren() - cpu,
    mb: (bytesReadByMachine() - before) / MEGABYTE,
  });
}

export async function fromDisk(folders, work, settleMs = 0) {
  await dropCache(...folders);
  await sleep(settleMs);
  const read = meter();
  await work();
  return read();
}

/** The ratio of two lists of measurements in time and in bytes read, with each one's own figures. */
export function versus(a, b) {
  const of = (samples, field) => samples.map((sample) => sample[field]);
  const own = (samples) =>
    `${median(of(samples, 'ms')).toFixed(0)} ms, ${median(of(samples, 'mb')).toFixed(0)} MB`;
  const bytes = median(ratios(of(a, 'mb'), of(b, 'mb'))).toFixed(3);
  return `${shown(ratios(of(a, 'ms'), of(b, 'ms')), 'x')}, ${bytes}x the bytes; ${own(a)} against ${own(b)}`;
}
