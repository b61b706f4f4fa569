import { describe, expect, FULL_SUITE, POD, test } from '../../harness/index.ts';
import { isReady } from '../../harness/app.ts';
import {
  expectExit,
  expectNoWrites,
  journalsOf,
  policyOf,
  PV,
  PVC,
  statuses,
} from '../../support/expectations.ts';
import { classWith, expectCopies, idleClaim } from '../../support/moving.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { deployReplicas } from '../../support/replicas.ts';

const classOf = async (lab, name) => (await lab.api.get(PVC, name)).spec.storageClassName;
const withoutClass = ({ claims, volumes }) => {
  for (const { spec } of [...claims, ...volumes]) spec.storageClassName = '';
};
const stopsOf = (lab, volume) =>
  lab
    .ledger(volume)
    .filter(({ event, workload }) => event === 'unmount' && workload.startsWith('Deployment/'));

describe.concurrent('move with many workloads', () => {
  test('is killed in a swap, and the same command does the rest, as the cluster is by then', async ({
    lab,
  }) => {
    const [a, b] = await Promise.all([
      lab.deployApp({ name: 'a', claims: ['data', { volume: 'other', class: 'late' }] }),
      lab.deployApp({ name: 'b' }),
    ]);
    const command = 'move --from-class standard --class fixed --yes -o json';
    const createsClaim = ({ isWrite, verb, name }) => isWrite && verb === 'create' && name === 'a-data';
    await (await runUntil(lab, command, createsClaim)).kill();

    const second = await runUntil(lab, command, entering('start'));
    await lab.api.patch('Deployment', 'b', { spec: { replicas: 0 } });
    await lab.api.untilGone('Pod', b.pod.metadata.name);
    const result = expectExit(await second.proceed());
    expect(result.json.operations).toMatchObject([
      { subject: 'deploy/a', status: 'completed' },
      { subject: 'deploy/b', status: 'completed', method: 'no outage' },
    ]);
    expectCopies(lab, [...a.volumes, b.volume]);
    expect(await Promise.all([...a.claims, b.claim].map((name) => classOf(lab, name)))).toEqual([
      'fixed',
      'late',
      'fixed',
    ]);
    for (const app of [a, b]) await app.expectData(app.claim);
    expect(expectExit(await lab.storage(command)).json).toMatchObject({
      status: 'unchanged',
      operations: [],
    });
  });

  test('shows what is refused and why; that stops all, unless --keep-going', async ({ lab }) => {
    lab.requireLab();
    const labels = { labels: { app: 'raw' } };
    const [, idle] = await Promise.all([
      lab.deployApp({ name: 'raw', block: true }),
      idleClaim(lab, 'idle', 'standard', labels),
      idleClaim(lab, 'unlabelled'),
    ]);
    const { stderr } = expectExit(await lab.storage('move -l app=raw --class fixed --yes'), 3);
    expect(stderr).toMatch(/deploy\/raw +raw-data +1Gi +refused: block-mode\n/);
    expect(stderr).toContain('--keep-going');
    await expectNoWrites(lab);
    const result = expectExit(
      await lab.storage('move -l app=raw --class fixed --keep-going --yes -o json'),
      1,
    );
    expect(statuses(result)).toEqual({ 'deploy/raw': 'refused', 'pvc/idle': 'completed' });
    await lab.data.expect('idle', idle.text);
    expect([await classOf(lab, 'idle'), await classOf(lab, 'unlabelled')]).toEqual(['fixed', 'standard']);
  });

  test('says what stays Retain, or restores the policy; a rollback then keeps the new disk', async ({
    lab,
  }) => {
    const volumeOf = async (name) => (await lab.api.get(PVC, name)).spec.volumeName;
    const policies = () => Promise.all(['a', 'b'].map(async (name) => policyOf(lab, await volumeOf(name))));
    await Promise.all(['a', 'b'].map((name) => idleClaim(lab, name)));
    const { stdout, stderr } = expectExit(await lab.storage('move --all --class fixed --yes'));
    expect(stderr).toContain('2 new volumes will have the policy Retain');
    expect(stderr).not.toMatch(/\[\d+\/\d+\] done/);
    expect(stdout).toContain(`kubectl storage retain --undo pvc/a pvc/b -n ${lab.namespace}`);
    expectExit(await lab.storage('retain --undo pvc/a --yes'));

    expectExit(await lab.storage('move --all --class standard --restore-reclaim-policy --yes'));
    expect(await policies()).toEqual(['Delete', 'Retain']);
    const newest = await volumeOf('a');
    expectExit(await lab.storage('rollback pvc/a --discard-writes --yes'));
    expect(await policyOf(lab, newest)).toBe('Retain');
  });

  test('leaves out what --exclude names, and selects the claims that have no class', async ({ lab }) => {
    await Promise.all([
      lab.deployApp({ name: 'a', claims: ['data', 'logs'] }),
      lab.deployApp({ name: 'b', static: 'hostPath', edit: withoutClass }),
    ]);
    const planned = async (command) =>
      Object.keys(statuses(expectExit(await lab.storage(`${command} --dry-run -o json`)))).sort();
    for (const [command, subjects] of [
      ['move --all --class fixed --exclude deploy/b', ['deploy/a']],
      ['move --all --class fixed --exclude pvc/a-logs,pvc/b-data', ['pvc/a-data']],
      [`move --all --class fixed --exclude ns/${lab.namespace}`, []],
      ['move --from-class= --class fixed', ['deploy/b']],
      ['resize --all --size 2Gi --exclude deploy/b --exclude pvc/a-data', ['pvc/a-logs']],
      ['migrate --all --exclude pvc/b-data', ['deploy/a']],
    ])
      expect(await planned(command), command).toEqual(subjects);
    expectExit(await lab.storage('move --all --class fixed --exclude deploy/c --yes'), 3);
    expectExit(await lab.storage('move deploy/a --class fixed --exclude pvc/a-logs --yes'), 2);
    await expectNoWrites(lab);
  });

  test('starts nothing after --until, and takes no misspelt class or node for an empty one', async ({
    lab,
  }) => {
    await idleClaim(lab, 'idle');
    const late = expectExit(
      await lab.storage('move --all --class fixed --until 2020-01-01T00:00Z --yes -o json'),
      1,
    );
    expect(statuses(late)).toEqual({ 'pvc/idle': 'postponed' });
    for (const from of ['--from-class standart', '--from-node node1'])
      expect(expectExit(await lab.storage(`move ${from} --class fixed --yes`), 3).stderr).toContain(
        'Did you mean',
      );
    await expectNoWrites(lab);
  });

  test.runIf(FULL_SUITE)(
    'stops nothing if the window ends during the first pass, and goes on in the next',
    async ({ lab }) => {
      const app = await lab.deployApp();
      const end = Date.now() + 20_000;
      const copies = ({ isWrite, verb, resource }) => isWrite && verb === 'create' && resource === 'pods';
      const paused = await runUntil(
        lab,
        `move --all --class fixed --until ${new Date(end).toISOString()} --yes -o json`,
        copies,
      );
      await expect.poll(() => Date.now(), { timeout: 30_000 }).toBeGreaterThan(end);
      expect(statuses(expectExit(await paused.proceed(), 1))).toEqual({ 'deploy/app': 'postponed' });
      expect(stopsOf(lab, app.volume)).toEqual([]);
      expectExit(await lab.storage('move --all --class fixed --until 1h --yes'));
      expectCopies(lab, app.volumes);
      await app.expectData(app.claim);
      expect(await journalsOf(lab)).toMatchObject([{ state: 'completed' }]);
    },
  );

  test.runIf(FULL_SUITE)(
    'leaves every replica up if the window ends between two of them',
    async ({ lab }) => {
      const set = await deployReplicas(lab, { replicas: 2 });
      const end = Date.now() + 45_000;
      const command = 'move --all --class fixed --rolling --yes -o json';
      const paused = await runUntil(
        lab,
        `${command} --until ${new Date(end).toISOString()}`,
        entering('swap'),
      );
      await expect.poll(() => Date.now(), { timeout: 60_000 }).toBeGreaterThan(end);
      expect(statuses(expectExit(await paused.proceed(), 1))).toEqual({ 'sts/app': 'postponed' });
      expect([await classOf(lab, 'data-app-0'), await classOf(lab, 'data-app-1')]).toEqual([
        'standard',
        'fixed',
      ]);
      expect((await lab.api.list('Pod', { labelSelector: 'app=app' })).map(isReady)).toEqual([true, true]);
      expectExit(await lab.storage(command));
      await set.expectOn('fixed');
    },
  );

  test.runIf(FULL_SUITE)(
    'moves two named claims of one workload in one outage, side by side with another',
    async ({ lab }) => {
      const annotations = { [POD.stopSeconds]: '5' };
      const [a, b] = await Promise.all([
        lab.deployApp({ name: 'a', claims: ['data', 'logs', 'cache'], annotations }),
        lab.deployApp({ name: 'b', annotations }),
      ]);
      expectExit(await lab.storage('move pvc/a-data deploy/b pvc/a-logs --class fixed --parallel 2 --yes'));
      expectCopies(lab, [...a.volumes, b.volume]);
      expect(await Promise.all(a.claims.map((name) => classOf(lab, name)))).toEqual([
        'fixed',
        'fixed',
        'standard',
      ]);
      expect(stopsOf(lab, a.volumes[2])).toHaveLength(1);
      const [first, second] = (await journalsOf(lab)).map(({ runs: [run] }) => run);
      expect([first.startedAt < second.endedAt, second.startedAt < first.endedAt]).toEqual([true, true]);
    },
  );

  test.runIf(FULL_SUITE)('--from-node takes what only that node can mount', async ({ lab }) => {
    const node = await lab.privateNode();
    const [tied, free] = await Promise.all([
      lab.deployApp({ name: 'tied', static: 'local', node }),
      lab.deployApp({ name: 'free', node }),
    ]);
    const className = await classWith(lab, {}, { volumeBindingMode: 'WaitForFirstConsumer' });
    await lab.api.patch('Node', node.name, { spec: { unschedulable: true } });
    const command = `move --from-node ${node.name} --class ${className} --yes -o json`;
    expect(statuses(expectExit(await lab.storage(command)))).toEqual({ 'deploy/tied': 'completed' });
    expectCopies(lab, [tied.volume, free.volume]);
    await tied.expectData(tied.claim);
    const [pod] = await lab.api.list('Pod', { labelSelector: 'app=tied' });
    expect(pod.spec.nodeName).not.toBe(node.name);
    expect(expectExit(await lab.storage(command)).json.status).toBe('unchanged');

    const { stderr } = expectExit(await lab.storage('cleanup --yes'));
    expect(stderr).toContain('its disk stays');
    expect(await lab.api.find(PV, tied.volume)).toBeUndefined();
    expect(lab.labLog(tied.volume)).not.toEqual([]);
  });
});
