import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { deployment, expectRelease, statefulSet, writeCharts } from '../owners/release-charts.ts';
import { untilDeploymentReady } from '../owners/helm-release.ts';
import { pod } from '../support/by-hand.ts';
import {
  addCronJob,
  cronJob,
  endPod,
  expectCronJob,
  podOfJob,
  runJob,
  startJob,
} from '../support/cron-jobs.ts';
import { expectExit, expectMigrated, expectOriginal, PVC } from '../support/expectations.ts';
import { fluxOwnerOf } from '../support/flux.ts';
import { ownerOf } from '../support/gitops-owner.ts';
import { CANNOT_COPY, expectCopies, expectMoved, idleClaim } from '../support/moving.ts';
import { deletesClaim, entering, runUntil } from '../support/pausing.ts';
import { expectRenamed } from '../support/scenes.ts';
import { statefulSetWithData } from '../support/statefulsets.ts';

const RENAME = 'rename app-data wiki --yes';
const suspends = ({ isWrite, resource, body }) => isWrite && resource === 'cronjobs' && body?.spec?.suspend;
const setsRetain = ({ isWrite, resource }) => isWrite && resource === 'persistentvolumes';
const expectStillUp = async (lab, app) =>
  expect((await lab.api.get('Deployment', 'app')).spec).toEqual(app.deployment.spec);

describe.concurrent.skipIf(CANNOT_COPY)('a CronJob on the claim', () => {
  test('has its Job let finish before the stop, follows a migration, and comes back', async ({ lab }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    await startJob(lab, 'nightly');
    await podOfJob(lab, 'nightly');

    const run = lab.spawnStorage('migrate app --yes');
    await run.printed(/job\/nightly has not ended/);
    expect((await lab.api.get('CronJob', 'backup')).spec.suspend).toBe(true);
    await expectStillUp(lab, app);
    await endPod(lab, 'nightly');
    expectExit(await run.result);
    expect((await lab.api.get('Job', 'nightly')).status.succeeded).toBe(1);
    await expectMigrated(lab, app);
    await expectCronJob(lab, 'data-app-0');

    await runJob(lab, 'later');
    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
    await expectCronJob(lab, app.claim);
  });
});

describe.concurrent.runIf(FULL_SUITE && !CANNOT_COPY)('a CronJob on the claim, further', () => {
  test('a Job that starts as it is suspended is awaited, also between its pods', async ({ lab }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    const proxy = await lab.proxy(async (request, exchange) => {
      if (!suspends(request)) return;
      await exchange.forward();
      // It has no pod until it is given one below.
      await startJob(lab, 'late', { parallelism: 0, completions: 1 });
    });
    const { stderr } = expectExit(await lab.storage(`${RENAME} --timeout 4s`, { via: proxy }), 1);
    expect(stderr).toContain('job/late has not ended');
    expect(stderr).toContain('cronjob/backup is still suspended');
    await expectStillUp(lab, app);

    await lab.api.patch('Job', 'late', { spec: { parallelism: 1 } });
    await endPod(lab, 'late');
    expectExit(await lab.storage('resume app-data --yes'));
    await expectRenamed(lab, app, 'wiki');
    await expectCronJob(lab, 'wiki');
  });

  test('one that the real controller runs is taken through a move', async ({ lab }) => {
    const edit = ({ deployment }) =>
      (deployment.spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': 'node-1' });
    const app = await lab.deployApp({ edit });
    const manifest = cronJob(app.claim, { node: 'node-1', schedule: '@every 5s' });
    manifest.spec.concurrencyPolicy = 'Forbid';
    manifest.spec.jobTemplate.spec.template.metadata = { annotations: { 'lab.test/exit-code': '0' } };
    await lab.api.create(manifest);
    await lab.api.untilAll('Job', (jobs) => jobs.some(({ status }) => status?.completionTime));
    expectExit(await lab.storage('move deploy/app --class fixed --yes'));
    await expectMoved(lab, app, 'fixed');
    await expectCronJob(lab, app.claim);
  });

  test('one that is suspended is repointed, and stays suspended', async ({ lab }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app, { suspend: true });
    expectExit(await lab.storage(RENAME));
    await expectCronJob(lab, 'wiki', { suspend: true });
    expectExit(await lab.storage('rollback app-data --yes'));
    await expectCronJob(lab, app.claim, { suspend: true });
  });

  test('one that appears after the plan stops the run, and a resume takes it along', async ({ lab }) => {
    const app = await lab.deployApp();
    const held = await runUntil(lab, RENAME, setsRetain);
    await addCronJob(lab, app);
    const { stderr } = expectExit(await held.proceed(), 1);
    expect(stderr).toContain('the plan does not suspend it');
    expect(stderr).not.toContain('kubectl patch');
    await expectStillUp(lab, app);
    await (await runUntil(lab, 'resume app-data --yes', entering('stop'))).kill();
    expect((await lab.api.get('CronJob', 'backup')).spec.suspend).toBe(true);
    expectExit(await lab.storage('rollback app-data --yes'));
    await expectCronJob(lab, app.claim);
  });

  test('one that is edited after the plan stops the run, and a resume follows the edit', async ({ lab }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    const held = await runUntil(lab, RENAME, setsRetain);
    const at = '/spec/jobTemplate/spec/template/spec';
    await lab.api.patch('CronJob', 'backup', [
      { op: 'replace', path: `${at}/volumes/0/name`, value: 'files' },
      { op: 'replace', path: `${at}/containers/0/volumeMounts/0/name`, value: 'files' },
    ]);
    expect(expectExit(await held.proceed(), 1).stderr).toContain('has got a volume for pvc/app-data');
    expectExit(await lab.storage('resume app-data --yes'));
    await expectCronJob(lab, 'wiki');
  });

  test('it runs again while a move is postponed', async ({ lab }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    const { json } = expectExit(
      await lab.storage('move deploy/app --class fixed --max-downtime 0 --yes -o json'),
      1,
    );
    expect(json.status).toBe('postponed');
    await expectCronJob(lab, app.claim);
    await runJob(lab, 'meanwhile');
    expectExit(await lab.storage('resume app --max-downtime none --yes'));
    await expectMoved(lab, app, 'fixed');
    await expectCronJob(lab, app.claim);
  });

  test("one on a replica's claim is held through a kill, a resume and a rollback of its move", async ({
    lab,
  }) => {
    const set = await statefulSetWithData(lab, { replicas: 2 });
    await addCronJob(lab, { claim: 'data-app-0' });
    await runJob(lab, 'before');
    const other = await lab.api.get('Pod', 'app-1');
    await (await runUntil(lab, 'move pvc/data-app-0 --class fixed --yes', deletesClaim('data-app-0'))).kill();
    expect((await lab.api.get('CronJob', 'backup')).spec.suspend).toBe(true);
    expectExit(await lab.storage('resume pvc/data-app-0 --yes'));
    expectCopies(lab, set.volumes);
    await expectCronJob(lab, 'data-app-0');
    await runJob(lab, 'after');
    expectExit(await lab.storage('rollback pvc/data-app-0 --discard-writes --yes'));
    await expectCronJob(lab, 'data-app-0');
    await set.expectOriginal();
    expect((await lab.api.get('Pod', 'app-1')).metadata.uid).toBe(other.metadata.uid);
  });

  test('a saved plan outlasts its runs', async ({ lab }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    expectExit(await lab.storage('rename app-data wiki --out plan.yaml'));
    await runJob(lab, 'since');
    expectExit(await lab.storage('apply plan.yaml --yes'));
    await expectRenamed(lab, app, 'wiki');
    await expectCronJob(lab, 'wiki');
  });

  test('abandon prints the commands that point and resume it', async ({ lab }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    await (await runUntil(lab, RENAME, entering('cleanup'))).kill();
    expect((await lab.storage('status app-data -o json')).json.state.paused).toEqual(['cronjob/backup']);
    const { json } = expectExit(await lab.storage('abandon app-data --yes -o json'));
    for (const line of json.operations[0].next.filter((one) => one.startsWith('kubectl ')))
      expectExit(await runLine(lab, line));
    const { spec } = await lab.api.get('CronJob', 'backup');
    expect(spec.suspend).toBe(false);
    expect(spec.jobTemplate.spec.template.spec.volumes[0].persistentVolumeClaim.claimName).toBe('wiki');
  });

  test('abandon does not have it resumed while another operation needs it suspended', async ({ lab }) => {
    const [app, other] = await Promise.all([lab.deployApp(), lab.deployApp({ name: 'other' })]);
    const manifest = cronJob(app.claim);
    const volume = { name: 'other', persistentVolumeClaim: { claimName: other.claim } };
    manifest.spec.jobTemplate.spec.template.spec.volumes.push(volume);
    await lab.api.create(manifest);
    for (const command of [RENAME, 'rename other-data blog --yes'])
      await (await runUntil(lab, command, entering('stop'))).kill();
    expect(expectExit(await lab.storage('abandon app-data --yes')).stdout).not.toContain('patch cronjob');
    const { stdout } = expectExit(await lab.storage('resume other-data --yes'));
    await expectCronJob(lab, app.claim, { suspend: true });
    expectExit(await runLine(lab, /kubectl patch cronjob.*/.exec(stdout)[0]));
    await expectCronJob(lab, app.claim);
  });

  test('a resume warns of a Job whose claim has lost its volume', async ({ lab }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    await (await runUntil(lab, RENAME, entering('start'))).kill();
    await startJob(lab, 'stuck');
    const { json } = expectExit(await lab.storage('resume app-data --dry-run -o json'));
    const { fix } = json.findings.find(({ id }) => id === 'claim-in-use');
    expectExit(await runLine(lab, /kubectl delete job.*/.exec(fix)[0]));
    expectExit(await lab.storage('resume app-data --yes'));
    await expectCronJob(lab, 'wiki');
  });

  test('the Flux that has it stays paused until its repository has the new name', async ({ lab }) => {
    const app = await lab.deployApp();
    const owner = await fluxOwnerOf(lab, 'Kustomization', [cronJob(app.claim, { suspend: false })]);
    const { json } = expectExit(await lab.storage(`${RENAME} -o json`));
    expect(json.status).toBe('parked');
    expect(json.operations[0].next.join('\n')).toMatch(
      /point cronjob\/backup at pvc\/wiki in the repository[^]*storage finish/,
    );
    await owner.sync();
    await expectCronJob(lab, 'wiki');
    await owner.commit([cronJob('wiki', { suspend: false })]);
    expectExit(await lab.storage('finish app-data --yes'));
    expect(await owner.isActive()).toBe(true);
    await owner.sync();
    await expectCronJob(lab, 'wiki');
  });

  test("the Argo CD that has only it stays paused after a migration's rollback", async ({ lab }) => {
    const app = await lab.deployApp();
    const on = (claim) => [JSON.parse(JSON.stringify(cronJob(claim)))];
    const owner = await ownerOf(lab, 'Application', on(app.claim));
    expectExit(await lab.storage('migrate app --yes'));
    await owner.commit(on('data-app-0'));
    expectExit(await lab.storage('rollback app --yes'));
    await owner.sync();
    expectExit(await lab.storage('finish app --yes'), 3);
    await owner.commit(on(app.claim));
    expectExit(await lab.storage('finish app --yes'));
    expect(await owner.isActive()).toBe(true);
    await expectCronJob(lab, app.claim);
  });

  test('upgrade takes one of the chart there and back', async ({ lab }) => {
    writeCharts(lab, {
      old: [...deployment('wiki-web'), cronJob('wiki-web', { suspend: false })],
      new: [statefulSet('wiki-web'), cronJob('data-wiki-web-0', { suspend: false })],
    });
    await lab.helm('install wiki ./old');
    await untilDeploymentReady(lab, 'wiki-web');
    const seed = await lab.data.seed('wiki-web');
    expectExit(await lab.storage('upgrade wiki ./new --yes'));
    await expectRelease(lab, { 'sts/wiki-web': seed });
    await expectCronJob(lab, 'data-wiki-web-0');
    expectExit(await lab.storage('rollback release/wiki --yes'));
    await expectRelease(lab, { 'deploy/wiki-web': seed });
    await expectCronJob(lab, 'wiki-web');
  });

  test('a user who may only list CronJobs, and delete no pod, can still suspend it by hand', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    await runJob(lab, 'old');
    const reads = ['get', 'list', 'watch'];
    const via = await lab.identity({
      rules: [
        { apiGroups: ['', 'apps'], resources: ['*'], verbs: [...reads, 'create', 'patch'] },
        { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['delete'] },
        { apiGroups: ['batch'], resources: ['*'], verbs: ['list'] },
      ],
      clusterRules: [
        { apiGroups: [''], resources: ['persistentvolumes', 'nodes'], verbs: [...reads, 'patch'] },
        { apiGroups: ['storage.k8s.io'], resources: ['*'], verbs: reads },
      ],
    });
    expect(expectExit(await lab.storage(RENAME, { via }), 3).stderr).toContain('you may not patch it');
    await lab.api.patch('CronJob', 'backup', { spec: { suspend: true } });
    const { json } = expectExit(await lab.storage(`${RENAME} -o json`, { via }));
    expect(json.findings.map(({ id }) => id)).toEqual(
      expect.arrayContaining(['cronjob-uses-claim', 'finished-pods']),
    );
    await expectCronJob(lab, app.claim, { suspend: true });
  });
});

describe.concurrent.runIf(FULL_SUITE && !CANNOT_COPY)('finished pods', () => {
  const ended = (name, claim, spec = {}) =>
    pod(name, claim, { restartPolicy: 'Never', ...spec }, { annotations: { 'lab.test/exit-code': '0' } });

  test('block the deletion of a claim only if they have had a node', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    await lab.api.create(ended('unscheduled', app.claim, { schedulerName: 'none' }));
    await lab.api.patch('Pod', 'unscheduled/status', { status: { phase: 'Failed' } });
    await lab.api.create(ended('done', app.claim));
    await lab.api.until('Pod', 'done', ({ status }) => status.phase === 'Succeeded');
    const { json } = expectExit(await lab.storage('move pvc/app-data --class fixed --dry-run -o json'));
    expect(json.findings.find(({ id }) => id === 'pods-deleted').message).toMatch(/: done\.$/);

    lab.expectDestroyed(app.volume);
    lab.expectDestroyed((await idleClaim(lab, 'idle')).volume);
    // One controller releases both claims, in turn.
    for (const name of [app.claim, 'idle']) await lab.api.remove(PVC, name);
    await lab.api.untilGone(PVC, 'idle');
    expect((await lab.api.get(PVC, app.claim)).metadata.finalizers).toEqual(['kubernetes.io/pvc-protection']);
    await lab.api.remove('Pod', 'done');
    await lab.api.untilGone(PVC, app.claim);
  });

  test('one that has taken the name of a listed pod is not deleted, and stops the run', async ({ lab }) => {
    const app = await lab.deployApp();
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: app.claim, readOnly: true } }];
    const finish = async () => {
      await lab.api.create(ended('done', app.claim, { nodeName: app.pod.spec.nodeName, volumes }));
      return lab.api.until('Pod', 'done', ({ status }) => status.phase === 'Succeeded');
    };
    await finish();
    const held = await runUntil(lab, 'move deploy/app --class fixed --yes', setsRetain);
    await lab.api.remove('Pod', 'done');
    await lab.api.untilGone('Pod', 'done');
    const { metadata } = await finish();
    expect(expectExit(await held.proceed(), 1).stderr).toContain('a finished pod names it: done');
    expect((await lab.api.get('Pod', 'done')).metadata.uid).toBe(metadata.uid);
    expectExit(await lab.storage('resume app --yes'));
    await expectMoved(lab, app, 'fixed');
  });
});
