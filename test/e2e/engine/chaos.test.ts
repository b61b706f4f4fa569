import fc from 'fast-check';
import {
  exhaustClaimQuota,
  expectExit,
  expectMigrated,
  expectOriginal,
  isHeartbeat,
  journalsOf,
  PV,
  PVC,
} from '../support/expectations.ts';
import { isReady } from '../harness/app.ts';
import { describe, expect, test } from '../harness/index.ts';

const SEED = Number(process.env.CHAOS_SEED ?? 1);
const CASES = Number(process.env.CHAOS_CASES ?? 1);

const FAULTS = {
  '409': (request, exchange) => request.isWrite && request.verb !== 'create' && exchange.respond(409),
  '429': (_, exchange) => exchange.respond(429, { headers: { 'retry-after': '1' } }),
  '503': (_, exchange) => exchange.respond(503),
  reset: (_, exchange) => exchange.reset(),
  'lost answer': async (request, exchange) =>
    request.verb !== 'watch' && (await exchange.forward(), exchange.reset()),
  'watches end': (_, __, proxy) => proxy.endWatches(),
  'watches expire': (_, __, proxy) => proxy.expireWatches(),
};

/** What someone else might do, short of destroying the disk by their own hand. */
const MEDDLING = {
  'scale up': async (lab) => {
    // Scaling a Deployment that is still running is an edit, which the next case covers.
    const live = await lab.api.find('Deployment', 'app');
    if (live?.spec.template.spec.schedulingGates)
      await lab.api.patch('Deployment', 'app', { spec: { replicas: 1 } }).catch(() => undefined);
  },
  label: (lab, app) =>
    lab.api.patch('Deployment', 'app', { metadata: { labels: { edited: 'yes' } } }).then(
      () => (app.deployment.metadata.labels.edited = 'yes'),
      () => undefined,
    ),
  'delete the pod': async (lab) => (await lab.api.find('Pod', 'app-0')) && lab.api.remove('Pod', 'app-0'),
  'delete the Service': (lab) => lab.api.remove('Service', 'app-headless'),
  'delete the stopped StatefulSet': async (lab) =>
    (await isStopped(lab)) && lab.api.remove('StatefulSet', 'app'),
  'delete the unused new claim': async (lab, app) => {
    const isSafe = (await lab.api.get(PV, app.volume)).spec.persistentVolumeReclaimPolicy === 'Retain';
    if (isSafe && (await isStopped(lab))) await lab.api.remove(PVC, 'data-app-0');
  },
};

async function isStopped(lab) {
  return (await lab.api.find('StatefulSet', 'app'))?.spec.replicas === 0;
}

const atWrite = fc.integer({ min: 1, max: 22 });
const oneOf = (choices) => fc.constantFrom(...Object.keys(choices));
const attempt = fc.record({
  recovery: fc.constantFrom('resume', 'resume', 'rollback'),
  faults: fc.array(fc.record({ atRequest: fc.integer({ min: 2, max: 90 }), fault: oneOf(FAULTS) }), {
    maxLength: 6,
    size: 'max',
  }),
  meddling: fc.option(fc.record({ atWrite, what: oneOf(MEDDLING) }), { freq: 3 }),
  end: fc.option(
    fc.record({ atWrite, signal: fc.constantFrom('SIGKILL', 'SIGKILL', 'SIGTERM'), landed: fc.boolean() }),
  ),
});
const scenario = fc.record({
  shape: fc.constantFrom('rename', 'rename', 'keep', 'two claims', 'no headroom'),
  attempts: fc.array(attempt, { minLength: 1, maxLength: 3 }),
});

async function runAttempt(lab, app, command, { faults, meddling, end }) {
  let [requests, writes] = [0, 0];
  const proxy = await lab.proxy(async (request, exchange) => {
    if (isHeartbeat(request)) return;
    const [nth, nthWrite] = [++requests, request.isWrite ? ++writes : 0];
    // Deleting the claim between the last look and the scale-up is outside the promise; see docs/guides/safety.md.
    if (
      meddling?.atWrite === nthWrite &&
      !(request.body?.spec?.replicas > 0 && meddling.what.includes('claim'))
    )
      await MEDDLING[meddling.what](lab, app);
    if (end?.atWrite === nthWrite) {
      if (end.landed) await exchange.forward();
      run.kill(end.signal);
      return exchange.reset();
    }
    await FAULTS[faults.find(({ atRequest }) => atRequest === nth)?.fault]?.(request, exchange, proxy);
  });
  const run = lab.spawnStorage(`${command} --yes --timeout 2m`, { via: proxy });
  const result = await run.result;
  expect([0, 1, 3, 130, 137], result.stderr).toContain(result.code);
  expect(result.stderr).not.toMatch(/Unexpected|Gave up|\n +at /);
  return result;
}

/** Follows what the last run says to do, with nobody in the way. Resolves to whether the migration stands. */
async function recover(lab, migrate, recovery) {
  const [journal] = (await journalsOf(lab)).slice(-1);
  // "Nothing to do" is refused while the pod that someone deleted is on its way back.
  if (journal?.state === 'completed')
    await lab.api.until('Pod', 'app-0', (pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
  let result = await lab.storage(`${journal ? `${recovery} app` : migrate} --yes --timeout 2m`);
  if (/Someone has scaled deploy\/app up again/.test(result.stderr)) {
    await lab.kubectl('scale deploy/app --replicas=0');
    result = await lab.storage('resume app --yes --timeout 2m');
  }
  if (/has been edited since the plan/.test(result.stderr))
    result = await lab.storage('rollback app --yes --timeout 2m');
  expectExit(result);
  return (await journalsOf(lab)).at(-1)?.state === 'completed';
}

describe.concurrent(`faults and meddling at random (CHAOS_SEED=${SEED} CHAOS_CASES=${CASES})`, () => {
  for (const [index, { shape, attempts }] of fc
    .sample(scenario, { seed: SEED, numRuns: CASES, unbiased: true })
    .entries()) {
    test(`case ${index + 1}: ${shape}`, async ({ lab, onTestFailed }) => {
      const transcript = [];
      onTestFailed(() => console.error(JSON.stringify(attempts), ...transcript));
      const app = await lab.deployApp({ claims: shape === 'two claims' ? ['data', 'logs'] : ['data'] });
      if (shape === 'no headroom') await exhaustClaimQuota(lab);
      const migrate = `migrate app ${shape === 'keep' ? '--claims keep' : ''}`;

      for (const [number, one] of attempts.entries()) {
        transcript.push(
          (await runAttempt(lab, app, number === 0 ? migrate : `${one.recovery} app`, one)).stderr,
        );
      }
      const isMigrated = await recover(lab, migrate, attempts[0].recovery);
      if (!isMigrated) return expectOriginal(lab, app);
      await lab.untilReady('app-0');
      await expectMigrated(lab, app, shape === 'keep' ? app.claims : undefined);
    });
  }
});
