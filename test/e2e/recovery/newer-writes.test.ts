import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { inPhase } from '../support/by-hand.ts';
import { expectExit, PV, PVC, scales, statuses } from '../support/expectations.ts';
import { CANNOT_COPY, expectCopies, expectNotMoved, idleClaim, moveClaim } from '../support/moving.ts';
import { deletesClaim, entering, runUntil } from '../support/pausing.ts';
import { deployStatefulSet, upgradeCameFirst } from '../support/scenes.ts';
import { scale } from '../support/by-hand.ts';

const commandsIn = (text) => text.match(/kubectl storage .*/g);

/** The second time, only the deletions: a wait for the release of a volume that is in use again would not end. */
async function runStepsOfAbandon(lab, times) {
  const { next } = expectExit(await lab.storage('abandon app --yes -o json')).json.operations[0];
  const steps = next.filter((line) => line.startsWith('kubectl '));
  const again = times > 1 ? steps.filter((line) => line.includes('kubectl delete')) : [];
  for (const step of [...steps, ...again])
    expectExit(await runLine(lab, /^kubectl storage (rebind|rename)/.test(step) ? `${step} --yes` : step));
  await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
}

describe.skipIf(CANNOT_COPY).concurrent('what the application has written on a new volume', () => {
  test('refuses a rollback, whose first advice takes it back to its class', async ({ lab }) => {
    const app = await lab.deployApp();
    await moveClaim(lab, app.claim);
    const newer = await lab.data.seed(app.claim);
    const { stderr } = expectExit(await lab.storage('rollback pvc/app-data --yes'), 3);
    const [keeps, discards] = commandsIn(stderr);
    expect(discards).toMatch(/rollback storage-pvc-app-data\.1 --discard-writes/);
    for (const paste of [1, 2])
      expect(await runLine(lab, `${keeps} --yes`), `paste ${paste}`).toMatchObject({ code: 0 });
    expectCopies(lab, app.volumes);
    expect((await lab.api.get(PVC, app.claim)).spec.storageClassName).toBe('standard');
    await lab.data.expect(app.claim, newer);
  });

  test.runIf(FULL_SUITE)('is left behind only once the user has said so, on a terminal', async ({ lab }) => {
    const scene = await upgradeCameFirst(lab);
    expectExit(await lab.storage(`${scene.command} --yes`));
    expectExit(await lab.storage(`rollback ${scene.subject} --yes`), 3);
    expectExit(await lab.storage(`rollback ${scene.subject} --out plan.yaml`), 3);
    await scene.expectDone();
    const terminal = lab.terminal(`rollback ${scene.subject}`);
    await terminal.answer('Go back to the older data, without those writes?', 'y\r');
    expect(await terminal.ended()).toMatchObject({ code: 0 });
    await scene.expectUndone();
  });

  test.runIf(FULL_SUITE)('stops a rollback that was planned before its pod was Ready', async ({ lab }) => {
    const app = await lab.deployApp({ annotations: { 'lab.test/never-ready': 'true' }, ready: false });
    async function unreadyPod() {
      const isWanted = (pod) => inPhase('Running')(pod) && pod.metadata.annotations?.['lab.test/never-ready'];
      await lab.api.untilAll('Pod', (pods) => pods.some(isWanted));
      return (await lab.api.list('Pod')).find(isWanted).metadata.name;
    }
    async function makeReady(pod) {
      await lab.kubectl(`annotate pod ${pod} lab.test/never-ready-`);
      await lab.untilReady(pod);
    }
    await makeReady(await unreadyPod());
    const move = lab.spawnStorage('move deploy/app --class fixed --yes');
    const next = await unreadyPod();
    move.kill('SIGINT');
    expectExit(await move.result, 130);
    expectCopies(lab, app.volumes);

    const held = await runUntil(
      lab,
      'rollback app --yes',
      ({ isWrite, resource }) => isWrite && resource === 'configmaps',
    );
    await makeReady(next);
    const newer = await lab.data.seed(app.claim);
    expect(expectExit(await held.proceed(), 1).stderr).toContain('has just become Ready on its new volume');
    expect(expectExit(await lab.storage('rollback app --yes'), 3).stderr).toContain('--discard-writes');
    await lab.data.expect(app.claim, newer);
  });

  test('stops --rollback-on-failure, though another replica does not start', async ({ lab }) => {
    await deployStatefulSet(lab, { replicas: 2 });
    const before = lab.ledger().map(({ volume }) => volume);
    const move = 'move sts/app --class fixed --rollback-on-failure --yes';
    const held = await runUntil(lab, move, (request) => scales(request, 'statefulsets', 2));
    await lab.api.create({ kind: 'ResourceQuota', metadata: { name: 'one' }, spec: { hard: { pods: '1' } } });
    await lab.api.until('ResourceQuota', 'one', ({ status }) => status?.used?.pods === '0');
    const result = held.proceed();
    await lab.untilReady('app-0');
    const newer = await lab.data.seed('data-app-0');
    // Its own timeout would have to outlast the copy on a busy machine.
    await lab.api.remove('StatefulSet', 'app', { propagationPolicy: 'Orphan' });
    expect(expectExit(await result, 1).stderr).toContain('It is not rolled back');
    expectCopies(lab, before);
    await lab.data.expect('data-app-0', newer);
  });

  test.runIf(FULL_SUITE)('refuses a rebind --replace that is pasted again after a move', async ({ lab }) => {
    const app = await lab.deployApp();
    await moveClaim(lab, app.claim);
    const newer = await lab.data.seed(app.claim);
    const rebind = `rebind pv/${app.volume} ${app.claim} --replace --yes`;
    expect(expectExit(await lab.storage(rebind), 3).stderr).toContain('--discard-writes');
    await lab.data.expect(app.claim, newer);
    expectExit(await lab.storage(`${rebind} --discard-writes`));
    await app.expectData(app.claim);
  });

  test.runIf(FULL_SUITE)('refuses the rollback of a rebind that gave it its claim back', async ({ lab }) => {
    const app = await lab.deployApp();
    expectExit(await lab.storage('retain deploy/app --yes'));
    await lab.api.remove(PVC, app.claim);
    await lab.api.remove('Pod', app.pod.metadata.name);
    await lab.api.until(PV, app.volume, inPhase('Released'));
    expectExit(await lab.storage(`rebind pv/${app.volume} ${app.claim} --yes`));
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
    const { stderr } = expectExit(await lab.storage(`rollback pv/${app.volume} --yes`), 3);
    expectExit(await runLine(lab, `${commandsIn(stderr).at(-1)} --yes`));
    expect(await lab.api.find(PVC, app.claim)).toBeUndefined();
  });

  test.runIf(FULL_SUITE)("stays on half-swapped claims through abandon's steps", async ({ lab }) => {
    const app = await lab.deployApp({ claims: ['data', 'wal'] });
    const [first, second] = app.claims;
    await (await runUntil(lab, 'move deploy/app --class fixed --yes', deletesClaim(second))).kill();
    await scale(lab, 'Deployment', 1);
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
    const newer = [await lab.data.seed(first), await lab.data.seed(second)];
    await runStepsOfAbandon(lab, 1);
    expectCopies(lab, app.volumes);
    await lab.data.expect(first, newer[0]);
    await lab.data.expect(second, newer[1]);
  });

  test.runIf(FULL_SUITE)("keeps its claim if abandon's steps are pasted twice", async ({ lab }) => {
    const app = await lab.deployApp();
    const binds = ({ isWrite, body }) => isWrite && body?.spec?.claimRef?.name === app.claim;
    await (await runUntil(lab, 'move deploy/app --class fixed --yes', binds)).kill();
    await runStepsOfAbandon(lab, 2);
    expectCopies(lab, app.volumes);
    expect((await lab.api.get(PVC, app.claim)).metadata.deletionTimestamp).toBeUndefined();
    await app.expectData(app.claim);
  });

  test.runIf(FULL_SUITE)('is kept by the rollback of an earlier migration, as advised', async ({ lab }) => {
    const app = await lab.deployApp();
    expectExit(await lab.storage('migrate app --yes'));
    expectExit(await lab.storage('move sts/app --class fixed --yes'));
    expectCopies(lab, app.volumes);
    const newer = await lab.data.seed('data-app-0');
    const rollback = 'rollback storage-deploy-app.1 --yes';
    const [keeps] = commandsIn(expectExit(await lab.storage(rollback), 3).stderr);
    expectExit(await runLine(lab, `${keeps} --yes`));
    expectExit(await lab.storage(rollback));
    await lab.data.expect(app.claim, newer);
  });

  test.runIf(FULL_SUITE)(
    "is left behind by abandon's steps, if the rollback had consent",
    async ({ lab }) => {
      const app = await lab.deployApp({ claims: ['data', 'wal'] });
      expectExit(await lab.storage('move deploy/app --class fixed --yes'));
      expectCopies(lab, app.volumes);
      let deletions = 0;
      const second = (request) =>
        app.claims.some((claim) => deletesClaim(claim)(request)) && ++deletions === 2;
      await (await runUntil(lab, 'rollback app --discard-writes --yes', second)).kill();
      await runStepsOfAbandon(lab, 1);
      const claims = await Promise.all(app.claims.map((claim) => lab.api.get(PVC, claim)));
      expect(claims.map(({ spec }) => spec.volumeName)).toEqual(app.volumes);
    },
  );

  test.runIf(FULL_SUITE)(
    "is found by audit's advice when its claim is deleted after a rollback",
    async ({ lab }) => {
      const app = await lab.deployApp();
      expectExit(await lab.storage('retain deploy/app --yes'));
      await moveClaim(lab, app.claim);
      const left = (await lab.api.get(PVC, app.claim)).spec.volumeName;
      expectExit(await lab.storage('rollback pvc/app-data --discard-writes --yes'));
      const newer = await lab.data.seed(app.claim);
      await lab.api.remove(PVC, app.claim);
      for (const { metadata } of await lab.api.list('Pod')) await lab.api.remove('Pod', metadata.name);
      await lab.api.until(PV, app.volume, inPhase('Released'));
      expect(expectExit(await lab.storage(`rebind pv/${left} ${app.claim} --yes`), 3).stderr).toContain(
        '--discard-writes',
      );
      const { findings } = (await lab.storage('audit -o json')).json;
      const [advice] = commandsIn(findings.find(({ id }) => id === 'claim-missing').fix);
      expectExit(await runLine(lab, `${advice} --yes`));
      await lab.data.expect(app.claim, newer);
    },
  );

  test.runIf(FULL_SUITE)('is assumed of one that kubectl scale has started and stopped', async ({ lab }) => {
    // Kubernetes dates its writes in whole seconds, and a real pod takes longer than that to start.
    const edit = ({ deployment }) =>
      (deployment.spec.template.metadata.annotations = { 'lab.test/ready-seconds': '1' });
    const app = await lab.deployApp({ edit });
    await (await runUntil(lab, 'move deploy/app --class fixed --yes', entering('start'))).kill();
    await lab.kubectl('scale deploy/app --replicas=1');
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
    await lab.kubectl('scale deploy/app --replicas=0');
    await lab.api.untilAll('Pod', (pods) => pods.length === 0);
    expectCopies(lab, app.volumes);
    expect(expectExit(await lab.storage('rollback app --yes'), 3).stderr).toContain('--discard-writes');
  });

  test.runIf(FULL_SUITE)('is not assumed of one that was never started', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, 'move deploy/app --class fixed --yes', entering('start'))).kill();
    expectExit(await lab.storage('rollback app --yes'));
    await expectNotMoved(lab, app);
  });

  test('survives a rollback of a later snapshot that is run twice', async ({ lab }) => {
    const app = await lab.deployApp();
    await moveClaim(lab, app.claim);
    const newer = await lab.data.seed(app.claim);
    await (await runUntil(lab, 'snapshot pvc/app-data --stop --yes', entering('start'))).kill();
    const advice = commandsIn(expectExit(await lab.storage('status pvc/app-data')).stdout).at(-1);
    expect(advice).toContain('rollback storage-pvc-app-data.2');
    for (const command of [advice, advice, 'kubectl storage rollback pvc/app-data'])
      expectExit(await runLine(lab, `${command} --discard-writes --yes`));
    await lab.data.expect(app.claim, newer);
  });
});

describe.skipIf(CANNOT_COPY).concurrent('what was written to the old claim while no run was watching', () => {
  test('is copied by the resume, whose old volume is then superseded', async ({ lab }) => {
    const idle = await idleClaim(lab, 'data');
    const held = await runUntil(lab, 'move pvc/data --class fixed --yes', deletesClaim('data'));
    await held.kill();
    writeFileSync(join(lab.disk(idle.volume), 'seed.txt'), 'the last write');
    await lab.api.remove(PVC, 'data');
    await lab.api.until(PV, idle.volume, inPhase('Released'));
    expectExit(await lab.storage('resume pvc/data --yes'));
    expectCopies(lab, [idle.volume]);
    await lab.data.expect('data', 'the last write');
    lab.expectDestroyed(idle.volume);
    expectExit(await lab.storage(`cleanup pv/${idle.volume} --yes`));
  });
});

test
  .skipIf(CANNOT_COPY)
  .concurrent('a batch does not stop a workload that was not in the confirmed plan', async ({ lab }) => {
    const idle = await Promise.all(['a', 'b'].map((name) => idleClaim(lab, name)));
    const held = await runUntil(
      lab,
      'move pvc/a pvc/b --class fixed --yes -o json',
      ({ isWrite }) => isWrite,
    );
    const edit = (manifests) => {
      manifests.claims = [];
      manifests.deployment.spec.template.spec.volumes[0].persistentVolumeClaim.claimName = 'b';
    };
    const late = await lab.deployApp({ name: 'late', edit });
    const result = expectExit(await held.proceed(), 1);
    expectCopies(
      lab,
      idle.map(({ volume }) => volume),
    );
    expect(statuses(result)).toEqual({ 'pvc/a': 'completed', 'pvc/b': 'refused' });
    expect(result.stderr).toMatch(/would now stop deploy\/late/);
    expect((await lab.api.get('Deployment', 'late')).metadata.generation).toBe(
      late.deployment.metadata.generation,
    );
  });
