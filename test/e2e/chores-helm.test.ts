import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expectExit } from './expectations.ts';
import { expect, test } from './harness/index.ts';

test.concurrent('Helm upgrades a resized StatefulSet once its chart has the size', async ({ lab }) => {
  cpSync(new URL('charts', import.meta.url), lab.folder, { recursive: true });
  await lab.helm('install wiki ./new');
  const pod = await lab.untilReady('wiki-0');
  const { stdout } = expectExit(await lab.storage('resize sts/wiki --size 2Gi --yes'));
  expect(stdout).toContain('upgrade Helm release wiki');
  const folder = join(lab.folder, 'new/templates');
  for (const file of readdirSync(folder).map((name) => join(folder, name)))
    writeFileSync(file, readFileSync(file, 'utf8').replaceAll('1Gi', '2Gi'));
  await lab.helm('upgrade wiki ./new --set replicas=2');
  await lab.untilReady('wiki-1');
  expect((await lab.api.get('Pod', 'wiki-0')).metadata.uid).toBe(pod.metadata.uid);
});
