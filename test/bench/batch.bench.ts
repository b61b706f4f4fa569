import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { expectExit, expectMigrated } from '../e2e/support/expectations.ts';
import { withLab } from '../e2e/harness/index.ts';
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
