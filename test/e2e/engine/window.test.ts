import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, FULL_SUITE, POD, test } from '../harness/index.ts';
import { isReady } from '../harness/app.ts';
import { expectExit, journalsOf, statuses } from '../support/expectations.ts';
import { CANNOT_COPY, expectCopies } from '../support/moving.ts';
import { entering, runUntil } from '../support/pausing.ts';
import { deployReplicas } from '../support/replicas.ts';

const CLOCK = resolve('test/fixtures/clock-ahead.js');
/** Longer than any test, so that the window ends only when the test sets the plugin's clock forward. */
const WINDOW_MS = 15 * 60_000;

function openWindow(lab) {
  const [end, file] = [Date.now() + WINDOW_MS, join(lab.folder, 'clock')];
  return {
    flags: `--until ${new Date(end).toISOString()} --timeout 1h`,
    env: { NODE_OPTIONS: `--import ${pathToFileURL(CLOCK)}`, CLOCK_AHEAD: file },
    endIn: (ms) => writeFileSync(file, `${end - ms - Date.now()}`),
  };
}

/** The first pass leaves a copy on each volume other than those that the pods have mounted. */
function expectFirstPasses(lab) {
  const ofApplication = lab.ledger().filter(({ workload }) => /^(Deployment|StatefulSet)\//.test(workload));
  expectCopies(
    lab,
    ofApplication.map(({ volume }) => volume),
  );
}

const MOVE = 'move --all --class fixed --yes -o json';
const ROLL = `${MOVE} --rolling`;
const stops =
  (workload) =>
  ({ isWrite, name, body }) =>
    isWrite && name === workload && body?.spec?.replicas === 0;
const evicts = ({ isWrite, subresource, body }) =>
  isWrite && subresource === 'eviction' && !body.deleteOptions.dryRun;

/**
 * Ends the window during the first request that `matches`, and makes that request fail with a 503.
 * `first` runs before both.
 */
async function failAfterWindow(lab, command, matches, first?) {
  const window = openWindow(lab);
  let isHeld = false;
  const proxy = await lab.proxy(async (request, exchange) => {
    if (isHeld || !matches(request)) return;
    isHeld = true;
    await first?.(exchange);
    window.endIn(0);
    exchange.respond(503);
  });
  const result = await lab.storage(`${command} ${window.flags}`, { via: proxy, env: window.env });
  expect(isHeld, 'the run got as far as that request').toBe(true);
  return result;
}

async function expectLeftAlone(lab, result, { metadata: { name, uid } }) {
  expectFirstPasses(lab);
  expect(Object.values(statuses(expectExit(result, 1)))).toEqual(['postponed']);
  const { metadata } = await lab.api.get('Pod', name);
  expect([metadata.uid, metadata.deletionTimestamp, metadata.finalizers]).toEqual([
    uid,
    undefined,
    undefined,
  ]);
  expect(await journalsOf(lab)).toMatchObject([{ downtimes: [] }]);
}

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('when the window of --until ends', () => {
  test('a stop is not sent again', async ({ lab }) => {
    const app = await lab.deployApp();
    const [pod] = await lab.api.list('Pod');
    await expectLeftAlone(lab, await failAfterWindow(lab, MOVE, stops('app')), pod);
    expectExit(await lab.storage(MOVE));
    await app.expectData(app.claim);
  });

  test('a stop whose answer was lost is completed', async ({ lab }) => {
    const app = await lab.deployApp();
    expectExit(await failAfterWindow(lab, MOVE, stops('app'), (exchange) => exchange.forward()));
    expect((await lab.api.list('Pod')).map(isReady)).toEqual([true]);
    expectCopies(lab, app.volumes);
    await app.expectData(app.claim);
  });

  test('a second workload is still stopped if the first is down', async ({ lab }) => {
    // Both workloads mount the volume, so they must stay on one node.
    const nodeSelector = { 'kubernetes.io/hostname': 'node-1' };
    const app = await lab.deployApp({
      edit: ({ deployment }) => (deployment.spec.template.spec.nodeSelector = nodeSelector),
    });
    const { spec } = await lab.api.get('Deployment', 'app');
    const labels = { app: 'other' };
    const volumes = [
      {
        name: spec.template.spec.volumes[0].name,
        persistentVolumeClaim: { claimName: app.claim, readOnly: true },
      },
    ];
    const template = { metadata: { labels }, spec: { ...spec.template.spec, volumes } };
    await lab.api.create({
      kind: 'Deployment',
      metadata: { name: 'other' },
      spec: { ...spec, selector: { matchLabels: labels }, template },
    });
    await lab.api.until('Deployment', 'other', ({ status }) => status.readyReplicas === 1);
    const firstIsDown = () => lab.api.until('Deployment', 'app', (live) => live.spec.replicas === 0);
    expectExit(
      await failAfterWindow(lab, `move pvc/${app.claim} --class fixed --yes`, stops('other'), firstIsDown),
    );
    expectCopies(lab, app.volumes);
    expect((await lab.api.list('Pod')).map(isReady)).toEqual([true, true]);
  });

  test('an eviction is not sent again, and the pod loses our finalizer', async ({ lab }) => {
    const set = await deployReplicas(lab, { replicas: 2 });
    const pod = await lab.api.get('Pod', 'app-1');
    await expectLeftAlone(lab, await failAfterWindow(lab, ROLL, evicts), pod);
    expectExit(await lab.storage(ROLL));
    await set.expectOn('fixed');
  });

  test('a pod loses the finalizer that a killed run has left', async ({ lab }) => {
    await deployReplicas(lab, { replicas: 2 });
    const pod = await lab.api.get('Pod', 'app-1');
    await (await runUntil(lab, ROLL, evicts)).kill();
    await expectLeftAlone(lab, await lab.storage(`${ROLL} --until 2020-01-01T00:00Z`), pod);
  });

  test('a replica stops waiting for another to be Ready', async ({ lab }) => {
    await deployReplicas(lab, { replicas: 2, podManagementPolicy: 'Parallel' });
    const pod = await lab.api.get('Pod', 'app-1');
    const { flags, env, endIn } = openWindow(lab);
    const paused = await runUntil(lab, `${ROLL} ${flags}`, entering('stop'), { env });
    await lab.api.patch('Pod', 'app-0', { metadata: { annotations: { [POD.neverReady]: 'true' } } });
    await lab.api.until('StatefulSet', 'app', ({ status }) => status.readyReplicas === 1);
    endIn(5000);
    await expectLeftAlone(lab, await paused.proceed(), pod);
  });
});
