import { readdirSync } from 'node:fs';
import { claim, inPhase, isBound, pod } from '../../support/by-hand.ts';
import { allowDiscarded, expectNamed, expectTidy, lastingFields, startsPass } from '../../support/copying.ts';
import { expectExit, expectNoWrites, policyOf, PV, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, idleClaim, moveClaim } from '../../support/moving.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { describeTree, plantTree } from '../../support/trees.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { addCronJob } from '../../support/cron-jobs.ts';
import { appInGit, ownerOf } from '../../support/gitops-owner.ts';
import { runLine } from '../../harness/doc-commands.ts';
import { expectToolsGone } from '../../support/snapshot-moves.ts';
import { statefulSetWithData } from '../../support/statefulsets.ts';

const errorsOf = (result) =>
  expectExit(result, 3).json.findings.filter(({ severity }) => severity === 'error');
const full = test.runIf(FULL_SUITE);

async function emptyClaim(lab, name, spec) {
  await lab.api.create(claim(name, spec));
  return lab.api.until(PVC, name, isBound);
}

describe.skipIf(CANNOT_COPY).concurrent('copy to a claim', () => {
  test('asks how to copy what is in use, and with --stop copies all that was written', async ({ lab }) => {
    const app = await lab.deployApp();
    await plantTree(lab.disk(app.volume));
    const [refusal] = errorsOf(await lab.storage('copy pvc/app-data pvc/test --yes -o json'));
    expect(refusal).toMatchObject({ id: 'writer-running', fix: expect.stringContaining('--stop') });
    await expectNoWrites(lab);

    const { json } = expectExit(await lab.storage('copy pvc/app-data pvc/test --stop --yes -o json'));
    expect(json.operations[0].verified).toMatchObject([{ claim: 'pvc/app-data', to: 'pvc/test' }]);
    const volume = await expectNamed(lab, 'test');
    expect(await describeTree(lab.disk(volume))).toEqual(await describeTree(lab.disk(app.volume)));
    expect(lab.labLog(volume)).toEqual(
      lab.labLog(app.volume).filter(({ podUid }) => podUid === app.pod.metadata.uid),
    );
    expect((await lab.api.get('Deployment', 'app')).status.readyReplicas).toBe(1);
    expect(await policyOf(lab, app.volume)).toBe('Delete');
    const mounts = lab
      .ledger(app.volume)
      .filter(({ event, workload }) => event === 'mount' && workload !== 'Deployment/app');
    expect(mounts.map(({ readOnly }) => readOnly)).toEqual([true, true]);
    expect(errorsOf(await lab.storage('copy pvc/app-data pvc/test --stop --yes -o json'))).toMatchObject([
      { id: 'destination-in-use' },
    ]);
  });

  full('--live stops nothing, and does not call the copy whole', async ({ lab }) => {
    const app = await lab.deployApp();
    const { stdout } = expectExit(
      await lab.storage('copy deploy/app pvc/test --live --class late --size 2Gi --yes'),
    );
    expect(stdout).toMatch(/while in use[^]*may be torn/);
    await expectNamed(lab, 'test');
    await app.expectData('test');
    expect((await lab.api.get(PVC, 'test')).spec).toMatchObject({
      storageClassName: 'late',
      resources: { requests: { storage: '2Gi' } },
    });
    expect((await lab.api.get('Pod', app.pod.metadata.name)).metadata.uid).toBe(app.pod.metadata.uid);
  });

  full('--from-snapshot stops nothing, and leaves neither snapshot nor scratch disk', async ({ lab }) => {
    const app = await lab.deployApp();
    expectExit(
      await lab.storage('copy pvc/app-data pvc/test --from-snapshot --restore-reclaim-policy --yes'),
    );
    expect(await policyOf(lab, await expectNamed(lab, 'test'))).toBe('Delete');
    await app.expectData('test');
    await expectToolsGone(lab);
    await allowDiscarded(lab);
    expect((await lab.api.get('Pod', app.pod.metadata.name)).metadata.uid).toBe(app.pod.metadata.uid);
  });

  full(
    'a writer that comes and goes during the copy fails it, and a resume copies what it wrote',
    async ({ lab }) => {
      const { volume } = await idleClaim(lab, 'data');
      const paused = await runUntil(lab, 'copy pvc/data pvc/test --yes', startsPass('final'));
      await lab.api.create(pod('writer', 'data'));
      await lab.untilReady('writer');
      await lab.api.remove('Pod', 'writer');
      await lab.api.untilGone('Pod', 'writer');
      expect(expectExit(await paused.proceed(), 1).stderr).toContain('Someone has started pod/writer');
      expect(await lab.api.find(PVC, 'test')).toBeUndefined();

      expectExit(await lab.storage('resume pvc/data --yes'));
      expect(lab.labLog(await expectNamed(lab, 'test'))).toEqual(lab.labLog(volume));
    },
  );

  full('a stream gets no end mark if the last look finds a writer', async ({ lab }) => {
    await idleClaim(lab, 'data');
    let isReading = false;
    const looksAgain = ({ verb, resource, subresource }) =>
      (isReading ||= subresource === 'exec') && verb === 'list' && resource === 'pods';
    const paused = await runUntil(lab, 'copy pvc/data - --yes', looksAgain);
    await lab.api.create(pod('writer', 'data'));
    await lab.untilReady('writer');
    const { stdout, stderr } = expectExit(await paused.proceed(), 1);
    expect(stderr).toContain('Someone has started pod/writer');
    expect(stdout).toContain('seed.txt');
    expect(stdout).not.toContain('kubectl-storage: sha256');
    expect(stdout.endsWith('\0'.repeat(1024))).toBe(false);
  });

  full('an empty claim is Lost until it is whole, and a rollback gives it back empty', async ({ lab }) => {
    const [{ text }, empty] = await Promise.all([idleClaim(lab, 'data'), emptyClaim(lab, 'test')]);
    const volume = empty.spec.volumeName;
    const before = readdirSync(lab.disk(volume));
    const paused = await runUntil(lab, 'copy pvc/data pvc/test --yes', entering('cleanup'));
    await lab.api.until(PVC, 'test', inPhase('Lost'));
    expect(readdirSync(lab.disk(volume))).toContain('seed.txt');
    await paused.kill();
    expectExit(await lab.storage('rollback pvc/data --yes'));
    expect(await expectNamed(lab, 'test')).toBe(volume);
    expect(readdirSync(lab.disk(volume))).toEqual(before);

    expectExit(await lab.storage('copy pvc/data pvc/test --yes'));
    expect(await expectNamed(lab, 'test')).toBe(volume);
    await lab.data.expect('test', text);
    expect((await lab.api.get(PVC, 'test')).metadata.uid).toBe(empty.metadata.uid);
    expect(await policyOf(lab, volume)).toBe('Delete');
  });

  full('fills a claim that waits for its first pod', async ({ lab }) => {
    const { text } = await idleClaim(lab, 'data');
    await lab.api.create(claim('test', { storageClassName: 'late' }));
    expectExit(await lab.storage('copy pvc/data pvc/test --yes'));
    await expectNamed(lab, 'test');
    await lab.data.expect('test', text);
  });

  full('leaves a claim that holds data as it is', async ({ lab }) => {
    const [, other] = await Promise.all([idleClaim(lab, 'data'), idleClaim(lab, 'other')]);
    const before = await lab.api.get(PV, other.volume);
    expect(expectExit(await lab.storage('copy pvc/data pvc/other --yes'), 1).stderr).toContain(
      'already holds files',
    );
    await lab.data.expect('other', other.text);
    const after = await lab.api.get(PV, other.volume);
    expect([after.spec, after.metadata.annotations]).toEqual([before.spec, before.metadata.annotations]);
    await expectTidy(lab);
  });

  full('does not take the place of a claim that someone creates meanwhile', async ({ lab }) => {
    const { text } = await idleClaim(lab, 'data');
    const paused = await runUntil(lab, 'copy pvc/data pvc/test --yes', entering('cleanup'));
    const theirs = await idleClaim(lab, 'test');
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('Someone has created pvc/test');
    expectExit(await lab.storage('rename pvc/test theirs --yes'));
    expectExit(await lab.storage('resume pvc/data --yes'));
    await expectNamed(lab, 'test');
    await Promise.all([lab.data.expect('test', text), lab.data.expect('theirs', theirs.text)]);
  });

  full('abandon removes the unfinished copy and its disk', async ({ lab }) => {
    await idleClaim(lab, 'data');
    await (await runUntil(lab, 'copy pvc/data pvc/test --yes', entering('cleanup'))).kill();
    const { spec } = (await lab.api.list(PVC)).find(({ metadata }) => metadata.name !== 'data');
    expect(expectExit(await lab.storage('status pvc/data')).stdout).toContain('Give the copy its name');
    expectExit(await lab.storage('abandon pvc/data --yes'));
    await expectTidy(lab);
    await lab.api.untilGone(PV, spec.volumeName);
    await allowDiscarded(lab);
  });

  full('a retired volume ends as it began, and cleanup still takes it', async ({ lab }) => {
    const { volume, text } = await idleClaim(lab, 'data');
    await moveClaim(lab, 'data');
    const before = await lastingFields(lab, volume);
    expectExit(await lab.storage(`copy pv/${volume.slice(0, 12)} pvc/old --yes`));
    await expectNamed(lab, 'old');
    await lab.data.expect('old', text);
    expect(await lastingFields(lab, volume)).toEqual(before);
    lab.expectDestroyed(volume);
    expectExit(await lab.storage('cleanup --yes'));
    expect(await lab.api.find(PV, volume)).toBeUndefined();
  });

  full("one replica's claim stops that replica alone", async ({ lab }) => {
    await statefulSetWithData(lab);
    const other = await lab.api.get('Pod', 'app-1');
    expectExit(await lab.storage('copy pvc/data-app-0 pvc/test --stop --yes'));
    await expectNamed(lab, 'test');
    expect((await lab.api.get('Pod', 'app-1')).metadata.uid).toBe(other.metadata.uid);
  });

  full('--leave-stopped holds against Flux, and its advice starts the application again', async ({ lab }) => {
    const { app, manifests } = await appInGit(lab);
    const owner = await ownerOf(lab, 'Kustomization', manifests);
    const { json } = expectExit(await lab.storage('copy deploy/app pvc/test --leave-stopped --yes -o json'));
    await owner.sync();
    expect((await lab.api.get('Deployment', 'app')).spec.replicas).toBe(0);
    expect(lab.labLog(await expectNamed(lab, 'test'))).toEqual(lab.labLog(app.volume));
    for (const line of json.operations[0].next.filter((one) => /^kubectl (?!storage)/.test(one)))
      expectExit(await runLine(lab, line));
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
    expect(await owner.isActive()).toBe(true);
  });

  full('a resumed --leave-stopped starts neither the application nor its CronJob', async ({ lab }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    await (
      await runUntil(lab, 'copy deploy/app pvc/test --leave-stopped --cold --yes', startsPass('final'))
    ).kill();
    const { json } = expectExit(await lab.storage('resume deploy/app --yes -o json'));
    await expectNamed(lab, 'test');
    expect((await lab.api.get('CronJob', 'backup')).spec.suspend).toBe(true);
    expect((await lab.api.get('Deployment', 'app')).spec.replicas).toBe(0);

    for (const line of json.operations[0].next.filter((one) => one.includes('cronjob')))
      expectExit(await runLine(lab, line));
    const { metadata, spec } = await lab.api.get('CronJob', 'backup');
    expect([spec.suspend, metadata.annotations?.['kubectl-storage.io/paused']]).toEqual([false, undefined]);
  });

  full('runs from a saved plan', async ({ lab }) => {
    const { text } = await idleClaim(lab, 'data');
    expectExit(await lab.storage('copy pvc/data pvc/test --out plan.yaml'));
    expectExit(await lab.storage('apply plan.yaml --yes'));
    await expectNamed(lab, 'test');
    await lab.data.expect('test', text);
  });
});
