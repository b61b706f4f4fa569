import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { withLab } from '../e2e/harness/index.ts';
import { shellIn, startIdlePod } from '../e2e/support/exec.ts';
import { expectExit } from '../e2e/support/expectations.ts';
import { fromDisk, MEGABYTE, sh, versus, write } from './disks.ts';
import { interleaved, print, ROUNDS } from './figures.ts';

/** The memory is measured at ten times this size, which takes twenty times this much of the disk. */
const MEGABYTES = Number(process.env.BENCH_COPY_MB ?? 2000);

/** The same flush and verification as in the benchmark of `move`. */
const VERIFY = `sync -f "$2" &
rsync -aHAXS --numeric-ids --dry-run --checksum --itemize-changes "$1/data/" "$2/data/"
wait`;

async function createClaim(lab) {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '100Gi' } } };
  await lab.api.create({ kind: 'PersistentVolumeClaim', metadata: { name: 'data' }, spec });
}

async function diskOfClaim(lab) {
  const claim = await lab.api.until(
    'PersistentVolumeClaim',
    'data',
    ({ status }) => status?.phase === 'Bound',
  );
  return lab.disk(claim.spec.volumeName);
}

/** Lends the tree to a claim in the first cluster, while `copy` measures a way to the second. */
async function between(tree, copy) {
  let figures;
  await withLab(expect.unreachable, async (lab) => {
    const [second] = await Promise.all([lab.secondCluster(), createClaim(lab)]);
    const disk = await diskOfClaim(lab);
    renameSync(join(tree, 'data'), join(disk, 'data'));
    figures = await copy(lab, second, disk);
    const far = await diskOfClaim(second);
    await sh('diff -r "$1/data" "$2/data"; rm -r "$2/data"; sync -f "$2"', disk, far);
    renameSync(join(disk, 'data'), join(tree, 'data'));
  });
  return figures;
}

/** Its pods and its claim are there before the clock starts. */
async function bare(lab, second, disk) {
  await createClaim(second);
  await Promise.all([lab, second].map((side) => startIdlePod(side, 'tar', 'data')));
  const [near, far, target] = await Promise.all([
    shellIn(lab, 'tar'),
    shellIn(second, 'tar'),
    diskOfClaim(second),
  ]);
  return fromDisk([disk], async () => {
    const [packing, unpacking] = await Promise.all([
      near('tar -c -C "$DATA" data'),
      far('tar -x -C "$DATA"'),
    ]);
    await text(packing.pipe(unpacking, { end: false }));
    expect(unpacking.exitCode).toBe(0);
    await sh(VERIFY, disk, target);
  });
}

function peakMegabytes(pid) {
  try {
    return (
      (1024 * Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1])) / MEGABYTE
    );
  } catch {
    return 0;
  }
}

async function plugin(lab, second, disk) {
  const via = lab.withContexts({ first: lab.user, second: second.user });
  let memory = 0;
  const figures = await fromDisk([disk], async () => {
    const { child, result } = lab.spawnStorage('copy pvc/data pvc/data --to-context second --yes', { via });
    while (!(await Promise.race([result, sleep(100)]))) memory = Math.max(memory, peakMegabytes(child.pid));
    expectExit(await result);
  });
  return { ...figures, memory };
}

async function withTree(megabytes, work) {
  const tree = mkdtempSync(join(tmpdir(), 'bench-'));
  try {
    mkdirSync(join(tree, 'data'));
    const names = Array.from({ length: megabytes }, (_, index) => `data/${index % 47}/${index}`);
    write(
      tree,
      names.map((name) => ({ name, bytes: MEGABYTE })),
    );
    return await work(tree);
  } finally {
    rmSync(tree, { recursive: true });
  }
}

test('the time of a copy between two clusters', async () => {
  const samples = await withTree(MEGABYTES, (tree) =>
    interleaved(ROUNDS, { bare: () => between(tree, bare), plugin: () => between(tree, plugin) }),
  );
  print(`copy between two clusters, ${MEGABYTES} files of 1 MB`, {
    'against tar | tar and one verification (goal: 1.5x)': versus(samples.plugin, samples.bare),
  });
});

test('the memory of a copy between two clusters', async () => {
  const { memory } = await withTree(10 * MEGABYTES, (tree) => between(tree, plugin));
  print(`copy between two clusters, ${10 * MEGABYTES} files of 1 MB`, {
    "the plugin's peak memory (goal: 250 MB)": `${memory.toFixed(0)} MB`,
  });
});
