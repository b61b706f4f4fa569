import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runLine } from '../harness/doc-commands.ts';
import { storageOf } from '../support/scenes.ts';
import { expectExit, PV, PVC } from '../support/expectations.ts';
import { isReady } from '../harness/app.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { restoreFixture } from './old-journals.ts';

const DELETES = { whenDeleted: 'Delete', whenScaled: 'Delete' };
const KEEPS = { whenDeleted: 'Retain', whenScaled: 'Retain' };
const SCALING_DELETES = { whenDeleted: 'Retain', whenScaled: 'Delete' };

const deployment = (claim, policy) => ({
  workloads: { 'Deployment/app': { replicas: 1 } },
  claims: { [claim]: { data: 'app', policy } },
});

/** The StatefulSet `app`, with one replica for each text in `data`. */
const statefulSet = (data, retention, claim, template = '1Gi') => ({
  workloads: { 'StatefulSet/app': { replicas: data.length, retention, template } },
  claims: Object.fromEntries(data.map((text, index) => [`data-app-${index}`, { data: text, ...claim }])),
});
const REPLICAS = ['replica 0', 'replica 1'];

/** What each command's fixtures lead to. `idle` is the data on the volumes that are left without a claim. */
const OUTCOMES = {
  migrate: {
    done: statefulSet(['app'], KEEPS, { policy: 'Retain' }),
    undone: deployment('app-data', 'Delete'),
  },
  rename: { done: deployment('wiki', 'Retain'), undone: deployment('app-data', 'Delete') },
  rebind: {
    done: { ...statefulSet(['app'], DELETES, { policy: 'Retain' }), idle: ['displaced'] },
    undone: { ...statefulSet(['displaced'], DELETES, { policy: 'Delete' }), idle: ['app'] },
  },
  resize: {
    done: statefulSet(REPLICAS, DELETES, { policy: 'Delete', size: '2Gi' }, '2Gi'),
    undone: statefulSet(REPLICAS, DELETES, { policy: 'Delete' }),
  },
  move: {
    done: { ...statefulSet(REPLICAS, SCALING_DELETES, { policy: 'Retain', class: 'fixed' }), idle: REPLICAS },
    undone: {
      ...statefulSet(REPLICAS, SCALING_DELETES, { policy: 'Delete', class: 'standard' }),
      idle: REPLICAS,
    },
  },
  retain: {
    done: statefulSet(REPLICAS, KEEPS, { policy: 'Retain' }),
    undone: statefulSet(REPLICAS, DELETES, { policy: 'Delete' }),
  },
};

const CASES = [
  ...Object.entries(OUTCOMES).flatMap(([command, { done, undone }]) => [
    [`${command}-finished`, 'rollback', undone],
    [`${command}-interrupted`, 'resume', done],
    [`${command}-interrupted`, 'rollback', undone],
  ]),
  ['rollback-interrupted', 'resume', OUTCOMES.migrate.undone],
  ['rollback-interrupted', 'rollback', OUTCOMES.migrate.undone],
  ['migrate-parked', 'finish', OUTCOMES.migrate.done],
  ['migrate-parked', 'rollback', deployment('app-data', 'Delete')],
];

const dataOn = (lab, volume) => readFileSync(join(lab.disk(volume), 'seed.txt'), 'utf8');

async function expectWorkloads(lab, expected) {
  const live = [...(await lab.api.list('Deployment')), ...(await lab.api.list('StatefulSet'))];
  const found = live.map(({ kind, metadata, spec }) => [
    `${kind}/${metadata.name}`,
    {
      replicas: spec.replicas,
      retention: spec.persistentVolumeClaimRetentionPolicy,
      template: spec.volumeClaimTemplates?.map(storageOf).join(),
    },
  ]);
  expect(Object.fromEntries(found)).toEqual(expected);
}

async function expectRunningOn(lab, expected) {
  const names = Object.keys(expected).toSorted();
  const pods = await lab.api.untilAll(
    'Pod',
    (all) => all.length === names.length && all.every(isReady) && all,
  );
  const mounted = pods.flatMap(({ spec }) => spec.volumes.flatMap((one) => one.persistentVolumeClaim ?? []));
  expect(mounted.map(({ claimName }) => claimName).toSorted()).toEqual(names);
  const claims = await lab.api.untilAll(
    PVC,
    (all) => all.every(({ metadata }) => !metadata.deletionTimestamp) && all,
  );
  expect(claims.map(({ metadata, status }) => `${metadata.name} ${status.phase}`).toSorted()).toEqual(
    names.map((name) => `${name} Bound`),
  );
  for (const claim of claims) {
    const { metadata, spec } = await lab.api.get(PV, claim.spec.volumeName);
    expect(spec.claimRef.uid).toBe(claim.metadata.uid);
    expect({
      data: dataOn(lab, metadata.name),
      policy: spec.persistentVolumeReclaimPolicy,
      class: spec.storageClassName,
      size: spec.capacity.storage,
    }).toMatchObject(expected[claim.metadata.name]);
  }
  return claims.map(({ spec }) => spec.volumeName);
}

async function expectIdle(lab, inUse, expected) {
  const idle = (await lab.api.list(PV)).filter(
    ({ metadata, spec }) => spec.claimRef?.namespace === lab.namespace && !inUse.includes(metadata.name),
  );
  expect(
    idle
      .map(({ metadata, spec }) => [dataOn(lab, metadata.name), spec.persistentVolumeReclaimPolicy])
      .toSorted(),
  ).toEqual(expected.map((data) => [data, 'Retain']));
}

describe.concurrent.for([1, 2])('a journal of format %i', (version) => {
  for (const [index, [fixture, command, { workloads, claims, idle = [] }]] of CASES.entries()) {
    test.runIf(FULL_SUITE || index % 2 === version % 2)(`${fixture}: ${command}`, async ({ lab }) => {
      lab.requireLab();
      const journal = await restoreFixture(lab, fixture, version);
      // As the upgrade to a chart without it does.
      if (command === 'finish') await lab.api.remove('Deployment', 'app');
      const discards = command === 'rollback' && /^(move|rebind)-/.test(fixture);
      if (discards && fixture.endsWith('finished'))
        expectExit(await lab.storage(`rollback ${journal} --yes`), 3);
      expectExit(await lab.storage(`${command} ${journal} --yes ${discards ? '--discard-writes' : ''}`));
      await expectWorkloads(lab, workloads);
      await expectIdle(lab, await expectRunningOn(lab, claims), idle);
    });
  }
});

describe.concurrent('the volumes that an earlier release retired', () => {
  test.for([
    ['move-finished', 2, 'superseded'],
    ['cleanup-interrupted', 2, 'superseded'],
    ['move-undone', 2, 'only copies'],
    ['rebind-finished', 2, 'only copies'],
    ['move-finished', 1, 'only copies'],
  ])('by %s of format %i are %s', async ([fixture, version, verdict], { lab }) => {
    lab.requireLab();
    await restoreFixture(lab, fixture, version);
    const old = (await lab.api.list(PV))
      .filter(({ spec, status }) => spec.claimRef?.namespace === lab.namespace && status.phase === 'Released')
      .map(({ metadata }) => metadata.name);
    expect(old).not.toEqual([]);
    for (const volume of old) lab.expectDestroyed(volume);
    const left = async () =>
      (await lab.api.list(PV)).map(({ metadata }) => metadata.name).filter((name) => old.includes(name));

    const { kept } = expectExit(await lab.storage('cleanup --yes -o json')).json;
    expect(await left()).toEqual(verdict === 'superseded' ? [] : old);
    for (const { next } of kept) expectExit(await runLine(lab, `${next.at(-1)} --yes`));
    expect(await left()).toEqual([]);
    const { volumeName } = (await lab.api.get(PVC, 'data-app-0')).spec;
    expect(dataOn(lab, volumeName)).toMatch(/^(app|replica 0)$/);
  });
});
