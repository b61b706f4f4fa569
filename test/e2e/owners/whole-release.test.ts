import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { docBlocks, runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { expectExit, expectNoWrites, policyOf } from '../support/expectations.ts';
import { entering, runUntil } from '../support/pausing.ts';
import {
  deployment,
  expectRelease,
  installRelease,
  statefulSet,
  workload,
  writeCharts,
} from './release-charts.ts';

/** Also saves Helm's dry run of `./new` as `new.txt`. */
async function install(lab, rest) {
  const seeds = await installRelease(lab, rest);
  writeFileSync(join(lab.folder, 'new.txt'), (await lab.helm('upgrade wiki ./new --dry-run=server')).stdout);
  return seeds;
}

/** The command that the refusal prints. */
async function adviceOfRefusal(lab) {
  const { findings } = expectExit(await lab.storage('migrate wiki-web --to new.txt --yes -o json'), 3).json;
  const errors = findings.filter(({ severity }) => severity === 'error');
  expect(errors).toMatchObject([{ id: 'upgrade-loses-claim', object: 'pvc/wiki-db' }]);
  return /^kubectl .*/m.exec(errors[0].fix)[0];
}

const recipe = () => docBlocks('docs/guides/helm.md', 'Switch to the new chart').at(-1);

describe.concurrent('a release with two claims', () => {
  test.runIf(FULL_SUITE)('is migrated as a whole if no workload is named, and once only', async ({ lab }) => {
    const seeds = await install(lab, [statefulSet('wiki-db')]);
    const first = expectExit(await lab.storage('migrate --to new.txt --yes')).stdout;
    const again = expectExit(await lab.storage('migrate --to new.txt --yes')).stdout;
    expect(again).toContain('No workload needs to be migrated');
    await lab.helm('upgrade wiki ./new');
    for (const finish of first.match(/kubectl storage finish .*/g))
      expectExit(await runLine(lab, `${finish} --yes`));
    await expectRelease(lab, { 'sts/wiki-web': seeds.web, 'sts/wiki-db': seeds.db });
  });

  test.runIf(FULL_SUITE)(
    'is not upgraded by the recipe, and the printed command takes both',
    async ({ lab }) => {
      const seeds = await install(lab, [statefulSet('wiki-db')]);
      expectExit(await runLine(lab, recipe()), 3);
      await expectNoWrites(lab);
      await lab.data.expect('wiki-db', seeds.db);

      const { stdout } = expectExit(await runLine(lab, `${await adviceOfRefusal(lab)} --yes`));
      expect(stdout).not.toContain('push nothing');
      await lab.helm('upgrade wiki ./new');
      const finishes = stdout.match(/kubectl storage finish .*/g);
      expect(finishes).toHaveLength(2);
      for (const finish of finishes) expectExit(await runLine(lab, `${finish} --yes`));
      await lab.data.expect('data-wiki-web-0', seeds.web);
      await lab.data.expect('data-wiki-db-0', seeds.db);
    },
  );

  test.runIf(FULL_SUITE)(
    'is told to wait for the second, if the first is resumed by itself',
    async ({ lab }) => {
      await install(lab, [statefulSet('wiki-db')]);
      await (await runUntil(lab, 'migrate wiki-web wiki-db --to new.txt --yes', entering('start'))).kill();
      const { stdout } = expectExit(await lab.storage('resume wiki-web --yes'));
      expect(stdout).toMatch(/push nothing until[^]*deploy\/wiki-db/);
    },
  );

  test.runIf(FULL_SUITE)(
    'keeps the disk of one that is rolled back, and refuses the recipe again',
    async ({ lab }) => {
      const { db } = await install(lab, [statefulSet('wiki-db')]);
      expectExit(await lab.storage('migrate wiki-web wiki-db --to new.txt --yes'));
      expectExit(await lab.storage('rollback wiki-db --yes'));
      expect(await adviceOfRefusal(lab)).toContain('deploy/wiki-db');
      await lab.data.expect('wiki-db', db);
      const { volumeName } = (await lab.api.get('PersistentVolumeClaim', 'wiki-db')).spec;
      expect(await policyOf(lab, volumeName)).toBe('Retain');
    },
  );

  test.runIf(FULL_SUITE)('is judged in its other namespaces too', async ({ lab }) => {
    const namespace = await lab.anotherNamespace();
    const there = (object) => ({ ...object, metadata: { ...object.metadata, namespace } });
    writeCharts(lab, {
      old: [...deployment('wiki-web'), ...deployment('wiki-db').map(there)],
      new: [statefulSet('wiki-web'), there(statefulSet('wiki-db'))],
    });
    await lab.helm('install wiki ./old --wait');
    writeFileSync(
      join(lab.folder, 'new.txt'),
      (await lab.helm('upgrade wiki ./new --dry-run=server')).stdout,
    );
    const migrate = 'migrate wiki-web --to new.txt --yes';
    expect(expectExit(await lab.storage(migrate), 3).stderr).toContain('--leave pvc/wiki-db');
    const { stderr } = expectExit(await lab.storage(`${migrate} --leave pvc/wiki-db`), 3);
    expectExit(await runLine(lab, `${/kubectl storage retain .*/.exec(stderr)[0]} --yes`));
    expectExit(await lab.storage(`${migrate} --leave pvc/wiki-db`));
    expectExit(await lab.storage(`migrate wiki-db --to new.txt --yes -n ${namespace}`));
  });

  test.runIf(FULL_SUITE)('gets the upgrade back only from its last rollback', async ({ lab }) => {
    const seeds = await install(lab, [statefulSet('wiki-db')]);
    expectExit(await lab.storage('migrate wiki-web wiki-db --to new.txt --yes'));
    await lab.helm('upgrade wiki ./new');
    for (const name of ['wiki-web', 'wiki-db']) expectExit(await lab.storage(`finish ${name} --yes`));
    const first = expectExit(await lab.storage('rollback wiki-web --yes')).stdout;
    expect(first).not.toContain('helm upgrade');
    const last = expectExit(
      await runLine(lab, `${/kubectl storage rollback .*/.exec(first)[0]} --yes`),
    ).stdout;
    expectExit(await runLine(lab, /values=.*/.exec(last)[0].replace('CHART', './old')));
    for (const finish of (first + last).match(/kubectl storage finish .*/g))
      expectExit(await runLine(lab, `${finish} --yes`));
    await lab.data.expect('wiki-web', seeds.web);
    await lab.data.expect('wiki-db', seeds.db);
  });

  test.runIf(FULL_SUITE)('keeps a claim protected that the upgrade would delete', async ({ lab }) => {
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'wiki-db' } }];
    const { db } = await install(lab, [
      workload('StatefulSet', 'wiki-db', { serviceName: 'wiki-db' }, volumes),
    ]);
    expectExit(await lab.storage('migrate wiki-web wiki-db --to new.txt --yes'));
    const undo = 'retain --undo sts/wiki-db --yes';
    expect(expectExit(await lab.storage(undo), 3).stderr).toContain('is parked');
    await lab.helm('upgrade wiki ./new');
    expectExit(await lab.storage('finish wiki-db --yes'));
    expectExit(await lab.storage(undo));
    await lab.data.expect('wiki-db', db);
  });

  test.runIf(FULL_SUITE).for([
    ['renames', deployment('wiki-db', 'db-files'), 'db-files'],
    ['drops', [], 'wiki-db'],
  ])('keeps a claim that the new chart %s, once the advice is followed', async ([, rest, name], { lab }) => {
    const seeds = await install(lab, rest);
    expectExit(await runLine(lab, `${await adviceOfRefusal(lab)} --yes`));
    expectExit(await runLine(lab, recipe()));
    await lab.data.expect('data-wiki-web-0', seeds.web);
    await lab.data.expect(name, seeds.db);
  });
});
