import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { expectExit, expectMigrated } from '../e2e/support/expectations.ts';
import { withLab } from '../e2e/harness/index.ts';
import { classWith, expectCopies } from '../e2e/support/moving.ts';
import { print, timed } from './figures.ts';

const NAMES = Array.from({ length: 50 }, (_, index) => `app-${index}`);

async function migrateAll(parallel) {
  let figures;
  await withLab(expect.unreachable, async (lab) => {
    const apps = await pLimit(25).map(NAMES, (name) => lab.deployApp({ name, class: 'slow' }));
    const via = await lab.proxy();
    const { ms, result } = await timed(() =>
      lab.storage(`migrate --all --parallel ${parallel} --yes`, { via }),
    );
    expectExit(result);
    for (const app of apps) await expectMigrated(lab, app);
    const throttled = via.requests.filter(({ status }) => status === 429).length;
    figures = {
      ms,
      text: `${(ms / 1000).toFixed(0)} s; ${via.requests.length} requests, ${throttled} throttled`,
    };
  });
  return figures;
}

test('50 Deployments on slow', async () => {
  const [together, oneByOne] = [await migrateAll(10), await migrateAll(1)];
  print('50 Deployments on slow', {
    '--parallel 10': together.text,
    'one by one': oneByOne.text,
    ratio: `${(together.ms / oneByOne.ms).toFixed(3)}x`,
  });
});

/** A Deployment on each of ten claims in each namespace, moved by one command. */
async function moveAll(namespaces) {
  let figures;
  await withLab(expect.unreachable, async (lab) => {
    const [old, fresh] = [await classWith(lab, {}), await classWith(lab, {})];
    const apps = [];
    for (let index = 0; index < namespaces; index++) {
      const namespace = await lab.anotherNamespace();
      apps.push(
        ...(await Promise.all(
          NAMES.slice(0, 10).map((name) => lab.deployApp({ name, namespace, class: old })),
        )),
      );
    }
    const via = await lab.proxy();
    const probe = join(lab.folder, 'usage.cjs');
    writeFileSync(probe, "process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())));");
    const { ms, result } = await timed(() =>
      lab.storage(`move --from-class ${old} --class ${fresh} -A --parallel 8 --yes`, {
        via,
        env: { NODE_OPTIONS: `-r ${probe}` },
      }),
    );
    const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(
      expectExit(result).stderr.trim().split('\n').at(-1),
    );
    expectCopies(
      lab,
      apps.map(({ volume }) => volume),
    );
    for (const app of apps) await app.expectData(app.claim);
    const claims = await lab.api.in(undefined).list('PersistentVolumeClaim');
    expect(claims.filter(({ spec }) => spec.storageClassName === fresh)).toHaveLength(apps.length);
    figures = {
      seconds: ms / 1000,
      cpu: (userCPUTime + systemCPUTime) / 1e6,
      megabytes: (maxRSS * 1024) / 1e6,
      requests: via.requests.length,
      throttled: via.requests.filter(({ status }) => status === 429).length,
    };
  });
  return figures;
}

test('move 200 claims', async () => {
  const [few, many] = [await moveAll(2), await moveAll(20)];
  const against = (field) =>
    `${(many[field] / few[field]).toFixed(1)}x; ${+many[field].toFixed(1)} against ${+few[field].toFixed(1)}`;
  print('move, 200 claims in 20 namespaces against 20 in 2', {
    "the plugin's CPU time, in seconds": against('cpu'),
    'its requests': against('requests'),
    'its memory, in MB': against('megabytes'),
    'elapsed seconds': against('seconds'),
    throttled: `${many.throttled} and ${few.throttled}`,
  });
});
