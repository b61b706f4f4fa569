import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '../harness/index.ts';

describe.concurrent('convert, migrate --to its output, commit', () => {
  test.for([
    ['a provisioned claim', {}, [], 'data-app-0'],
    ['a kept claim', {}, ['--claims', 'keep'], 'app-data'],
    ['a volume that is in the files', { static: 'nfs' }, [], 'data-app-0'],
  ])('leaves kubectl diff empty with %s', async ([, options, flags, claim], { lab }) => {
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
