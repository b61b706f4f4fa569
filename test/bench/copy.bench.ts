import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { CopyDisks, WITH_GNU } from '../cli/copy-disks.ts';
import { expect, test } from '../e2e/harness/index.ts';
import { emptyTarget, filesOf, fromDisk, MEGABYTE, sh, versus, write } from './disks.ts';
import { print, ROUNDS } from './figures.ts';

async function pass(disks, name) {
  expect(await disks.run(name, WITH_GNU)).toMatchObject({ code: 0 });
}

test('the work in the downtime', async () => {
  const [disks, files] = [new CopyDisks(), filesOf(MEGABYTE)];
  const { source, target } = disks;
  const final = () => fromDisk([source, target], () => pass(disks, 'final'));
  const samples = { cold: [], warm: [], bare: [] };
  try {
    write(source, files.all);
    for (let round = 0; round < ROUNDS; round++) {
      emptyTarget(disks);
      samples.cold.push(await final());
      await pass(disks, 'first');
      write(source, files.changed);
      samples.warm.push(await final());
      write(source, files.changed);
      const bare = () =>
        sh('rsync -aHAXS --numeric-ids --delete --checksum "$1/" "$2/"; sync -f "$2"', source, target);
      samples.bare.push(await fromDisk([source, target], bare));
    }
  } finally {
    disks.remove();
  }
  print('the final pass, 4 GB in 4,000 files, 1% of them changed', {
    'against a cold copy': versus(samples.warm, samples.cold),
    "against bare rsync's second pass with --checksum": versus(samples.warm, samples.bare),
  });
});

/** What all processes of a group hold, in MB. */
function memoryOf(group) {
  const pages = readdirSync('/proc').map((pid) => {
    try {
      const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
      return Number(fields[2]) === group ? Number(fields[21]) : 0;
    } catch {
      return 0;
    }
  });
  return (4096 * pages.reduce((sum, count) => sum + count)) / MEGABYTE;
}

async function peakMemory(count) {
  const disks = new CopyDisks();
  let peak = 0;
  try {
    write(
      disks.source,
      Array.from({ length: count }, (_, index) => ({
        name: `${Math.floor(index / 1000)}/file-${index}`,
        bytes: 0,
      })),
    );
    await disks.age();
    for (const name of ['first', 'final']) {
      const { child, ended } = disks.start(name, WITH_GNU);
      while (!(await Promise.race([ended, sleep(50)]))) peak = Math.max(peak, memoryOf(child.pid));
      expect(await ended).toMatchObject({ code: 0 });
    }
  } finally {
    disks.remove();
  }
  return peak;
}

test('the memory of a copy', async () => {
  const [few, many] = [await peakMemory(100_000), await peakMemory(1_000_000)];
  print('the peak memory of all processes of both passes', {
    '1,000,000 files against 100,000': `${(many / few).toFixed(2)}x; ${many.toFixed(0)} MB against ${few.toFixed(0)} MB`,
  });
});
