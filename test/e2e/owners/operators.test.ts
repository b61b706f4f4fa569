import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { addCronJob, expectCronJob } from '../support/cron-jobs.ts';
import { expectExit, journalsOf, policyOf, PVC } from '../support/expectations.ts';
import { fluxOwnerOf } from '../support/flux.ts';
import { ownerOf } from '../support/gitops-owner.ts';
import { CANNOT_COPY, expectCopies } from '../support/moving.ts';
import { addShard, changeOwnerAndFinish, operated } from '../support/operators.ts';
import { entering, runUntil } from '../support/pausing.ts';
import { expectRefusal } from '../support/scenes.ts';
import { snapshotOf } from '../support/snapshots.ts';
import { writeChart } from './helm-release.ts';

const run = async (lab, command, code = 0) => expectExit(await lab.storage(`${command} --yes -o json`), code);
const DELETES = { whenDeleted: 'Delete' };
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

  test('keeps its claims if Flux unpauses the operator before the commit', async ({ lab }) => {
    const create = (resource) =>
      fluxOwnerOf(lab, 'Kustomization', [{ ...resource, spec: { ...resource.spec, paused: false } }]);
    const operator = await operated(lab, 'Prometheus', { retention: DELETES, create });
    await resize(lab, operator);
    const { stderr } = await run(lab, `finish sts/${operator.name}`);
    expect(stderr).toContain('was unpaused before it had the change');
    expect(operator.undone.splice(0)[0]).toBe('2Gi standard x1 to 1Gi standard x1');
    await operator.expectRunning('1Gi standard');
    expect(await policyOf(lab, operator.volume)).toBe('Retain');
  });

  test('gets its retention policy back only at finish, also after a kill and a rollback', async ({ lab }) => {
    const operator = await operated(lab, 'Prometheus', { retention: DELETES });
    const whenDeleted = async () =>
      (await lab.api.get('StatefulSet', operator.name)).spec.persistentVolumeClaimRetentionPolicy.whenDeleted;
    await (await runUntil(lab, `resize sts/${operator.name} --size 2Gi --yes`, entering('cleanup'))).kill();
    for (const command of ['resume', 'rollback']) {
      const result = await run(lab, `${command} sts/${operator.name}`);
      expect(await whenDeleted()).toBe('Retain');
      expect((await lab.api.get(PVC, operator.claim)).metadata.ownerReferences).toBeUndefined();
      await changeOwnerAndFinish(lab, result);
      expect(await whenDeleted()).toBe('Delete');
    }
    await operator.expectRunning('1Gi standard');
  });

  test('is not finished before its other shard has the change', async ({ lab }) => {
    const operator = await operated(lab, 'Prometheus', { retention: DELETES });
    const shard = await addShard(lab, operator);
    await resize(lab, operator);
    await lab.api.patch('Prometheus', 'db', { spec: operator.manifest('2Gi').spec });
    const { json } = await run(lab, `finish sts/${operator.name}`, 3);
    expect(json.findings[0]).toMatchObject({ id: 'template-shared', object: `sts/${shard.name}` });
    await resize(lab, shard);
    await run(lab, `finish sts/${operator.name}`);
    for (const one of [operator, shard]) await one.expectRunning('2Gi standard');
  });

  test("keeps the other shard's claims if an upgrade unpauses the operator", async ({ lab }) => {
    const operator = await operated(lab, 'Prometheus', { retention: DELETES });
    const shard = await addShard(lab, operator);
    await resize(lab, operator);
    await lab.api.patch('Prometheus', 'db', { spec: { ...operator.manifest('2Gi').spec, paused: false } });
    await lab.api.untilAll(
      'StatefulSet',
      (sets) => JSON.stringify(sets.map(({ spec }) => spec)).match(/2Gi/g)?.length === 2,
    );
    await run(lab, `finish sts/${operator.name}`);
    expect(shard.undone.splice(0)[0]).toBe('1Gi standard x1 to 2Gi standard x1');
    await shard.expectRunning('2Gi standard');
  });

  test('under Argo CD, is not finished while only the cluster has the change', async ({ lab }) => {
    let argo;
    const create = async (resource) => (argo = await ownerOf(lab, 'Application', [resource]));
    const operator = await operated(lab, 'Prometheus', { create });
    await resize(lab, operator);
    await lab.api.patch('Prometheus', 'db', { spec: operator.manifest('2Gi').spec });
    await argo.sync();
    const { json } = await run(lab, `finish sts/${operator.name}`, 3);
    expect(json.findings[0]).toMatchObject({ id: 'source-unchanged', object: 'prometheus/db' });
    await argo.commit([operator.manifest('2Gi')]);
    await run(lab, `finish sts/${operator.name}`);
    await argo.sync();
    await operator.expectRunning('2Gi standard');
  });

  test('stays paused after a rollback, until a commit that Flux has not read is reverted', async ({
    lab,
  }) => {
    let flux;
    const create = async (resource) => (flux = await fluxOwnerOf(lab, 'Kustomization', [resource]));
    const operator = await operated(lab, 'Prometheus', { retention: DELETES, create });
    await resize(lab, operator);
    await flux.commit([operator.manifest('2Gi')]);
    await run(lab, `rollback sts/${operator.name}`);
    expect([await flux.isActive(), await operator.isPaused()]).toEqual([false, true]);
    await flux.commit([operator.manifest()]);
    await run(lab, `finish sts/${operator.name}`);
    expect(await flux.isActive()).toBe(true);
    await operator.expectRunning('1Gi standard');
  });

  test('is not rolled back while an operator that the user had paused runs again', async ({ lab }) => {
    const operator = await operated(lab, 'Prometheus');
    await lab.api.patch('Prometheus', 'db', { spec: { paused: true } });
    expect((await resize(lab, operator)).json.status).toBe('completed');
    await lab.api.patch('Prometheus', 'db', { spec: { ...operator.manifest('2Gi').spec, paused: false } });
    const { json } = await run(lab, `rollback sts/${operator.name}`, 3);
    expect(json.findings[0]).toMatchObject({ id: 'cannot-pause', object: 'prometheus/db' });
  });

  test('has its owner again after abandon, whose advice leaves the operator nothing to undo', async ({
    lab,
  }) => {
    const operator = await operated(lab, 'Prometheus');
    await (await runUntil(lab, `resize sts/${operator.name} --size 2Gi --yes`, entering('cleanup'))).kill();
    expect((await journalsOf(lab))[0].state).toBe('open');
    const { json } = await run(lab, `abandon sts/${operator.name}`);
    for (const line of json.operations[0].next.filter((one) => one.startsWith('kubectl ')))
      expectExit(await runLine(lab, line));
    await operator.expectRunning('2Gi standard');
  });

  test('is not migrated', async ({ lab }) => {
    const { name } = await operated(lab, 'Kafka');
    await expectRefusal(lab, `migrate sts/${name} --name other --source-paused`, 'controller-owned');
  });
});
