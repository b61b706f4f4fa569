import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKOUT } from '../lab/tools/plugin.ts';
import { expectExit } from './support/expectations.ts';
import { docCommands, runLine } from './harness/doc-commands.ts';
import { describe, expect, test } from './harness/index.ts';

describe.concurrent('the manual', () => {
  test('the demo migrates the example and finds the same data', async ({ lab }) => {
    lab.requireLab();
    const { stdout } = expectExit(await lab.spawn('sh', ['test/lab/demo.sh'], { cwd: CHECKOUT }).result);
    expect(stdout).toMatch(/pod\/jenkins-0 +1\/1[^]*The data is the same/);
  });

  async function follow(lab, page, headings) {
    lab.requireLab();
    // A reader answers the question that a test cannot.
    const asks = /^kubectl storage (migrate|retain|resume|rollback|status --prune)(?!.*--dry-run)/;
    for (const line of headings.flatMap((heading) => docCommands(page, heading))) {
      expectExit(await runLine(lab, asks.test(line) ? `${line} --yes` : line, { cwd: CHECKOUT }));
    }
  }

  test('a first migration, there and back', async ({ lab }) => {
    await follow(lab, 'docs/guides/first-migration.md', [
      'Something to migrate',
      'Look first',
      'Migrate',
      'Check',
    ]);
    expect((await lab.api.get('Pod', 'jenkins-0')).spec.volumes[0].persistentVolumeClaim.claimName).toBe(
      'home-jenkins-0',
    );
    await follow(lab, 'docs/guides/first-migration.md', ['Go back']);
    expect((await lab.api.get('Deployment', 'jenkins')).spec.replicas).toBe(1);
  });

  test("the README's two commands, and those of recovery", async ({ lab }) => {
    await follow(lab, 'docs/guides/first-migration.md', ['Something to migrate']);
    await follow(lab, 'README.md', ['Use']);
    expect(await lab.api.find('StatefulSet', 'jenkins')).toBeDefined();
    const table = readFileSync(join(CHECKOUT, 'docs/guides/safety.md'), 'utf8').matchAll(
      /\| `kubectl storage (\w+ jenkins)`/g,
    );
    for (const [, command] of table)
      expectExit(await lab.storage(`${command}${command.startsWith('status') ? '' : ' --yes'}`));
    expect(await lab.api.find('StatefulSet', 'jenkins')).toBeUndefined();
  });

  test('each way of keeping or renaming gives the claim that the page says', async ({ lab }) => {
    await follow(lab, 'docs/guides/first-migration.md', ['Something to migrate']);
    const plans = docCommands('docs/guides/keep-or-rename.md', 'Examples').map((line) =>
      runLine(lab, `${line} --dry-run -o json`),
    );
    const claims = (await Promise.all(plans)).map((result) => expectExit(result).json.volumes[0].after.claim);
    expect(claims).toEqual(['pvc/home-jenkins-0', 'pvc/data-ci-0', 'pvc/jenkins-home', 'pvc/jenkins-home']);
  });
});
