import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { parseDuration } from '../../src/plumbing/duration.ts';
import { expectExit } from '../e2e/support/expectations.ts';
import { withLab } from '../e2e/harness/index.ts';
import { expectMoved } from '../e2e/support/moving.ts';
import { runUntil } from '../e2e/support/pausing.ts';
import { print, ratios, ROUNDS, shown, timed } from './figures.ts';

const MOVE = 'move deploy/app --class fixed --yes -o json';
/** File sizes in KiB, and each one's share of the bytes. */
const MIX = [
  [8, 0.04],
  [256, 0.26],
  [4096, 0.3],
  [65_536, 0.4],
];

/** The same copy, flush and verification, with nothing around them. */
const BARE = `set -e
rsync -aHAXS --numeric-ids "$1/" "$2/"
sync -f "$2" &
rsync -aHAXS --numeric-ids --dry-run --checksum --itemize-changes --exclude=/lab.log "$1/" "$2/"
wait`;

async function sh(script, ...args) {
  await promisify(execFile)('sh', ['-c', script, 'sh', ...args]);
}

function mixedFiles(megabytes) {
  return MIX.flatMap(([kib, share]) => {
    const count = Math.ceil((megabytes * 1024 * share) / kib);
    const bytes = Math.round((megabytes * 2 ** 20 * share) / count);
    return Array.from({ length: count }, (_, index) => ({ name: `${kib}/${index % 50}/${index}`, bytes }));
  });
}

function write(root, files) {
  for (const { name, bytes } of files) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), randomBytes(bytes));
  }
}

/** Whole files, every tenth, that add up to 1% of the bytes. */
function onePercentOf(files) {
  let left = files.reduce((sum, { bytes }) => sum + bytes, 0) / 100;
  return files.filter(({ bytes }, index) => index % 10 === 0 && bytes <= left && (left -= bytes) >= 0);
}

async function onFilledDisk(files, accessMode, work) {
  let figures;
  await withLab(expect.unreachable, async (lab) => {
    const app = await lab.deployApp({ accessModes: [accessMode], size: '100Gi' });
    const disk = lab.disk(app.volume);
    write(disk, files);
    await sh('find "$1" -type f -exec touch -d yesterday {} + && sync -f "$1"', disk);
    figures = await work(lab, disk);
    await expectMoved(lab, app, 'fixed');
  });
  return figures;
}

/** From the disks' ledger: the application's last unmount to its next mount. */
function downtimeOf(lab) {
  const own = lab.ledger().filter(({ workload }) => workload === 'Deployment/app');
  const last = (name) => own.findLast(({ event }) => event === name).time;
  return last('mount') - last('unmount');
}

async function bare(_, disk) {
  const scratch = `${disk}.bare`;
  const { ms } = await timed(() => sh(BARE, disk, scratch));
  rmSync(scratch, { recursive: true });
  return { bareMs: ms };
}

/** A ReadWriteOncePod claim gets no first pass, so its final pass is one whole copy and its verification. */
async function cold(lab) {
  const { ms, result } = await timed(() => lab.storage(MOVE));
  const { json, stderr } = expectExit(result);
  const { number } = json.steps.findLast(({ action }) => action === 'copy');
  const copyStepMs = parseDuration(new RegExp(`\\[${number}/\\d+\\] done after (\\S+)`).exec(stderr)[1]);
  return { copyStepMs, commandMs: ms, coldDowntimeMs: downtimeOf(lab) };
}

async function inTurn(contenders, lab, disk) {
  const figures = {};
  for (const contender of contenders) {
    Object.assign(figures, await contender(lab, disk));
    await sh('sync -f "$1"', disk);
  }
  return figures;
}

async function warm(lab, disk, files) {
  let podsRemoved = 0;
  const endsFirstPass = ({ verb, resource }) =>
    verb === 'delete' && resource === 'pods' && ++podsRemoved === 2;
  const paused = await runUntil(lab, MOVE, endsFirstPass);
  write(disk, onePercentOf(files));
  expectExit(await paused.proceed());
  return { warmDowntimeMs: downtimeOf(lab) };
}

test('move, with 1 GB of mixed files', async () => {
  const files = mixedFiles(1024);
  const samples = [];
  for (let round = 0; round < ROUNDS; round++) {
    const order = round % 2 === 0 ? [bare, cold] : [cold, bare];
    samples.push({
      ...(await onFilledDisk(files, 'ReadWriteOncePod', (lab, disk) => inTurn(order, lab, disk))),
      ...(await onFilledDisk(files, 'ReadWriteOnce', (lab, disk) => warm(lab, disk, files))),
    });
  }
  const of = (figure) => samples.map((sample) => sample[figure]);
  const versus = (a, b) => `${shown(ratios(of(a), of(b)), 'x')}; ${shown(of(a))} against ${shown(of(b))}`;
  print(`move, ${files.length} files`, {
    'the copy step against bare rsync': versus('copyStepMs', 'bareMs'),
    'the whole command against it': versus('commandMs', 'bareMs'),
    'downtime with 1% changed against a cold copy': versus('warmDowntimeMs', 'coldDowntimeMs'),
  });
});
