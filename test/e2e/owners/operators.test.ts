import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { addCronJob, expectCronJob } from '../support/cron-jobs.ts';
import { expectExit, journalsOf, PV, PVC } from '../support/expectations.ts';
import { fluxOwnerOf } from '../support/flux.ts';
import { CANNOT_COPY, expectCopies } from '../support/moving.ts';
import { changeOwnerAndFinish, operated } from '../support/operators.ts';
import { entering, runUntil } from '../support/pausing.ts';
import { expectRefusal } from '../support/scenes.ts';
import { snapshotOf } from '../support/snapshots.ts';
import { writeChart } from './helm-release.ts';

const run = async (lab, command, code = 0) => expectExit(await lab.storage(`${command} --yes -o json`), code);
const resize = (lab, { name }, flags = '') => run(lab, `resize sts/${name} --size 2Gi ${flags}`);
const classOf = async (lab, { claim }) => (await lab.api.get(PVC, claim)).spec.storageClassName;

async function move(lab, { name }, flags = '') {
  const originals = lab.ledger().map(({ volume }) => volume);
  const result = await run(lab, `move sts/${name} --class fixed ${flags}`);
  expectCopies(lab, originals);
  return result;
}

describe.concurrent.skipIf(CANNOT_COPY)('a StatefulSet that an operator owns', () => {
  test('is moved, and its operator stays paused until its resource agrees', async ({ lab }) => {
    const operator = await operated(lab, 'Prometheus');
    const moved = await move(lab, operator);
    expect(moved.json.status).toBe('parked');
    expect(await classOf(lab, operator)).toBe('fixed');

    const [refusal] = (await run(lab, `finish sts/${operator.name}`, 3)).json.findings;
    expect(refusal.fix).toContain('set spec.storage.volumeClaimTemplate.spec.storageClassName to fixed');
    expect(await operator.isPaused()).toBe(true);
    await changeOwnerAndFinish(lab, moved);
    await operator.expectRunning('1Gi fixed');
  });
});

describe.concurrent.runIf(FULL_SUITE && !CANNOT_COPY)('a StatefulSet that an operator owns, further', () => {
  test.for(['Prometheus', 'Elasticsearch', 'Kafka'])(
    'of a %s is resized, and rolled back',
    async (kind, { lab }) => {
      const operator = await operated(lab, kind);
      const { metadata } = await lab.api.get('Pod', `${operator.name}-0`);
      await changeOwnerAndFinish(lab, await resize(lab, operator));
      await operator.expectRunning('2Gi standard');

      const rolledBack = await run(lab, `rollback sts/${operator.name}`);
      expect(await operator.isPaused()).toBe(true);
      await changeOwnerAndFinish(lab, rolledBack);
      await operator.expectRunning('1Gi standard');
      expect((await lab.api.get('Pod', metadata.name)).metadata.uid).toBe(metadata.uid);
    },
  );

  test('is moved one replica at a time', async ({ lab }) => {
    const operator = await operated(lab, 'Prometheus', { replicas: 2 });
    await changeOwnerAndFinish(lab, await move(lab, operator, '--rolling'));
    await operator.expectRunning('1Gi fixed');
  });

  test('keeps its claim template where the operator accepts no other class', async ({ lab }) => {
    const operator = await operated(lab, 'Elasticsearch');
    const { json } = await move(lab, operator);
    expect(json.status).toBe('completed');
    expect(json.findings.map(({ id }) => id)).toContain('template-kept');
    expect(await classOf(lab, operator)).toBe('fixed');
    await operator.expectRunning('1Gi standard');
  });

  test('is not stopped before Strimzi has confirmed the pause', async ({ lab }) => {
    const operator = await operated(lab, 'Kafka');
    await lab.api.until('Kafka', 'db', ({ status }) => status);
    operator.isBusy = true;
    const snapshot = lab.spawnStorage(`snapshot sts/${operator.name} --stop --yes`);
    await snapshot.printed(/Strimzi has not confirmed the pause/);
    expect((await lab.api.get('StatefulSet', operator.name)).spec.replicas).toBe(1);
    operator.isBusy = false;
    await operator.sync();
    expectExit(await snapshot.result);
    await operator.expectRunning('1Gi standard');
  });

  test('under Flux, is unpaused only once Flux has applied the commit', async ({ lab }) => {
    let flux;
    const create = async (resource) => (flux = await fluxOwnerOf(lab, 'Kustomization', [resource]));
    const operator = await operated(lab, 'Prometheus', { create });
    const { json } = await resize(lab, operator);
    expect(json.operations[0].next.filter((line) => line.startsWith('Next: '))).toEqual([
      expect.stringContaining('for prometheus/db in the repository of Flux Kustomization'),
    ]);
    expect(await flux.isActive()).toBe(false);

    const early = await run(lab, `finish sts/${operator.name} --timeout 3s`, 1);
    expect(early.json.operations[0].error.message).toContain(
      'prometheus/db still asks for other claim templates',
    );
    expect(await operator.isPaused()).toBe(true);
    await flux.commit([operator.manifest('2Gi')]);
    await run(lab, `resume sts/${operator.name}`);
    await operator.expectRunning('2Gi standard');
  });

  test('under Helm, is finished after an upgrade that also unpauses it', async ({ lab }) => {
    const install = (resource) => {
      writeChart(lab, 'chart', [{ ...resource, spec: { ...resource.spec, paused: false } }]);
      return lab.helm('upgrade --install monitoring ./chart');
    };
    const operator = await operated(lab, 'Prometheus', { create: install });
    await resize(lab, operator);
    const [refusal] = (await run(lab, `finish sts/${operator.name}`, 3)).json.findings;
    expect(refusal.fix).toContain('upgrade Helm release monitoring');
    await install(operator.manifest('2Gi'));
    await run(lab, `finish sts/${operator.name}`);
    await operator.expectRunning('2Gi standard');
  });

  test('is restored from a snapshot, beside a CronJob', async ({ lab }) => {
    const operator = await operated(lab, 'Prometheus');
    await addCronJob(lab, operator);
    const snapshot = await snapshotOf(lab, operator.claim);
    await lab.data.seed(operator.claim);
    await run(lab, `restore ${snapshot} ${operator.claim} --replace`);
    expectCopies(lab, [operator.volume]);
    await operator.expectRunning('1Gi standard');
    await expectCronJob(lab, operator.claim);
  });

  test('needs --source-paused if the operator is unknown', async ({ lab }) => {
    const operator = await operated(lab, 'Database');
    await expectRefusal(lab, 'resize sts/db --size 2Gi', 'controller-owned');
    await lab.api.patch('Database', 'db', { spec: { halted: true } });
    const { json } = await resize(lab, operator, '--source-paused');
    expect(json.operations[0].next.join()).toContain(
      'make database/db ask for the claim template data (2Gi, class standard',
    );
    await lab.api.patch('Database', 'db', { spec: { ...operator.manifest('2Gi').spec, halted: false } });
    await operator.expectRunning('2Gi standard');
  });

  test('keeps its disk if the operator is unpaused too early, and deletes it with its claims', async ({
    lab,
  }) => {
    const operator = await operated(lab, 'Prometheus', { retention: { whenDeleted: 'Delete' } });
    await resize(lab, operator);
    await lab.api.until(PVC, operator.claim, ({ metadata }) => metadata.ownerReferences);
    await lab.api.patch('Prometheus', 'db', { spec: { paused: false } });
    const { spec } = await lab.api.until(PV, operator.volume, ({ status }) => status.phase === 'Released');
    expect(spec.persistentVolumeReclaimPolicy).toBe('Retain');
    expect(operator.undone[0]).toBe('2Gi standard x1 to 1Gi standard x1');
  });

  test('is not rolled back while an operator that the user had paused runs again', async ({ lab }) => {
    const operator = await operated(lab, 'Prometheus');
    await lab.api.patch('Prometheus', 'db', { spec: { paused: true } });
    expect((await resize(lab, operator)).json.status).toBe('completed');
    await lab.api.patch('Prometheus', 'db', { spec: { ...operator.manifest('2Gi').spec, paused: false } });
    const { json } = await run(lab, `rollback sts/${operator.name}`, 3);
    expect(json.findings[0]).toMatchObject({ id: 'cannot-pause', object: 'prometheus/db' });
  });

  test('has its owner again after abandon', async ({ lab }) => {
    const operator = await operated(lab, 'Prometheus');
    await (await runUntil(lab, `resize sts/${operator.name} --size 2Gi --yes`, entering('cleanup'))).kill();
    expect((await journalsOf(lab))[0].state).toBe('open');
    const { json } = await run(lab, `abandon sts/${operator.name}`);
    expect(json.operations[0].next.join('\n')).toMatch(/unpause:\nkubectl patch prometheus\/db /);
    expect((await lab.api.get('StatefulSet', operator.name)).metadata.ownerReferences).toHaveLength(1);
  });

  test('is not migrated', async ({ lab }) => {
    const { name } = await operated(lab, 'Kafka');
    await expectRefusal(lab, `migrate sts/${name} --name other --source-paused`, 'controller-owned');
  });
});
