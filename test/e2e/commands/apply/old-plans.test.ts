import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, sample, test } from '../../harness/index.ts';
import { expectExit, expectNoWrites, statuses } from '../../support/expectations.ts';
import { CANNOT_COPY, expectCopies } from '../../support/moving.ts';
import { MARK } from '../../support/passwords.ts';
import { namesOf, OLD_PLANS } from './old-plans.ts';

const CLAIMS = { migrate: 'data-app-0', 'migrate-to': 'data-app-0', rename: 'pages', move: 'app-data' };

describe.concurrent('a plan of version 1', () => {
  test.for(sample(OLD_PLANS))('of $name is held to, and runs', async ({ name, setUp }, { lab, skip }) => {
    lab.requireLab();
    skip(name === 'move' && Boolean(CANNOT_COPY));
    const { app } = await setUp(lab);
    let text = readFileSync(
      new URL(`../../../fixtures/saved-plans/v1/${name}.yaml`, import.meta.url),
      'utf8',
    );
    for (const [word, value] of Object.entries(await namesOf(lab, app))) text = text.replaceAll(word, value);
    const apply = (plan) => {
      writeFileSync(join(lab.folder, 'plan.yaml'), plan);
      return lab.storage('apply plan.yaml --yes -o json');
    };

    // Version 1 has these values in the clear.
    const { stdout, stderr } = expectExit(await apply(text.replace(new RegExp(`${MARK}|sleep 1`), '$&0')), 3);
    expect(stderr).toContain('A value that the file hides has changed');
    expect(stdout + stderr).not.toContain(MARK);
    await expectNoWrites(lab);

    expect(Object.values(statuses(expectExit(await apply(text))))).toEqual(['completed']);
    if (name === 'move') expectCopies(lab, app.volumes);
    await app.expectData(CLAIMS[name]);
  });
});
