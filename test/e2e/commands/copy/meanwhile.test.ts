import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { claim, isBound, pod } from '../../support/by-hand.ts';
import {
  allowDiscarded,
  expectNamed,
  expectTidy,
  killAfterPasses,
  startsPass,
} from '../../support/copying.ts';
import { expectExit, expectNoWrites, journalsOf, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, idleClaim } from '../../support/moving.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { statefulSetWithData } from '../../support/statefulsets.ts';

const errorsOf = (result) =>
  expectExit(result, 3).json.findings.filter(({ severity }) => severity === 'error');
const besides = (lab, name) =>
  readdirSync(lab.folder)
    .filter((one) => one.startsWith(`${name}.partial-`))
    .map((one) => join(lab.folder, one));
const deletesTemporary = ({ verb, resource }) => verb === 'delete' && resource === 'persistentvolumeclaims';

async function expectBackUp(lab) {
  expect((await lab.api.get('Deployment', 'app')).status.readyReplicas).toBe(1);
  expect((await journalsOf(lab)).map(({ state }) => state)).toEqual(['rolled-back']);
}

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('a cut-over that is interrupted', () => {
  test.for(['pvc/test', './out'])(
    'takes along what was written before its resume, to %s',
    async (to, { lab }) => {
      const app = await lab.deployApp();
      const command = `copy pvc/app-data ${to} --leave-stopped --cold --yes`;
      await killAfterPasses(lab, command);
      appendFileSync(join(lab.disk(app.volume), 'later'), 'acknowledged');
      await (
        await runUntil(
          lab,
          command,
          ({ subresource, verb, resource }) =>
            subresource === 'exec' || (verb === 'delete' && resource === 'pods'),
        )
      ).kill();
      expectExit(await lab.storage(command));
      const copy = to === './out' ? join(lab.folder, to) : lab.disk(await expectNamed(lab, 'test'));
      expect(readFileSync(join(copy, 'later'), 'utf8')).toBe('acknowledged');
      expect((await lab.api.get('Deployment', 'app')).spec.replicas).toBe(0);
    },
  );

  test('does not write to a copy that has its name', async ({ lab }) => {
    const app = await lab.deployApp();
    await (
      await runUntil(lab, 'copy pvc/app-data pvc/test --leave-stopped --cold --yes', deletesTemporary)
    ).kill();
    appendFileSync(join(lab.disk(app.volume), 'later'), 'acknowledged');
    expect(expectExit(await lab.storage('resume pvc/app-data --yes')).stderr).toContain('An earlier run');
    expect(existsSync(join(lab.disk(await expectNamed(lab, 'test')), 'later'))).toBe(false);
  });

  test("does not take someone else's claim for its copy", async ({ lab }) => {
    const [, namespace] = await Promise.all([lab.deployApp(), lab.anotherNamespace()]);
    const there = lab.api.in(namespace);
    await killAfterPasses(lab, `copy deploy/app --to-namespace ${namespace} --leave-stopped --cold --yes`);
    await lab.kubectl(`delete pvc,secret --all -n ${namespace}`);
    await there.create(claim('app-data'));
    await there.until(PVC, 'app-data', isBound);
    expect(errorsOf(await lab.storage('resume deploy/app --yes -o json'))).toMatchObject([
      { id: 'out-of-reach' },
    ]);
    await allowDiscarded(lab);
  });

  test('still gives the copy its name once the source is deleted', async ({ lab }) => {
    const app = await lab.deployApp();
    await killAfterPasses(lab, 'copy deploy/app pvc/test --leave-stopped --cold --yes');
    await lab.kubectl('delete deploy/app pvc/app-data');
    expect(expectExit(await lab.storage('resume deploy/app --yes')).stderr.replace(/\s+/g, ' ')).toContain(
      `no longer bound to pv/${app.volume}`,
    );
    expect((await journalsOf(lab)).map(({ state }) => state)).toEqual(['completed']);
    await expectNamed(lab, 'test');
  });

  test('is rolled back if the StatefulSet has got another claim', async ({ lab }) => {
    await statefulSetWithData(lab);
    const paused = await runUntil(lab, 'copy sts/app ./out --leave-stopped --yes', startsPass('send'));
    await lab.kubectl('scale sts/app --replicas=3');
    await lab.untilReady('app-2');
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('has got pvc/data-app-2');
    expect((await lab.api.get('StatefulSet', 'app')).status.readyReplicas).toBe(3);
  });

  test.for(['a new', 'an existing'])(
    'is not rolled back while a pod runs on the copy in %s claim',
    async (which, { lab }) => {
      await lab.deployApp();
      if (which === 'an existing') {
        await lab.api.create(claim('test'));
        await lab.api.until(PVC, 'test', isBound);
      }
      await (
        await runUntil(lab, 'copy deploy/app pvc/test --leave-stopped --cold --yes', deletesTemporary)
      ).kill();
      await lab.api.create(pod('new-app', 'test'));
      expect(errorsOf(await lab.storage('rollback deploy/app --yes -o json'))).toMatchObject([
        { id: 'destination-in-use', object: 'pod/new-app' },
      ]);
      expectExit(await lab.storage('resume deploy/app --yes'));
      await expectNamed(lab, 'test');
    },
  );

  test.for(['before', 'after'])(
    'fails if the source is started %s the copy has its name',
    async (moment, { lab }) => {
      const app = await lab.deployApp();
      const restoresPolicy = ({ isWrite, name, body }) =>
        isWrite &&
        name === app.volume &&
        /persistentVolumeReclaimPolicy.{1,12}Delete/.test(JSON.stringify(body));
      const command = 'copy deploy/app pvc/test --leave-stopped --cold --yes';
      const paused = await runUntil(lab, command, moment === 'before' ? restoresPolicy : deletesTemporary);
      await lab.kubectl('scale deploy/app --replicas=1');
      expect(expectExit(await paused.proceed(), 1).stderr).toContain('Someone has started deploy/app again');
      expect((await lab.api.find(PVC, 'test')) !== undefined).toBe(moment === 'after');
      expectExit(await lab.storage('resume deploy/app --yes'), 1);
      expectExit(await lab.storage('rollback deploy/app --yes'));
      await expectBackUp(lab);
      await allowDiscarded(lab);
    },
  );

  test('fails if a pod has written to the source while the copy got its name', async ({ lab }) => {
    await lab.deployApp();
    const paused = await runUntil(
      lab,
      'copy deploy/app pvc/test --leave-stopped --cold --yes',
      deletesTemporary,
    );
    await lab.api.create(pod('writer', 'app-data'));
    await lab.untilReady('writer');
    await lab.kubectl('delete pod/writer');
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('Start nothing on the copy');
    await expectNamed(lab, 'test');
  });

  test('stops nothing if the name was taken while the plan waited', async ({ lab }) => {
    const app = await lab.deployApp();
    const opensJournal = ({ isWrite, resource }) => isWrite && resource === 'configmaps';
    const paused = await runUntil(lab, 'copy deploy/app pvc/test --leave-stopped --cold --yes', opensJournal);
    const theirs = await idleClaim(lab, 'test');
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('pvc/test since the plan was made');
    expect((await lab.api.get('Pod', app.pod.metadata.name)).metadata.deletionTimestamp).toBeUndefined();
    expect((await lab.api.get(PVC, 'test')).spec.volumeName).toBe(theirs.volume);
  });

  test('is rolled back without starting what someone else had stopped', async ({ lab }) => {
    await lab.deployApp();
    const paused = await runUntil(
      lab,
      'copy deploy/app pvc/test --leave-stopped --cold --yes',
      entering('stop'),
    );
    await lab.kubectl('scale deploy/app --replicas=0');
    await paused.kill();
    const namesCopy = ({ isWrite, verb, body }) =>
      isWrite && verb === 'create' && body.metadata.name === 'test';
    await (await runUntil(lab, 'resume deploy/app --yes', namesCopy)).kill();
    expectExit(await lab.storage('rollback deploy/app --yes'));
    expect((await lab.api.get('Deployment', 'app')).spec.replicas).toBe(0);
    await allowDiscarded(lab);
  });

  test('names no claim while one of the names is taken', async ({ lab }) => {
    const [, namespace] = await Promise.all([statefulSetWithData(lab), lab.anotherNamespace()]);
    const there = lab.api.in(namespace);
    const paused = await runUntil(
      lab,
      `copy sts/app --to-namespace ${namespace} --leave-stopped --cold --yes`,
      entering('cleanup'),
    );
    await there.create(claim('data-app-1'));
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('Someone has created pvc/data-app-1');
    expect(await there.find(PVC, 'data-app-0')).toBeUndefined();
    expectExit(await lab.storage('rollback sts/app --yes'));
    await allowDiscarded(lab);
  });
});

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('a copy that is not whole', () => {
  test.for([
    ['out', (path) => rmSync(path, { recursive: true }), 'is gone'],
    ['out.tar', (path) => truncateSync(path, 1024), 'cut short'],
  ] as const)('does not get the name %s from a resume', async ([name, damage, words], { lab }) => {
    await idleClaim(lab, 'data');
    if (name === 'out') mkdirSync(join(lab.folder, name));
    const command = `copy pvc/data ./${name} --live --yes`;
    await killAfterPasses(lab, command);
    damage(besides(lab, name)[0]);
    expect(expectExit(await lab.storage(command), 1).stderr).toContain(words);
  });

  test('is neither copied nor bound, unless the user takes its mark off', async ({ lab }) => {
    const [, namespace] = await Promise.all([idleClaim(lab, 'data'), lab.anotherNamespace()]);
    await (
      await runUntil(lab, `copy pvc/data --to-namespace ${namespace} --yes`, startsPass('final'))
    ).kill();
    const [{ metadata, spec }] = await lab.api.in(namespace).list(PVC);
    const copy = `copy pvc/${metadata.name} ./part -n ${namespace} --dry-run -o json`;
    expect(errorsOf(await lab.storage(copy))).toMatchObject([{ id: 'unfinished-copy' }]);

    await lab.kubectl(`delete pvc,secret --all -n ${namespace}`);
    expectExit(await lab.storage('abandon pvc/data --yes'));
    const rebind = `rebind pv/${spec.volumeName} data -n ${namespace} --dry-run -o json`;
    const [{ id, fix }] = errorsOf(await lab.storage(rebind));
    expect(id).toBe('unfinished-copy');
    expectExit(await runLine(lab, fix.split('\n').at(-1)));
    expectExit(await lab.storage(rebind));
    await allowDiscarded(lab);
  });

  test('is rolled back even if someone has replaced the claim that it went into', async ({ lab }) => {
    await Promise.all([idleClaim(lab, 'data'), lab.api.create(claim('test'))]);
    await lab.api.until(PVC, 'test', isBound);
    await (await runUntil(lab, 'copy pvc/data pvc/test --yes', startsPass('final'))).kill();
    await lab.kubectl('delete pvc test');
    await lab.api.create(claim('test'));
    expect(expectExit(await lab.storage('rollback pvc/data --yes')).stderr).toContain('Someone has replaced');
    await expectTidy(lab);
  });

  test('is not made by mixing messages into a stream', async ({ lab }) => {
    await idleClaim(lab, 'data');
    expectExit(
      await lab.spawn('bash', ['-c', 'kubectl-storage copy pvc/data - --yes >out.tar 2>&1']).result,
      2,
    );
    await expectNoWrites(lab);
  });
});

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('the application starts again', () => {
  /** Standard output is a pipe that is open, and that nobody reads. */
  async function toStalledReader(lab, flags) {
    const app = await lab.deployApp();
    writeFileSync(join(lab.disk(app.volume), 'large'), Buffer.alloc(2 ** 20, 'x'));
    const line = `mkfifo pipe && exec kubectl-storage copy deploy/app - --stop --yes ${flags} 1<>pipe`;
    return lab.spawn('bash', ['-c', line]);
  }

  test('if the reader of a stream takes nothing', async ({ lab }) => {
    const run = await toStalledReader(lab, '--timeout 30s');
    expect(expectExit(await run.result, 1).stderr).toContain('its reader has taken nothing');
    await expectBackUp(lab);
  });

  test('after Ctrl-C in a stream', async ({ lab }) => {
    const run = await toStalledReader(lab, '');
    await run.printed(/Copy and verify .* \.\.\./);
    run.kill('SIGINT');
    expectExit(await run.result, 130);
    await expectBackUp(lab);
  });

  test('if this machine cannot take the copy', async ({ lab }) => {
    await lab.deployApp();
    mkdirSync(join(lab.folder, 'drive'));
    const paused = await runUntil(lab, 'copy deploy/app ./drive/out.tar --stop --yes', startsPass('send'));
    rmSync(join(lab.folder, 'drive'), { recursive: true });
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('Cannot write');
    await expectBackUp(lab);
  });
});
