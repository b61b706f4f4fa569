import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { docCommands, runLine } from '../../harness/doc-commands.ts';
import { describe, expect, sample, test } from '../../harness/index.ts';
import { expectExit } from '../../support/expectations.ts';

describe.concurrent('convert, migrate --to its output, commit', () => {
  test.for(
    sample([
      ['a provisioned claim', {}, [], 'data-app-0'],
      ['a kept claim', {}, ['--claims', 'keep'], 'app-data'],
      ['a volume that is in the files', { static: 'nfs' }, [], 'data-app-0'],
    ]),
  )('leaves kubectl diff empty with %s', async ([, options, flags, claim], { lab }) => {
    const file = join(lab.folder, 'app.json');
    const app = await lab.deployApp({
      ...options,
      edit({ deployment, service, claims, volumes }) {
        const items = [...volumes, ...claims, service, deployment];
        writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, null, 2));
      },
    });
    await lab.kubectl(['apply', '-f', file]);

    const conversion = await lab.storage(['convert', '-f', file, '--in-place', ...flags]);
    expect(conversion.code, conversion.stderr).toBe(0);
    const migration = await lab.storage(['migrate', 'app', '--to', file, '--yes']);
    expect(migration.code, migration.stdout + migration.stderr).toBe(0);

    expect((await lab.kubectl(['diff', '-f', file])).stdout).toBe('');
    await lab.kubectl(['apply', '-f', file]);
    await lab.untilReady('app-0');
    await app.expectData(claim);
  });
});

test.concurrent("the manual's steps for an overlay end with its settings on its data", async ({ lab }) => {
  lab.requireLab();
  cpSync('test/fixtures/kustomize/before', lab.folder, { recursive: true });
  const edit = (name, from, to) =>
    writeFileSync(join(lab.folder, name), readFileSync(join(lab.folder, name), 'utf8').replace(from, to));
  edit('overlays/prod/kustomization.yaml', 'namespace: prod', `namespace: ${lab.namespace}`);
  edit('overlays/prod/storage.yaml', 'fast', 'standard');
  const apply = 'kubectl apply -k overlays/prod';
  expectExit(await runLine(lab, `${apply} && kubectl rollout status deploy/prod-wiki`));
  const data = await lab.data.seed('prod-wiki-data');

  for (const line of [...docCommands('docs/guides/convert-kustomize.md', 'Switch an overlay'), apply]) {
    expectExit(await runLine(lab, line));
  }
  const { spec } = await lab.untilReady('prod-wiki-0');
  expect(spec.containers.map(({ image }) => image)).toEqual([
    'example.test/exporter:3',
    'example.test/wiki:2.4',
  ]);
  await lab.data.expect('data-prod-wiki-0', data);
});
