import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import {
  expectExit,
  expectMigrated,
  expectOriginal,
  journalsOf,
  scales,
} from '../../support/expectations.ts';
import { appInGit, converted } from '../../support/gitops-owner.ts';
import { toYaml } from '../../support/yaml.ts';
import { appWithNewVersion, PASSWORD } from '../../support/new-version.ts';
import { entering, runUntil } from '../../support/pausing.ts';

function saved(lab, text) {
  writeFileSync(join(lab.folder, 'new.yaml'), text);
  return 'migrate app --to new.yaml --yes';
}

describe.concurrent('migrate --to a version with other settings', () => {
  test('switches them while no pod runs, there and back, and shows no secret', async ({ lab }) => {
    const { app, stdin, surroundings, before, after, expectOld } = await appWithNewVersion(lab);
    const plan = expectExit(await lab.storage('migrate app --to - --dry-run=server -o json -v', { stdin }));
    expect(plan.json.objects.find(({ kind }) => kind === 'Secret').stringData).toEqual({
      password: '(hidden)',
    });
    const seen = [];
    const via = await lab.proxy(async (request) => {
      const isScale = ['deployments', 'statefulsets'].some((kind) =>
        [0, 1].some((to) => scales(request, kind, to)),
      );
      if (isScale) seen.push(await surroundings());
    });
    const run = expectExit(await lab.storage('migrate app --to - --yes', { stdin, via }));
    await expectMigrated(lab, app);
    const [{ configMap }] = await journalsOf(lab);
    expect(JSON.stringify([plan, run, configMap])).not.toContain(PASSWORD);

    expectExit(await lab.storage('rollback app --yes', { via }));
    const oldWithNewObjects = { ...before, hasSecret: true, hasAccount: true };
    expect(seen, 'at each stop and start').toEqual([oldWithNewObjects, after, after, oldWithNewObjects]);
    await expectOriginal(lab, app);
    await expectOld();
  });

  test('stops nothing if the settings are edited after the plan', async ({ lab }) => {
    const { app, stdin } = await appWithNewVersion(lab);
    const command = saved(lab, stdin);
    const paused = await runUntil(
      lab,
      command,
      ({ isWrite, resource }) => isWrite && resource === 'serviceaccounts',
    );
    await lab.api.patch('ConfigMap', 'settings', { data: { FORMAT: '3' } });
    const { stderr } = expectExit(await paused.proceed(), 1);
    expect(stderr).toMatch(/configmap\/settings has been changed[^]*application is UP/);
    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
    expect((await lab.api.get('ConfigMap', 'settings')).data.FORMAT).toBe('3');
  });

  test.runIf(FULL_SUITE)(
    'is not done while its Service selects nothing, and the advice mends that',
    async ({ lab }) => {
      const { app, stdin, expectNew } = await appWithNewVersion(lab);
      const paused = await runUntil(lab, saved(lab, stdin), entering('cleanup'));
      await lab.api.patch('Service', 'app', { spec: { selector: { component: null, app: 'app' } } });
      const { stderr } = expectExit(await paused.proceed(), 1);
      expectExit(await runLine(lab, /kubectl patch svc\/app .*/.exec(stderr)[0]));
      expectExit(await lab.storage('resume app --yes'));
      await expectMigrated(lab, app);
      await expectNew();
    },
  );
});

test.concurrent('a claim template takes the data of the volume that it hides', async ({ lab }) => {
  const { app, manifests } = await appInGit(lab);
  const objects = await converted(lab, manifests);
  objects.find(({ kind }) => kind === 'StatefulSet').spec.template.spec.volumes =
    app.deployment.spec.template.spec.volumes;
  expectExit(await lab.storage('migrate app --to - --yes', { stdin: toYaml(objects) }));
  await expectMigrated(lab, app);
  const { findings } = expectExit(await lab.storage('audit -o json')).json;
  expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
  expectExit(await lab.storage('rollback app --yes'));
  await expectOriginal(lab, app);
});
