import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  allowDiscarded,
  expectNamed,
  expectTidy,
  forgeJournal,
  lastingFields,
  startsPass,
} from '../../support/copying.ts';
import { expectExit, expectNoWrites, journalsOf, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, idleClaim } from '../../support/moving.ts';
import { runUntil } from '../../support/pausing.ts';
import { describeTree, plantTree } from '../../support/trees.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { KEY } from '../../harness/terminal.ts';
import { releasedVolume } from '../../support/released-volume.ts';

const inShell = (lab, line) => lab.spawn('bash', ['-o', 'pipefail', '-c', line]).result;
const seedIn = (...path) => readFileSync(join(...path, 'seed.txt'), 'utf8');
const namesLike = (lab, start) => readdirSync(lab.folder).filter((name) => name.startsWith(start));

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('copy and this machine', () => {
  test('a claim goes to a tar file and back, and the file is not replaced', async ({ lab }) => {
    const { volume } = await idleClaim(lab, 'data');
    await plantTree(lab.disk(volume));
    expectExit(await lab.storage('copy pvc/data data.tar --yes'));
    expect(namesLike(lab, 'data.tar')).toEqual(['data.tar']);
    expect(expectExit(await lab.storage('copy pvc/data data.tar --yes'), 3).stderr).toContain(
      'exists already',
    );
    expectExit(await lab.storage('copy data.tar pvc/back --yes'));
    const copy = await expectNamed(lab, 'back');
    expect((await describeTree(lab.disk(copy))).entries).toEqual(
      (await describeTree(lab.disk(volume))).entries,
    );
  });

  test('one pipe joins two copies, with only the archive on it', async ({ lab }) => {
    const app = await lab.deployApp();
    const line =
      'kubectl-storage copy deploy/app - --stop --yes | tee seen | kubectl-storage copy - pvc/back --size 1Gi --yes';
    expect(expectExit(await inShell(lab, line)).stdout).toContain('Done: Copy standard input to pvc/back');
    await expectNamed(lab, 'back');
    await app.expectData('back');
    expect(statSync(join(lab.folder, 'seen')).size % 512).toBe(0);
  });

  test('a stream that is cut short exits 1 at both ends, and leaves no claim', async ({ lab }) => {
    const { volume } = await idleClaim(lab, 'data');
    writeFileSync(join(lab.disk(volume), 'large'), Buffer.alloc(4 * 2 ** 20, 'x'));
    expectExit(await inShell(lab, 'kubectl-storage copy pvc/data - --yes | head -c 100000 > cut.tar'), 1);
    expectExit(await inShell(lab, 'kubectl-storage copy - pvc/back --size 1Gi --yes < cut.tar'), 1);
    expectExit(await lab.storage('copy cut.tar pvc/back --yes'), 1);
    expect((await lab.api.list(PVC)).map(({ metadata }) => metadata.name)).toEqual(['data']);
    expect((await journalsOf(lab)).map(({ state }) => state)).toEqual(['rolled-back', 'rolled-back']);
    await allowDiscarded(lab);
  });

  test("a workload's claims each get a folder, and a folder fills a claim", async ({ lab }) => {
    const app = await lab.deployApp({ claims: ['data', 'wal'] });
    expect(expectExit(await lab.storage('copy deploy/app app.tar --stop --yes'), 3).stderr).toContain(
      '2 claims',
    );
    expectExit(await lab.storage('copy deploy/app ./app --stop --yes'));
    expect(readdirSync(join(lab.folder, 'app'))).toEqual(app.claims);
    for (const [index, name] of app.claims.entries())
      expect(seedIn(lab.folder, 'app', name)).toBe(seedIn(lab.disk(app.volumes[index])));
    expectExit(await lab.storage('copy ./app/app-wal pvc/back --yes'));
    await expectNamed(lab, 'back');
    await app.expectData('back', 1);
  });

  test('a Released volume goes to a folder, and ends as it began', async ({ lab }) => {
    const volume = await releasedVolume(lab, 'gone');
    writeFileSync(join(lab.disk(volume), 'seed.txt'), 'old data');
    const before = await lastingFields(lab, volume);
    expectExit(await lab.storage(`copy pv/${volume} ./look-inside --yes`));
    expect(seedIn(lab.folder, 'look-inside')).toBe('old data');
    expect(await lastingFields(lab, volume)).toEqual(before);
    await expectTidy(lab);
  });

  test('cleanup keeps the journal of a move while its old volume is read', async ({ lab }) => {
    const { volume } = await idleClaim(lab, 'data');
    expectExit(await lab.storage('move pvc/data --class fixed --yes'));
    const command = `copy pv/${volume} ./look-inside --yes`;
    await (await runUntil(lab, command, startsPass('send'))).kill();
    expectExit(await lab.storage('cleanup --yes'));
    expectExit(await lab.storage(command));
    expectExit(await lab.storage('rollback pvc/data --discard-writes --yes'));
    expect((await lab.api.get(PVC, 'data')).spec.volumeName).toBe(volume);
  });

  test('the next copy restores a Released volume whose reader went with its namespace', async ({ lab }) => {
    const [{ volume }, namespace] = await Promise.all([idleClaim(lab, 'data'), lab.anotherNamespace()]);
    expectExit(await lab.storage('move pvc/data --class fixed --yes'));
    const before = await lastingFields(lab, volume);
    await (await runUntil(lab, `copy pv/${volume} ./first -n ${namespace} --yes`, startsPass('send'))).kill();
    const command = `copy pv/${volume} ./second --yes`;
    const { findings } = expectExit(await lab.storage(`${command} -o json`), 3).json;
    expect(findings).toMatchObject([{ id: 'not-released', message: 'Another copy has it.' }]);
    expect(findings[0].fix).toContain(`kubectl storage status storage-pv-${volume}.1 -n ${namespace}`);
    expectExit(await lab.storage(`status storage-pv-${volume}.1 -n ${namespace}`));

    await lab.kubectl(`delete namespace ${namespace}`);
    expect((await lastingFields(lab, volume)).spec.claimRef.namespace).toBe(namespace);
    expectExit(await lab.storage(command));
    expect(await lastingFields(lab, volume)).toEqual(before);
    expectExit(await lab.storage('rollback pvc/data --discard-writes --yes'));
    expect((await lab.api.get(PVC, 'data')).spec.volumeName).toBe(volume);
  });

  test('the runs after a stream has ended say that they write no archive', async ({ lab }) => {
    await idleClaim(lab, 'data');
    const command = 'copy pvc/data - --yes';
    await (
      await runUntil(
        lab,
        command,
        ({ isWrite, body }) => isWrite && /state[\\":]+completed/.test(JSON.stringify(body)),
      )
    ).kill();
    const again = await lab.storage(command);
    expect(expectExit(again, 3).stderr).toContain('run the pipe again');
    expect(expectExit(await lab.storage('resume pvc/data --yes')).stderr).toContain('writes no archive');
  });

  test('a resume uses the path in a journal only once the user has confirmed it', async ({ lab }) => {
    const { text } = await idleClaim(lab, 'data');
    await (await runUntil(lab, 'copy pvc/data ./mine --yes', startsPass('send'))).kill();
    const setPath = (name) => forgeJournal(lab, ({ request }) => (request.to.path = join(lab.folder, name)));
    await setPath('theirs');
    const { findings } = expectExit(await lab.storage('resume pvc/data --yes -o json'), 3).json;
    expect(findings).toMatchObject([{ id: 'path-not-named', fix: expect.stringContaining('/theirs') }]);
    expectExit(await lab.storage('copy pvc/data ./mine --yes'), 3);
    const declined = lab.terminal('resume pvc/data', { columns: 200 });
    await declined.answer(/This writes ".*\/theirs" on this machine/, 'n', KEY.enter);
    expect((await declined.ended()).code).toBe(1);
    expect(namesLike(lab, 'theirs')).toEqual([]);

    await setPath('mine');
    const confirmed = lab.terminal('resume pvc/data');
    await confirmed.answer('Go ahead?', 'y', KEY.enter);
    expect(await confirmed.ended()).toMatchObject({ code: 0 });
    expect([namesLike(lab, 'mine'), seedIn(lab.folder, 'mine')]).toEqual([['mine'], text]);
  });

  test('what cannot work is refused before any write', async ({ lab }) => {
    await idleClaim(lab, 'data');
    mkdirSync(join(lab.folder, 'full/inner'), { recursive: true });
    const refusals = [
      ['copy pvc/data ./full --yes', 3, 'holds files'],
      ['copy pvc/data ./no/parent --yes', 3, 'cannot be written'],
      ['copy pvc/data ./out --out plan.yaml', 2, 'saved plan'],
      ['copy - pvc/new', 2, 'cannot answer'],
      ['copy - pvc/new --yes', 3, '--size'],
      ['copy pvc/data - -o json', 2, 'carries the archive'],
    ] as const;
    for (const [command, code, words] of refusals)
      expect(expectExit(await lab.storage(command), code)).toMatchObject({
        stdout: '',
        stderr: expect.stringContaining(words),
      });
    expect(await lab.terminal('copy pvc/data - --yes').ended()).toMatchObject({
      code: 2,
      text: expect.stringContaining('terminal'),
    });
    await expectNoWrites(lab);
  });
});
