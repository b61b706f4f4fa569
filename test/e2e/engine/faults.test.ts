import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lagsBehindQuota } from '../support/admission.ts';
import {
  exhaustClaimQuota,
  expectExit,
  expectMigrated,
  expectOriginal,
  isHeartbeat,
} from '../support/expectations.ts';
import { describe, expect, FULL_SUITE, POD, test } from '../harness/index.ts';
import { entering } from '../support/pausing.ts';

const FAULTS = {
  '409': (request, exchange) =>
    request.isWrite && request.resource !== 'secrets' && request.verb !== 'create' && exchange.respond(409),
  '500': (_, exchange) => exchange.respond(500),
  '503': (_, exchange) => exchange.respond(503),
  'a reset connection': (_, exchange) => exchange.reset(),
  'a lost answer': (request, exchange) => request.isWrite && exchange.forward().then(() => exchange.reset()),
  'a watch that ends': (request, exchange) => request.verb === 'watch' && exchange.endWatch(),
  'a watch that gets 410': (request, exchange) => request.verb === 'watch' && exchange.expireWatch(),
};

/** Spoils the first attempt at each distinct request. */
function firstAttempts(fault) {
  const seen = new Set();
  return (request, exchange) => {
    const key = JSON.stringify([request.verb, request.path, request.dryRun, request.body], (name, value) =>
      name === 'resourceVersion' || name.endsWith('touched') || value?.path === '/data/heartbeat'
        ? undefined
        : value,
    );
    return !isHeartbeat(request) && seen.size < seen.add(key).size && fault(request, exchange);
  };
}

/** Each request gets the next of the faults that applies to it. */
function inTurn(faults) {
  const queue = [...faults];
  return async (request, exchange) => {
    for (const fault of [...queue]) {
      const applied = fault(request, exchange);
      if (applied === false) continue;
      queue.push(...queue.splice(queue.indexOf(fault), 1));
      return applied;
    }
  };
}

describe.concurrent('a migration and its rollback ride out', () => {
  const mixed = { 'one of several faults': inTurn(Object.values(FAULTS)) };
  for (const [name, fault] of Object.entries(FULL_SUITE ? { ...FAULTS, ...mixed } : mixed)) {
    test(`${name} at each request`, async ({ lab }) => {
      const app = await lab.deployApp();
      expectExit(await lab.storage('migrate app --yes', { via: await lab.proxy(firstAttempts(fault)) }));
      await expectMigrated(lab, app);
      expectExit(await lab.storage('rollback app --yes', { via: await lab.proxy(firstAttempts(fault)) }));
      await expectOriginal(lab, app);
    });
  }

  test('429, for as long as Retry-After says', async ({ lab }) => {
    const app = await lab.deployApp();
    const isCreation = ({ isWrite, verb, resource }) =>
      isWrite && verb === 'create' && resource === 'statefulsets';
    const proxy = await lab.proxy(
      firstAttempts(
        (request, exchange) =>
          isCreation(request) && exchange.respond(429, { headers: { 'retry-after': '2' } }),
      ),
    );
    expectExit(await lab.storage('migrate app --yes', { via: proxy }));
    const [first, second] = proxy.requests.filter(isCreation);
    expect(second.time - first.time).toBeGreaterThanOrEqual(1990);
    await expectMigrated(lab, app);
  });

  test.runIf(FULL_SUITE)('a lost answer to the create that fills a quota', async ({ lab }) => {
    const app = await lab.deployApp();
    await exhaustClaimQuota(lab);
    const proxy = await lab.proxy(async ({ isWrite, verb, resource }, exchange) => {
      const createsClaim = isWrite && verb === 'create' && resource === 'persistentvolumeclaims';
      if (createsClaim && (await exchange.forward()) === 201) exchange.reset();
    });
    expectExit(await lab.storage('migrate app --yes', { via: proxy }));
    await expectMigrated(lab, app);
  });

  test.runIf(FULL_SUITE)(
    'a quota that admission still takes for full when its status shows room',
    async ({ lab }) => {
      const app = await lab.deployApp();
      await exhaustClaimQuota(lab);
      const proxy = await lab.proxy(lagsBehindQuota('persistentvolumeclaims'));
      expectExit(await lab.storage('migrate app --yes', { via: proxy }));
      await expectMigrated(lab, app);
      expectExit(
        await lab.storage('rollback app --yes', {
          via: await lab.proxy(lagsBehindQuota('persistentvolumeclaims')),
        }),
      );
      await expectOriginal(lab, app);
    },
  );

  test('watches that all expire while the old pod stops', async ({ lab }) => {
    const app = await lab.deployApp({ annotations: { [POD.stopSeconds]: '3' } });
    const proxy = await lab.proxy();
    const run = lab.spawnStorage('migrate app --yes', { via: proxy });
    await lab.api.until('Pod', app.pod.metadata.name, ({ metadata }) => metadata.deletionTimestamp);
    proxy.expireWatches();
    expectExit(await run.result);
    await expectMigrated(lab, app);
  });

  test('a token that expires in the downtime, and whose file is empty for a while', async ({
    lab,
    expect,
  }) => {
    const app = await lab.deployApp();
    const [expiring, fresh] = [await lab.identity(), await lab.identity()];
    const tokenFile = join(lab.folder, 'token');
    writeFileSync(tokenFile, expiring.connection.token);
    let expiry;
    const proxy = await lab.proxy((request) => {
      if (!entering('start')(request)) return undefined;
      if (!expiry) writeFileSync(tokenFile, '');
      return (expiry ??= expiring.revoke());
    });
    const config = JSON.parse((await lab.kubectl('config view --raw -o json', { via: proxy })).stdout);
    config.users[0].user = { tokenFile };
    writeFileSync(proxy.kubeconfig, JSON.stringify(config));

    const run = lab.spawnStorage('migrate app --yes', { via: proxy });
    // The same write is sent again, so the run has read the empty file and gone on.
    const rejected = () =>
      proxy.requests.filter((one) => one.status === 401 && entering('start')(one)).length;
    await expect.poll(() => run.child.exitCode ?? rejected(), { timeout: 120_000 }).toBeGreaterThan(1);
    writeFileSync(tokenFile, fresh.connection.token);
    expectExit(await run.result);
    await expectMigrated(lab, app);
  });
});

describe.concurrent('one clear message, and nothing changed, for', () => {
  test('a token that has expired', async ({ lab }) => {
    const { connection } = lab.user;
    const via = await lab.proxy(undefined, { connection: { ...connection, token: 'expired' } });
    const { stderr, json } = expectExit(await lab.storage('migrate app --yes -o json', { via }), 1);
    expect(stderr).toMatch(
      /^error: .* rejected the credentials .* may have expired\.\n {2}Log in again.*\n$/,
    );
    expect(json.status).toBe('failed');
    expect(via.requests).toHaveLength(1);
  });

  test('a server that is not there', async ({ lab }) => {
    const via = await lab.proxy();
    via.stop();
    expect(expectExit(await lab.storage('migrate app --yes', { via }), 1).stderr).toMatch(
      /^error: Cannot reach https:\/\/127.*ECONNREFUSED.*\n.*\n$/,
    );
  });

  test('a server that never answers', async ({ lab }) => {
    const via = await lab.proxy(() => new Promise(() => undefined));
    expect(expectExit(await lab.storage('status', { via }), 1).stderr).toContain('no answer within 7s');
  });
});
