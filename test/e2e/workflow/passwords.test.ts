import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { expectExit, expectMigrated } from '../support/expectations.ts';
import { appWithNewVersion } from '../support/new-version.ts';
import { MARK, withPasswords } from '../support/passwords.ts';
import { entering, runUntil } from '../support/pausing.ts';
import { toYaml } from '../support/yaml.ts';

async function discreetly(lab, command, code = 0, options = {}) {
  const result = expectExit(await lab.storage(command, options), code);
  expect(result.stdout + result.stderr, command).not.toContain(MARK);
  return result;
}

async function setArgument(lab, argument) {
  const patch = [{ op: 'replace', path: '/spec/template/spec/containers/0/args', value: [argument] }];
  await lab.kubectl(['patch', 'deploy/app', '--type=json', '-p', JSON.stringify(patch)]);
  await lab.kubectl('rollout status deploy/app');
}

describe.concurrent('a password', () => {
  test('is in no saved plan, whose file only its owner can read, and apply notices a change of it', async ({
    lab,
  }) => {
    await lab.deployApp({ edit: withPasswords });
    const file = join(lab.folder, 'plan.yaml');
    writeFileSync(file, '# An older, longer file.\n'.repeat(2000), { mode: 0o644 });
    const { json } = await discreetly(lab, 'migrate app --out plan.yaml -o json -v');
    expect(readFileSync(file, 'utf8')).not.toMatch(new RegExp(`${MARK}|older`));
    expect(statSync(file).mode & 0o777).toBe(0o600);
    await discreetly(lab, 'apply plan.yaml --dry-run -o yaml');

    const stdin = JSON.stringify(json.objects.find(({ kind }) => kind === 'StatefulSet'));
    const pasted = await runLine(lab, 'kubectl create --dry-run=server -f -', { stdin });
    expect(expectExit(pasted, 1).stderr).toContain('valuesHidden');

    await setArgument(lab, `--requirepass=another-${MARK}`);
    const { stderr } = await discreetly(lab, 'apply plan.yaml --yes -o json', 3);
    expect(stderr).toContain('A value that the file hides has changed');
  });

  test.runIf(FULL_SUITE)('has a hash that depends on more than the file holds', async ({ lab }) => {
    const app = await lab.deployApp({ edit: withPasswords });
    await discreetly(lab, 'migrate app --out plan.yaml');
    const text = readFileSync(join(lab.folder, 'plan.yaml'), 'utf8');
    expect(parse(text).operations[0].hidden).toMatch(/^[0-9a-f]{32}$/);
    expect(text).not.toContain(app.deployment.metadata.uid);
    expect(text).not.toContain((await lab.api.get('PersistentVolume', app.volume)).metadata.uid);

    const { stdout } = await lab.kubectl('get deploy/app -o json');
    await lab.kubectl('delete deploy/app --cascade=foreground');
    await lab.kubectl('create -f -', { stdin: stdout.replace(/"resourceVersion": "\d+",/, '') });
    await lab.kubectl('rollout status deploy/app');
    expect((await discreetly(lab, 'apply plan.yaml --yes', 3)).stderr).toContain('created anew');
  });

  test.runIf(FULL_SUITE)('is printed by no command', async ({ lab }) => {
    const app = await lab.deployApp({ edit: withPasswords });
    const inEachForm = async (command) => {
      for (const form of ['-v', '-o json']) await discreetly(lab, `${command} ${form}`);
    };
    for (const command of [
      'migrate app',
      'move deploy/app --class fixed',
      'rename pvc/app-data pages',
      'resize pvc/app-data --size 2Gi',
      'retain deploy/app',
      'snapshot deploy/app --stop',
    ])
      await inEachForm(`${command} --dry-run=server`);
    await discreetly(lab, 'migrate app --yes -o json -v');
    await expectMigrated(lab, app);
    // The rollback copies this edit to the Deployment, as a patch of its whole pod template.
    await lab.kubectl(`set env sts/app TOKEN=later-${MARK}`);
    await lab.kubectl('rollout status sts/app');
    for (const command of ['status', 'status app', 'audit', 'df', 'rollback app --dry-run=server'])
      await inEachForm(command);
    await discreetly(lab, 'rollback app --yes -o json -v');
    const { spec } = await lab.api.get('Deployment', 'app');
    expect(spec.template.spec.containers[0].env).toContainEqual({ name: 'TOKEN', value: `later-${MARK}` });
  });

  test.runIf(FULL_SUITE)('is taken out of what the API server quotes', async ({ lab }) => {
    const { stdin } = await appWithNewVersion(lab);
    const annotations = { 'controller.kubernetes.io/pod-deletion-cost': `cost-${MARK}` };
    const objects = parseAllDocuments(stdin).map((document) => document.toJS());
    objects.find(({ kind }) => kind === 'StatefulSet').spec.template.metadata.annotations = annotations;
    const invalid = toYaml(objects);
    const { stderr } = await discreetly(lab, 'migrate app --to - --yes', 3, { stdin: invalid });
    expect(stderr).toMatch(/Invalid\s+value:\s+\(hidden\)/);
  });

  test.runIf(FULL_SUITE)(
    'in a ConfigMap is not in the steps of abandon, which still work',
    async ({ lab }) => {
      const { app, stdin, surroundings } = await appWithNewVersion(lab);
      await lab.api.apply(
        {
          apiVersion: 'v1',
          kind: 'ConfigMap',
          metadata: { name: 'settings' },
          data: { FORMAT: `old-${MARK}` },
        },
        'kubectl',
      );
      writeFileSync(join(lab.folder, 'new.yaml'), stdin.replace('FORMAT: "2"', `FORMAT: new-${MARK}`));
      await discreetly(lab, 'migrate app --to new.yaml --dry-run');
      await (await runUntil(lab, 'migrate app --to new.yaml --yes', entering('start'))).kill();
      expect((await surroundings()).settings).toEqual({ FORMAT: `new-${MARK}` });
      await lab.api.patch('ConfigMap', 'settings', { data: { FORMAT: `third-${MARK}` } });
      const { json } = await discreetly(lab, 'abandon app --yes -o json');
      const commands = json.operations[0].next.filter((line) => line.startsWith('kubectl patch configmap/'));
      expect(commands).toHaveLength(1);
      expectExit(await runLine(lab, commands[0]));
      expect((await surroundings()).settings).toEqual({ FORMAT: `new-${MARK}` });
      await app.expectData('data-app-0');
    },
  );
});
