import { existsSync, readdirSync, statSync } from 'node:fs';
import { loadavg } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CopyDisks } from '../cli/copy-disks.ts';
import { postgres, sqlite } from './databases.ts';
import { emptyTarget, fromDisk, MEGABYTE, sh, versus } from './disks.ts';
import { median, print, ratios, ROUNDS, shown } from './figures.ts';

/**
 * A virtual machine may hand freed memory back to its host after two seconds, and it is then slow to use again. Without
 * a pause, the contender that starts reading soonest would be spared that.
 */
const SETTLE_MS = 5000;

/** The files whose size or time on the old volume is not that of their copy. */
function changedFiles({ source, target }) {
  const stateOf = (file) => existsSync(file) && `${statSync(file).size} ${statSync(file).mtimeMs}`;
  return readdirSync(source, { recursive: true, encoding: 'utf8' }).filter(
    (name) =>
      statSync(join(source, name)).isFile() && stateOf(join(source, name)) !== stateOf(join(target, name)),
  );
}

async function pass(disks, name) {
  const ended = await disks.run(name);
  expect(ended).toMatchObject({ code: 0 });
  return ended;
}

/** Moves the database under load, and then copies it cold. `before` is the number of transactions that it holds. */
async function round(disks, database, before) {
  const { source, target } = disks;
  const measured = (work) => fromDisk([source, target], work, SETTLE_MS);
  emptyTarget(disks);
  const stop = await database.serve(source);
  const first = await disks.run('first');
  const acknowledged = await stop();
  expect(first).toMatchObject({ code: 0 });
  const changed = changedFiles(disks);

  let result;
  const warm = await measured(async () => ({ result } = await pass(disks, 'final')));
  // cmp ends at the first difference, so it reads whole files only once they are the same.
  const compare = 'from=$1 to=$2; shift 2; for name; do cmp "$from/$name" "$to/$name"; done';
  const floor = await measured(() => sh(compare, source, target, ...changed));
  await sh('diff -r "$1" "$2"', source, target);
  const held = await database.check(target);
  // The stop may come between a commit and its acknowledgement.
  expect([acknowledged, acknowledged + 1]).toContain(held - before);

  emptyTarget(disks);
  const cold = await measured(() => pass(disks, 'final'));
  return { warm, floor, cold, held, result, estimateMs: first.estimate.ms, load: loadavg()[0] };
}

test.for([
  ['PostgreSQL', postgres],
  ['SQLite', sqlite],
])('the final pass of %s', async ([name, kind]) => {
  const [disks, rounds] = [new CopyDisks(), []];
  try {
    const database = kind(disks.root);
    await database.create(disks.source);
    while (rounds.length < ROUNDS) rounds.push(await round(disks, database, rounds.at(-1)?.held ?? 0));
  } finally {
    disks.remove();
  }
  const of = (field) => rounds.map((one) => one[field]);
  const megabytes = (field) => (median(of('result').map((result) => result[field])) / MEGABYTE).toFixed(0);
  const estimates = ratios(
    of('estimateMs'),
    of('warm').map(({ ms }) => ms),
  );
  const cpu = (field) => of(field).map((sample) => sample.cpu);
  const inCpu = (field) =>
    `${shown(ratios(cpu('warm'), cpu(field)), 'x')}; ${median(cpu('warm'))} ms against ${median(cpu(field))} ms`;
  const close = estimates.filter((ratio) => ratio >= 0.5 && ratio <= 2);
  print(
    `the final pass of ${name}: ${megabytes('bytes')} MB, ${megabytes('comparedBytes')} MB in changed files`,
    {
      'against a cold copy with its verification': versus(of('warm'), of('cold')),
      '  in CPU time': inCpu('cold'),
      'against cmp of the changed files': versus(of('warm'), of('floor')),
      '  in CPU time, too': inCpu('floor'),
      'the estimate against it': `${shown(estimates, 'x')}; within a factor of 2 in ${close.length} of ${ROUNDS}`,
      'each estimate against it': estimates.map((ratio) => ratio.toFixed(2)).join(' '),
      'transactions, all found in the copy': String(rounds.at(-1).held),
      "the machine's load average": median(of('load')).toFixed(1),
    },
  );
});
