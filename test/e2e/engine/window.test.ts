import { describe, expect, FULL_SUITE, POD, test } from '../harness/index.ts';
import { expectExit, journalsOf, statuses } from '../support/expectations.ts';
import { CANNOT_COPY } from '../support/moving.ts';
import { entering, runUntil } from '../support/pausing.ts';
import { deployReplicas } from '../support/replicas.ts';

/** Long enough for a run to reach its first stop on a busy machine. */
const WINDOW_MS = 45_000;

function openWindow() {
  const end = Date.now() + WINDOW_MS;
  return {
    flag: `--until ${new Date(end).toISOString()}`,
    ended: () => expect.poll(() => Date.now(), { timeout: 2 * WINDOW_MS }).toBeGreaterThan(end),
  };
}

const MOVE = 'move --all --class fixed --yes -o json';
const ROLL = `${MOVE} --rolling`;
const stops =
  (workload) =>
  ({ isWrite, name, body }) =>
    isWrite && name === workload && body?.spec?.replicas === 0;
const evicts = ({ isWrite, subresource, body }) =>
  isWrite && subresource === 'eviction' && !body.deleteOptions.dryRun;

/** Holds the first request that `matches` until the window has ended, and then makes it fail with a 503. */
async function failAfterWindow(lab, command, matches, { lands = false } = {}) {
  const window = openWindow();
  let isHeld = false;
  const proxy = await lab.proxy(async (request, exchange) => {
    if (isHeld || !matches(request)) return;
    isHeld = true;
    if (lands) await exchange.forward();
    await window.ended();
    exchange.respond(503);
  });
  const result = await lab.storage(`${command} ${window.flag} --request-timeout 4m`, { via: proxy });
  expect(isHeld, 'the run got as far as that request').toBe(true);
  return result;
}

async function expectLeftAlone(lab, result, { metadata: { name, uid } }) {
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
    expectExit(await failAfterWindow(lab, MOVE, stops('app'), { lands: true }));
    await app.expectData(app.claim);
  });

  test('a second workload is still stopped if the first is down', async ({ lab }) => {
    const app = await lab.deployApp();
    const { spec } = await lab.api.get('Deployment', 'app');
    const [pod] = await lab.api.list('Pod');
    const labels = { app: 'other' };
    const nodeSelector = { 'kubernetes.io/hostname': pod.spec.nodeName };
    const template = { metadata: { labels }, spec: { ...spec.template.spec, nodeSelector } };
    await lab.api.create({
      kind: 'Deployment',
      metadata: { name: 'other' },
      spec: { ...spec, selector: { matchLabels: labels }, template },
    });
    await lab.api.until('Deployment', 'other', ({ status }) => status.readyReplicas === 1);
    expectExit(await failAfterWindow(lab, `move pvc/${app.claim} --class fixed --yes`, stops('other')));
    expect((await lab.api.list('Deployment')).map(({ status }) => status.readyReplicas)).toEqual([1, 1]);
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
    const paused = await runUntil(lab, `${ROLL} ${openWindow().flag} --timeout 10m`, entering('stop'));
    await lab.api.patch('Pod', 'app-0', { metadata: { annotations: { [POD.neverReady]: 'true' } } });
    await lab.api.until('StatefulSet', 'app', ({ status }) => status.readyReplicas === 1);
    await expectLeftAlone(lab, await paused.proceed(), pod);
  });
});
