import { mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isUp } from '../../src/kube/objects/pods.ts';
import { withLab } from '../e2e/harness/index.ts';
import { expectExit } from '../e2e/support/expectations.ts';
import { expectMoved, temporaryClaim } from '../e2e/support/moving.ts';
import { entering, runUntil } from '../e2e/support/pausing.ts';
import { deployReplicas } from '../e2e/support/replicas.ts';
import { dropCache, filesOf, fromDisk, MEGABYTE, meter, sh, versus, write } from './disks.ts';
import { interleaved, print, ROUNDS } from './figures.ts';

const MOVE = 'move deploy/app --class fixed --yes';

/** The same copy, flush and verification, with nothing around them. */
const BARE = `rsync -aHAXS --numeric-ids "$1/" "$2/"
sync -f "$2" &
rsync -aHAXS --numeric-ids --dry-run --checksum --itemize-changes "$1/" "$2/"
wait`;

/** From the disks' ledger: the application's last unmount to its next mount. */
function downtimeOf(lab) {
  const own = lab.ledger().filter(({ workload }) => workload === 'Deployment/app');
  const last = (name) => own.findLast(({ event }) => event === name).time;
  return last('mount') - last('unmount');
}

/** Lends the tree to an application, and moves that. The changes come after the first pass, and their time is left out. */
async function moved(tree, { changed }) {
  let figures;
  await withLab(expect.unreachable, async (lab) => {
    const app = await lab.deployApp({ size: '100Gi' });
    const disk = lab.disk(app.volume);
    renameSync(join(tree, 'data'), join(disk, 'data'));
    await dropCache(disk);
    const whileUp = meter();
    const paused = await runUntil(lab, MOVE, entering('stop'));
    const before = whileUp();
    const copy = lab.disk((await temporaryClaim(lab)).spec.volumeName);
    write(disk, changed);
    const after = await fromDisk([disk, copy], async () => expectExit(await paused.proceed()));
    figures = {
      downtime: { ms: downtimeOf(lab), mb: after.mb },
      whole: { ms: before.ms + after.ms, mb: before.mb + after.mb },
    };
    await expectMoved(lab, app, 'fixed');
    renameSync(join(disk, 'data'), join(tree, 'data'));
    await sh('rm -r "$1/data"; sync -f "$1"', copy);
  });
  return figures;
}

async function bare(tree) {
  const figures = await fromDisk([tree], () => sh(BARE, tree, `${tree}.bare`));
  await sh('rm -r "$1.bare"; sync -f "$1"', tree);
  return figures;
}

test('move', async () => {
  const root = mkdtempSync(join(tmpdir(), 'bench-'));
  const [large, small] = [filesOf(MEGABYTE), filesOf(MEGABYTE / 10)];
  try {
    write(join(root, 'large'), large.all);
    write(join(root, 'small'), small.all);
    const samples = await interleaved(ROUNDS, {
      bare: () => bare(join(root, 'large')),
      large: () => moved(join(root, 'large'), large),
      small: () => moved(join(root, 'small'), small),
    });
    const of = (name, field) => samples[name].map((sample) => sample[field]);
    print('move, 4 GB in 4,000 files, 1% of them changed', {
      'the whole move against bare rsync and one verification': versus(of('large', 'whole'), samples.bare),
      'the downtime against that with a tenth of the unchanged data': versus(
        of('large', 'downtime'),
        of('small', 'downtime'),
      ),
    });
  } finally {
    rmSync(root, { recursive: true });
  }
});

async function rolled(replicas) {
  let figures;
  await withLab(expect.unreachable, async (lab) => {
    const set = await deployReplicas(lab, { replicas, podManagementPolicy: 'Parallel' });
    let [leastReady, isOver] = [replicas, false];
    const counting = lab.api.untilAll(
      'Pod',
      (pods) => ((leastReady = Math.min(leastReady, pods.filter(isUp).length)), isOver),
      { query: { labelSelector: 'app=app' }, timeoutMs: 1_800_000 },
    );
    const via = await lab.proxy();
    const script = 'TIMEFORMAT="%U %S"; time kubectl-storage move sts/app --class fixed --rolling --yes';
    const { stderr } = expectExit(await lab.spawn('bash', ['-c', script], { via }).result);
    isOver = true;
    await Promise.all([counting, lab.api.patch('Pod', 'app-0', { metadata: { labels: { seen: 'yes' } } })]);
    await set.expectOn('fixed');
    const [user, system] = stderr.trim().split('\n').at(-1).split(' ').map(Number);
    figures = { leastReady, cpu: user + system, requests: via.requests.length };
  });
  return figures;
}

test('move --rolling', async () => {
  const [few, many] = [await rolled(3), await rolled(30)];
  const against = (field, unit) =>
    `${(many[field] / few[field]).toFixed(1)}x; ${+many[field].toFixed(2)}${unit} against ${+few[field].toFixed(2)}${unit}`;
  print('move --rolling', {
    'the fewest Ready replicas': `${few.leastReady} of 3; ${many.leastReady} of 30`,
    "the plugin's CPU time, 30 replicas against 3": against('cpu', ' s'),
    'its requests': against('requests', ''),
  });
});
