import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { claim, isBound, pod } from '../../support/by-hand.ts';
import {
  allowDiscarded,
  endsPass,
  expectNamed,
  expectTidy,
  killAfterPasses,
  startsPass,
} from '../../support/copying.ts';
import { expectExit, journalsOf, PV, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, idleClaim } from '../../support/moving.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { releasedVolume } from '../../support/released-volume.ts';
import { statefulSetWithData } from '../../support/statefulsets.ts';

const full = test.runIf(FULL_SUITE);
const idsOf = ({ json }) => json.findings.map(({ id }) => id);
const errorsOf = (result) =>
  expectExit(result, 3).json.findings.filter(({ severity }) => severity === 'error');
const volumeOf = async (lab, name) => (await lab.api.get(PVC, name)).spec.volumeName;
const write = (lab, volume, text) => writeFileSync(join(lab.disk(volume), 'later'), text);
const laterIn = (folder) => readFileSync(join(folder, 'later'), 'utf8');

async function paste(lab, lines) {
  const commands = lines.flatMap((line) => line.split('\n')).filter((line) => /^\s*kubectl /.test(line));
  expect(commands).not.toEqual([]);
  for (const command of commands)
    expectExit(await runLine(lab, command.replace(/storage (rebind|rollback) .*/, '$& --yes')));
}

async function destroy(lab, name) {
  const volume = await volumeOf(lab, name);
  lab.expectDestroyed(volume);
  await lab.api.patch(PV, volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
  await lab.kubectl(`delete pvc/${name}`);
  await lab.kubectl(`wait --for=delete pv/${volume} --timeout=2m`);
}

describe.skipIf(CANNOT_COPY).concurrent('a source that changes before the resume', () => {
  for (const [to, flags] of [
    ['pvc/test', ''],
    ['pvc/test', '--stop'],
    ['./out', ''],
  ])
    (to === 'pvc/test' && !flags ? test : full)(
      `is copied again if nothing uses it: ${to} ${flags}`,
      async ({ lab }) => {
        const { volume } = await idleClaim(lab, 'data');
        const command = `copy pvc/data ${to} ${flags} --yes`;
        await killAfterPasses(lab, command);
        write(lab, volume, 'acknowledged');
        expectExit(await lab.storage(command));
        expect(
          laterIn(to === './out' ? join(lab.folder, to) : lab.disk(await expectNamed(lab, 'test'))),
        ).toBe('acknowledged');
      },
    );

  full.for(['changed', 'deleted'])('is a local folder, and has been %s', async (fate, { lab }) => {
    const [folder, before, after] = [join(lab.folder, 'in'), 'a'.repeat(5e6), 'b'.repeat(5e6)];
    mkdirSync(folder);
    writeFileSync(join(folder, 'later'), before);
    const command = 'copy ./in pvc/test --yes';
    await killAfterPasses(lab, command);
    if (fate === 'changed') {
      writeFileSync(join(folder, 'later'), after);
      expectExit(await lab.storage(command));
    } else {
      rmSync(folder, { recursive: true });
      expect(expectExit(await lab.storage('resume pvc/test --yes')).stderr).toContain('earlier run');
    }
    const copied = laterIn(lab.disk(await expectNamed(lab, 'test')));
    expect(copied === (fate === 'changed' ? after : before)).toBe(true);
  });

  full('is copied again, although another claim of its workload has been destroyed', async ({ lab }) => {
    const [, namespace] = await Promise.all([statefulSetWithData(lab), lab.anotherNamespace()]);
    await killAfterPasses(lab, `copy sts/app --to-namespace ${namespace} --leave-stopped --cold --yes`);
    write(lab, await volumeOf(lab, 'data-app-0'), 'acknowledged');
    await destroy(lab, 'data-app-1');
    const { json } = expectExit(await lab.storage('resume sts/app --yes -o json'));
    expect(json.findings).toContainEqual(
      expect.objectContaining({ id: 'older-copy', object: 'pvc/data-app-1' }),
    );
    expect(laterIn(lab.disk(await expectNamed(lab, 'data-app-0', namespace)))).toBe('acknowledged');
    await expectNamed(lab, 'data-app-1', namespace);
  });

  full(
    'gives no name to a copy whose repeated pass was cut short, once the source is gone',
    async ({ lab }) => {
      await lab.deployApp();
      await killAfterPasses(lab, 'copy deploy/app pvc/test --leave-stopped --cold --yes');
      await (await runUntil(lab, 'resume deploy/app --yes', endsPass('final'))).kill();
      await lab.kubectl('delete deploy/app');
      await lab.kubectl('delete pod --all');
      await lab.kubectl('delete pvc/app-data');
      expect(errorsOf(await lab.storage('resume deploy/app --yes -o json'))).toMatchObject([
        { id: 'source-gone' },
      ]);
      expect(await lab.api.find(PVC, 'test')).toBeUndefined();
      expect(expectExit(await lab.storage('rollback deploy/app --yes')).stdout).not.toContain(
        'no disk is deleted',
      );
      await allowDiscarded(lab);
    },
  );

  full('is not read again after an outage, and the resume says so', async ({ lab }) => {
    await lab.deployApp();
    await killAfterPasses(lab, 'copy deploy/app pvc/test --stop --cold --yes');
    expect(idsOf(expectExit(await lab.storage('resume deploy/app --yes -o json')))).toContain('older-copy');
    await expectNamed(lab, 'test');
  });

  full("is not streamed from an earlier run's snapshot", async ({ lab }) => {
    const { volume } = await idleClaim(lab, 'data');
    const command = 'copy pvc/data - --from-snapshot --yes';
    await (await runUntil(lab, command, startsPass('send'))).kill();
    write(lab, volume, 'acknowledged');
    const { stdout, stderr } = expectExit(await lab.storage(command), 3);
    expect(stdout).toBe('');
    await paste(lab, [stderr.split('\n').find((line) => line.includes('storage rollback'))]);
    expect(expectExit(await lab.storage(command)).stdout).toContain('acknowledged');
    await allowDiscarded(lab);
  });
});

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('a source that is deleted', () => {
  test.for(['copy deploy/app pvc/test --stop', 'snapshot deploy/app --stop'])(
    'keeps its application running, if that holds the claim: %s',
    async (command, { lab }) => {
      const app = await lab.deployApp();
      const setsPolicy = ({ isWrite, resource, name }) =>
        isWrite && resource === 'persistentvolumes' && name === app.volume;
      const paused = await runUntil(lab, `${command} --yes`, setsPolicy);
      await lab.kubectl('delete pvc/app-data --wait=false');
      expect(expectExit(await paused.proceed(), 1).stderr).toContain('is being deleted');
      expectExit(await lab.storage('rollback deploy/app --yes'));
      expect((await lab.api.get('Pod', app.pod.metadata.name)).metadata.deletionTimestamp).toBeUndefined();
      expect((await lab.api.get(PV, app.volume)).spec.persistentVolumeReclaimPolicy).toBe('Retain');
      await allowDiscarded(lab);
    },
  );

  test('in the outage has advice that starts the application again', async ({ lab }) => {
    const app = await lab.deployApp();
    const paused = await runUntil(lab, 'copy deploy/app pvc/test --stop --cold --yes', entering('swap'));
    await lab.kubectl('delete pvc/app-data');
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('kubectl storage abandon');
    const { json } = expectExit(await lab.storage('abandon deploy/app --yes -o json'));
    expect(JSON.stringify(json.operations[0].next)).toContain('To have the source as it was before');
    await paste(lab, json.operations[0].next);
    await lab.kubectl('rollout status deploy/app');
    await app.expectData('app-data');
    await allowDiscarded(lab);
  });

  test('is not kept Terminating by a copy pod that has ended', async ({ lab }) => {
    await lab.deployApp();
    await (await runUntil(lab, 'copy deploy/app pvc/test --stop --cold --yes', endsPass('final'))).kill();
    await lab.kubectl('wait pod --all --for=jsonpath={.status.phase}=Succeeded');
    await lab.kubectl('delete pvc/app-data --wait=false');
    expectExit(await lab.storage('rollback deploy/app --yes --timeout 20s'), 1);
    await lab.api.untilGone(PVC, 'app-data');
    expect((await lab.storage('resume deploy/app --yes --timeout 20s')).stderr).toContain(
      'kubectl storage abandon',
    );
    await allowDiscarded(lab);
  });

  test('once its application runs again ends with advice that closes the journal', async ({ lab }) => {
    await lab.deployApp();
    const paused = await runUntil(lab, 'copy deploy/app pvc/test --stop --cold --yes', entering('cleanup'));
    await lab.kubectl('delete pvc/app-data --wait=false');
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('kubectl storage abandon');
    expectExit(await lab.storage('abandon deploy/app --yes'));
    await expectNamed(lab, 'test');
  });

  test.for(['is gone', 'is held by a pod'])(
    'leaves what was copied to a folder, if its claim %s',
    async (how, { lab }) => {
      const { volume, text } = await idleClaim(lab, 'data');
      const command = 'copy pvc/data ./out --yes';
      await (await runUntil(lab, command, entering('cleanup'))).kill();
      if (how === 'is gone') await destroy(lab, 'data');
      else {
        lab.expectDestroyed(volume);
        await lab.api.create(pod('holder', 'data'));
        await lab.untilReady('holder');
        await lab.api.remove(PVC, 'data');
      }
      const { stderr } = expectExit(await lab.storage(command), 1);
      expect(stderr).toContain('Rolling back');
      const [partial] = /\S+out\.partial-\w+/.exec(stderr);
      expect(readFileSync(join(partial, 'seed.txt'), 'utf8')).toBe(text);
    },
  );

  test('leaves what was copied into an existing claim, and says how to have that back', async ({ lab }) => {
    await Promise.all([idleClaim(lab, 'data'), lab.api.create(claim('test'))]);
    const { volumeName } = (await lab.api.until(PVC, 'test', isBound)).spec;
    await (await runUntil(lab, 'copy pvc/data pvc/test --yes', startsPass('final'))).kill();
    await destroy(lab, 'data');
    const { stderr } = expectExit(await lab.storage('rollback pvc/data --yes'));
    expect(stderr.replace(/\s+/g, ' ')).toContain('pvc/test stays Lost');
    await paste(lab, [...new Set(stderr.split('\n').map((line) => line.trim()))]);
    expect((await lab.api.until(PVC, 'test', isBound)).spec.volumeName).toBe(volumeName);
  });
});

test.runIf(FULL_SUITE && !CANNOT_COPY)(
  'a rollback after a cut-over does not undo an earlier operation',
  async ({ lab }) => {
    await lab.deployApp();
    expectExit(await lab.storage('retain deploy/app --yes'));
    expectExit(await lab.storage('copy deploy/app pvc/test --leave-stopped --cold --yes'));
    expect(expectExit(await lab.storage('rollback deploy/app --yes'), 3).stderr).toContain('kubectl scale');
    expect((await journalsOf(lab)).map(({ state }) => state)).toEqual(['completed', 'completed']);
    await expectNamed(lab, 'test');
  },
);

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('a copy that is not named yet', () => {
  test('is kept after its stream has ended, and a resume names it', async ({ lab }) => {
    const { text } = await idleClaim(lab, 'data');
    const stdin = expectExit(await lab.storage('copy pvc/data - --yes')).stdout;
    const paused = await runUntil(lab, 'copy - pvc/test --size 1Gi --yes', entering('cleanup'), { stdin });
    await lab.api.create(claim('test', { storageClassName: 'late' }));
    expect(expectExit(await paused.proceed(), 1).stderr).not.toContain('Rolling back');
    await lab.kubectl('delete pvc/test');
    expectExit(await lab.storage('resume pvc/test --yes'));
    expect(readFileSync(join(lab.disk(await expectNamed(lab, 'test')), 'seed.txt'), 'utf8')).toBe(text);
  });

  test.for(['a snapshot', 'a Released volume'])(
    'of %s is rolled back whole, though its pod has ended',
    async (source, { lab }) => {
      const operands =
        source === 'a snapshot'
          ? `pvc/${(await idleClaim(lab, 'data')).name} pvc/test --from-snapshot`
          : `pv/${await releasedVolume(lab, 'data')} pvc/test`;
      await (await runUntil(lab, `copy ${operands} --yes`, endsPass('final'))).kill();
      await lab.kubectl('wait pod --all --for=jsonpath={.status.phase}=Succeeded');
      expectExit(await lab.storage(`rollback ${operands.split(' ')[0]} --yes --timeout 1m`));
      await allowDiscarded(lab);
      await expectTidy(lab);
    },
  );

  test('is not called whole because someone has bound it by hand', async ({ lab }) => {
    await Promise.all([idleClaim(lab, 'data'), lab.api.create(claim('test'))]);
    const { spec, metadata } = await lab.api.until(PVC, 'test', isBound);
    await (await runUntil(lab, 'copy pvc/data pvc/test --yes', startsPass('final'))).kill();
    await lab.api.patch(PV, spec.volumeName, { spec: { claimRef: { name: 'test', uid: metadata.uid } } });
    const { stderr } = expectExit(await lab.storage('rollback pvc/data --yes'));
    expect(stderr.replace(/\s+/g, ' ')).toContain('holds only a part of the copy');
    expect(stderr).not.toContain('is a whole copy');
    const { annotations } = (await lab.api.get(PV, spec.volumeName)).metadata;
    expect(annotations).toHaveProperty(['kubectl-storage.io/unfinished-copy']);
  });

  test('is rolled back if its idle StatefulSet has got another claim', async ({ lab }) => {
    await statefulSetWithData(lab);
    await lab.kubectl('scale sts/app --replicas=0');
    await lab.kubectl('wait pod --all --for=delete');
    await (await runUntil(lab, 'copy sts/app ./out --yes', startsPass('send'))).kill();
    await idleClaim(lab, 'data-app-2');
    const { stderr } = expectExit(await lab.storage('copy sts/app ./out --yes'), 1);
    expect(stderr).toContain('has got pvc/data-app-2');
  });

  test('is not begun from the snapshots of several idle claims', async ({ lab }) => {
    await lab.deployApp({ claims: ['data', 'logs'] });
    await lab.kubectl('scale deploy/app --replicas=0');
    await lab.kubectl('wait pod --all --for=delete');
    const refused = await lab.storage('copy deploy/app ./out --from-snapshot --yes -o json');
    expect(errorsOf(refused)).toMatchObject([{ id: 'snapshot-method' }]);
  });
});
