import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { httpProxy } from '../../unit/kube/connection/loopback.ts';
import { expectExit } from '../support/expectations.ts';
import { expect, test } from '../harness/index.ts';

// Only a built plugin shows that the proxy agents survive bundling.
test('a command and completion both go through the proxy-url of a kubeconfig', async ({ lab }) => {
  lab.requireLab();
  const [{ asked, address }] = await Promise.all([httpProxy(), lab.deployApp({ replicas: 0 })]);
  const config = JSON.parse(readFileSync(lab.user.kubeconfig, 'utf8'));
  config.clusters[0].cluster['proxy-url'] = `http://${address}`;
  const via = { kubeconfig: join(lab.folder, 'tunnelled') };
  writeFileSync(via.kubeconfig, JSON.stringify(config));

  expect(expectExit(await lab.storage('migrate app --dry-run', { via })).stdout).toContain('sts/app');
  expect(asked.splice(0)).toContain(new URL(lab.user.connection.server).host);
  const completion = await lab.spawn('kubectl_complete-storage', ['migrate', ''], { via }).result;
  expect(completion.stdout).toBe('app\n:4\n');
  expect(asked).not.toEqual([]);
});
