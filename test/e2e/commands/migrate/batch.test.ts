import { expectExit, expectMigrated, journalsOf, statuses } from '../../support/expectations.ts';
import { describe, expect, FULL_SUITE, POD, test } from '../../harness/index.ts';

const FAILS_AS_STATEFULSET = { [POD.neverReady]: 'true', [POD.onlyUnder]: 'StatefulSet' };

describe.concurrent('migrate with many workloads', () => {
  test('--all runs them side by side, each with its own journal, and ends with a table', async ({ lab }) => {
    const apps = await Promise.all(
      ['a', 'b', 'c'].map((name) => lab.deployApp({ name, annotations: { [POD.stopSeconds]: '3' } })),
    );
    const { stdout } = expectExit(await lab.storage('migrate --all --parallel 3 --yes'));
    for (const app of apps) await expectMigrated(lab, app);
    expect(stdout.match(/deploy\/[abc] +completed +[\d.]+s/g)).toHaveLength(3);
    const downtimes = (await journalsOf(lab)).map(({ downtimes: [downtime] }) => downtime);
    expect(downtimes).toHaveLength(3);
    expect(
      downtimes
        .map(({ from }) => from)
        .sort()
        .at(-1) < downtimes.map(({ to }) => to).sort()[0],
    ).toBe(true);
    expect(expectExit(await lab.storage('migrate a b c --yes -o json')).json.status).toBe('unchanged');
  });

  test('starts no new one after a failure, and the same command picks up the rest', async ({ lab }) => {
    const [a, b] = await Promise.all([
      lab.deployApp({ name: 'a', annotations: FAILS_AS_STATEFULSET }),
      lab.deployApp({ name: 'b' }),
    ]);
    const proxy = await lab.proxy((request, exchange) => {
      if (request.isWrite && request.resource === 'services') exchange.respond(400);
    });
    const first = expectExit(await lab.storage('migrate a b --yes -o json', { via: proxy }), 1);
    expect(statuses(first)).toEqual({ 'deploy/a': 'failed', 'deploy/b': 'not-started' });

    const second = lab.spawnStorage('migrate a b --yes -o json');
    await lab.api.until('Pod', 'a-0', ({ status }) => status.phase === 'Running');
    await lab.api.patch('Pod', 'a-0', { metadata: { annotations: { [POD.neverReady]: null } } });
    expect(statuses(expectExit(await second.result))).toEqual({
      'deploy/a': 'completed',
      'deploy/b': 'completed',
    });
    for (const app of [a, b]) await expectMigrated(lab, app);
  });

  test.runIf(FULL_SUITE)('one refusal stops all, unless --keep-going; -l selects', async ({ lab }) => {
    const [a] = await Promise.all(['a', 'b'].map((name) => lab.deployApp({ name })));
    expectExit(await lab.storage('migrate a absent --yes'), 3);
    expect(await journalsOf(lab)).toEqual([]);
    expect(
      statuses(expectExit(await lab.storage(['migrate', '-l', 'app in (b)', '--dry-run', '-o', 'json']))),
    ).toEqual({ 'deploy/b': 'planned' });
    const result = expectExit(await lab.storage('migrate absent a --keep-going --yes -o json'), 1);
    expect(statuses(result)).toEqual({ 'deploy/absent': 'refused', 'deploy/a': 'completed' });
    await expectMigrated(lab, a);
  });

  test('two that keep one shared claim take turns', async ({ lab }) => {
    const a = await lab.deployApp({ name: 'a', class: 'files' });
    lab.expectSharedWriters(a.volume);
    const { spec } = structuredClone(a.deployment);
    spec.selector.matchLabels = spec.template.metadata.labels = { app: 'b' };
    await lab.api.create({ kind: 'Deployment', metadata: { name: 'b' }, spec });
    await lab.api.until('Deployment', 'b', ({ status }) => status.readyReplicas);
    const result = expectExit(await lab.storage('migrate a b --parallel 2 --yes -o json'));
    expect(statuses(result)).toEqual({ 'deploy/a': 'completed', 'deploy/b': 'completed' });
  });
});
