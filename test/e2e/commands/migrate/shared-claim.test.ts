import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '../../harness/index.ts';
import { expectExit, expectMigrated, PVC } from '../../support/expectations.ts';
import { twoOnOneClaim } from './shared-claim.ts';

describe.concurrent('two Deployments that keep one single-node claim', () => {
  test('migrate one at a time, and roll back in the same order', async ({ lab }) => {
    const { app, expectWorkerUntouched } = await twoOnOneClaim(lab);
    expectExit(await lab.storage('migrate app --claims keep --yes'));
    await expectMigrated(lab, app, app.claims);
    await expectWorkerUntouched();
    expectExit(await lab.storage('migrate worker --claims keep --yes'));
    for (const name of ['app', 'worker']) {
      expectExit(await lab.storage(`rollback ${name} --yes`));
      expect((await lab.api.get('Deployment', name)).status.readyReplicas).toBe(1);
    }
    expect(await lab.api.list('StatefulSet')).toEqual([]);
    await app.expectData(app.claims[0]);
  });

  test('migrate by the commands that convert prints, beside a CronJob', async ({ lab }) => {
    const { app } = await twoOnOneClaim(lab);
    const template = { spec: { ...app.deployment.spec.template.spec, restartPolicy: 'Never' } };
    const spec = { schedule: '0 0 31 2 *', jobTemplate: { spec: { template } } };
    await lab.api.create({ apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'backup' }, spec });
    const file = join(lab.folder, 'all.yaml');
    writeFileSync(file, expectExit(await lab.kubectl(`get deploy,cronjob,${PVC} -o yaml`)).stdout);
    const { stderr } = expectExit(
      await lab.spawn('kubectl', ['storage', 'convert', '-f', file, '--in-place', '--claims', 'keep']).result,
    );
    const commands = stderr.match(/(?<=^ +)kubectl .*/gm);
    expect(commands).toHaveLength(2);
    for (const command of commands)
      expectExit(
        await lab.spawn('bash', ['-c', command.includes(' migrate ') ? `${command} --yes` : command]).result,
      );
    await expectMigrated(lab, app, app.claims);
    expect((await lab.api.get('StatefulSet', 'worker')).status.readyReplicas).toBe(1);
    expect((await lab.api.get('CronJob', 'backup')).spec.suspend).toBe(false);
  });
});
