import { docBlocks, runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { expectExit, expectNoWrites, journalsOf, policyOf, PVC } from '../support/expectations.ts';
import { MARK } from '../support/passwords.ts';
import { runUntil } from '../support/pausing.ts';
import { deployment, expectRelease, installRelease, statefulSet, writeCharts } from './release-charts.ts';

const UPGRADE = 'upgrade wiki ./new --yes';
const ROLLBACK = 'rollback release/wiki --yes';
const onOld = ({ web, db }) => ({ 'deploy/wiki-web': web, 'deploy/wiki-db': db });
const onNew = ({ web, db }) => ({ 'sts/wiki-web': web, 'sts/wiki-db': db });
const errorsOf = (result) =>
  expectExit(result, 3).json.findings.filter(({ severity }) => severity === 'error');

/** Runs a line of a guide, with a `helm` of this major version first on the PATH. */
function follow(lab, line, version) {
  const helm = `mkdir -p bin && ln -sf "$(command -v helm3)" bin/helm && PATH=$PWD/bin:$PATH && `;
  return runLine(lab, `${version === 3 ? helm : ''}${line.trim()} --yes`);
}

describe.concurrent('upgrade', () => {
  test.for(FULL_SUITE ? [3, 4] : [4])(
    'takes a release there and back, with Helm %i',
    async (version, { lab }) => {
      const seeds = await installRelease(lab, [statefulSet('wiki-db')], version);
      const [there] = docBlocks('docs/guides/helm.md', 'Upgrade a Helm release, and keep its data');
      expectExit(await follow(lab, there, version));
      await expectRelease(lab, onNew(seeds));
      expect((await lab.api.list(PVC)).filter(({ metadata }) => !metadata.deletionTimestamp)).toHaveLength(2);

      // Pasted again, it must not forget where the way back leads.
      if (FULL_SUITE) expectExit(await follow(lab, there, version));
      expectExit(await follow(lab, docBlocks('docs/guides/helm.md', 'Take the upgrade back')[0], version));
      await expectRelease(lab, onOld(seeds));
      await lab.helm('upgrade wiki ./old', { version });
      await expectRelease(lab, onOld(seeds));
    },
  );
});

describe.concurrent.runIf(FULL_SUITE)('upgrade, further', () => {
  test('is just the upgrade if no storage changes, and stores no value', async ({ lab }) => {
    const seeds = await installRelease(lab, []);
    const command = `upgrade wiki ./old --yes -o json -v -- --set key=${MARK} --set last=true -f - -n ${lab.namespace}`;
    const { stdout, stderr, json } = expectExit(await lab.storage(command, { stdin: 'other: 1\n' }));
    expect(JSON.parse((await lab.helm('get values wiki -o json')).stdout)).toEqual({
      key: MARK,
      last: true,
      other: 1,
    });
    expect(stdout + stderr + JSON.stringify(await lab.api.list('ConfigMap'))).not.toContain(MARK);
    expect(json).toMatchObject({
      status: 'completed',
      operations: [],
      workloads: [{ replicas: 1 }, { replicas: 1 }],
    });
    expect(await policyOf(lab, (await lab.api.get(PVC, 'wiki-db')).spec.volumeName)).toBe('Delete');
    await expectRelease(lab, onOld(seeds));
  });

  test('gives each version the settings that it needs, shared or not', async ({ lab }) => {
    const reading = (objects, name, key) =>
      objects.map((one) => {
        const env = ['configMap', 'secret'].map((kind) => ({
          name: kind,
          valueFrom: { [`${kind}KeyRef`]: { name, key } },
        }));
        Object.assign(one.spec.template?.spec ?? {}, { serviceAccountName: key });
        Object.assign(one.spec.template?.spec.containers[0] ?? {}, { env });
        return one;
      });
    const chart = (key, objects) => [
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: key } },
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'shared' }, data: { [key]: key } },
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'shared' }, stringData: { [key]: key } },
      ...reading(structuredClone(objects), 'shared', key),
    ];
    writeCharts(lab, {
      old: chart('before', [...deployment('wiki-web'), ...deployment('wiki-db')]),
      new: chart('after', [statefulSet('wiki-web'), statefulSet('wiki-db')]),
    });
    await lab.helm('install wiki ./old --wait');
    const seeds = { web: await lab.data.seed('wiki-web'), db: await lab.data.seed('wiki-db') };
    expectExit(await lab.storage(UPGRADE));
    await expectRelease(lab, onNew(seeds));
    expectExit(await lab.storage(ROLLBACK));
    await expectRelease(lab, onOld(seeds));
    expect((await lab.api.get('ConfigMap', 'shared')).data).toEqual({ before: 'before' });
  });

  test('keeps the disk of a workload that the chart drops, and gives it back', async ({ lab }) => {
    const seeds = await installRelease(lab, []);
    expectExit(await lab.storage(UPGRADE));
    await expectRelease(lab, { 'sts/wiki-web': seeds.web });
    expectExit(await lab.storage(ROLLBACK));
    await expectRelease(lab, onOld(seeds));
  });

  test('refuses a successor that it cannot be sure of, until it is told', async ({ lab }) => {
    const seeds = await installRelease(lab, [statefulSet('postgres')]);
    const [{ id, fix }] = errorsOf(await lab.storage(`${UPGRADE} -o json`));
    expect(id).toBe('upgrade-loses-claim');
    await expectNoWrites(lab);
    expectExit(await lab.storage(`${UPGRADE} ${/--becomes \S+\w/.exec(fix)[0]}`));
    await expectRelease(lab, { 'sts/wiki-web': seeds.web, 'sts/postgres': seeds.db });
  });

  test('refuses --atomic with a migration, and a flag that it cannot pass on', async ({ lab }) => {
    await installRelease(lab, [statefulSet('wiki-db')]);
    expect(errorsOf(await lab.storage(`${UPGRADE} -o json -- --atomic`))).toMatchObject([
      { id: 'helm-flag' },
    ]);
    for (const flags of ['--dry-run', '--kube-apiserver=https://127.0.0.1:1', 'third'])
      expectExit(await lab.storage(`${UPGRADE} -- ${flags}`), 2);
    expect(expectExit(await lab.storage('upgrade wiki ./absent --yes'), 1).stderr).toContain('absent');
    await expectNoWrites(lab);
  });

  test.for(['goes on', 'goes back'])('%s after Helm has failed', async (way, { lab }) => {
    const broken = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'settings' },
      data: { 'no/key': '' },
    };
    const seeds = await installRelease(lab, [statefulSet('wiki-db'), broken]);
    expect(expectExit(await lab.storage(UPGRADE), 1).stderr).toContain('run the same command again');
    writeCharts(lab, { new: [statefulSet('wiki-web'), statefulSet('wiki-db')] });
    expectExit(await lab.storage(way === 'goes on' ? UPGRADE : ROLLBACK));
    await expectRelease(lab, (way === 'goes on' ? onNew : onOld)(seeds));
  });

  test('does not run Helm if the chart has changed since the plan', async ({ lab }) => {
    const seeds = await installRelease(lab, deployment('wiki-db'));
    const proxy = await lab.proxy((request) => {
      if (request.isWrite) writeCharts(lab, { new: [statefulSet('wiki-web')] });
    });
    expect(expectExit(await lab.storage(UPGRADE, { via: proxy }), 1).stderr).toContain('have changed since');
    await lab.data.expect('wiki-db', seeds.db);
  });

  test('is listed by status when it was killed, with a rollback that works', async ({ lab }) => {
    const seeds = await installRelease(lab, [statefulSet('wiki-db')]);
    const isLastMigration = ({ isWrite, name }) => isWrite && name === 'data-wiki-web-0';
    await (await runUntil(lab, UPGRADE, isLastMigration)).kill();
    const { findings } = expectExit(await lab.storage('status -o json')).json;
    const { fix } = findings.find(({ id }) => id === 'upgrade-unfinished');
    expectExit(await runLine(lab, `${fix.split('\n').at(-1)} --yes`));
    await expectRelease(lab, onOld(seeds));
    expect((await journalsOf(lab)).filter(({ state }) => ['open', 'parked'].includes(state))).toEqual([]);
  });

  test('protects what only the new chart had, when it goes back', async ({ lab }) => {
    const seeds = await installRelease(lab, [...deployment('wiki-db'), ...deployment('search')]);
    expectExit(await lab.storage(UPGRADE));
    await lab.api.until(PVC, 'search', ({ status }) => status.phase === 'Bound');
    const search = await lab.data.seed('search');
    expectExit(await lab.storage(ROLLBACK));
    await expectRelease(lab, onOld(seeds));
    await lab.data.expect('search', search);
  });

  test('goes back on the volume to which a claim has been moved since', async ({ lab }) => {
    const seeds = await installRelease(lab, deployment('wiki-db'));
    expectExit(await lab.storage(UPGRADE));
    expectExit(await lab.storage('move pvc/wiki-db --class standard --recopy --yes'));
    lab.expectCopy((await lab.api.get(PVC, 'wiki-db')).spec.volumeName);
    expectExit(await lab.storage(ROLLBACK));
    await expectRelease(lab, onOld(seeds));
  });

  test('goes back from a version that never starts, on a claim that has grown', async ({ lab }) => {
    const [claim, web] = deployment('wiki-web');
    const [grown, stuck] = [claim, statefulSet('wiki-db')].map((one) => structuredClone(one));
    grown.spec.resources.requests.storage = '2Gi';
    stuck.spec.template.spec.nodeSelector = { absent: 'label' };
    writeCharts(lab, { old: [claim, web, statefulSet('wiki-db')], new: [grown, web, stuck] });
    await lab.helm('install wiki ./old --wait');
    const seeds = {
      'deploy/wiki-web': await lab.data.seed('wiki-web'),
      'sts/wiki-db': await lab.data.seed('data-wiki-db-0'),
    };
    expectExit(await lab.storage(`${UPGRADE} --timeout 1s`), 1);
    await lab.api.until('Pod', 'wiki-db-0', ({ spec }) => spec.nodeSelector);
    expectExit(await lab.storage(ROLLBACK));
    await expectRelease(lab, seeds);
  });

  test("refuses after Helm's own rollback, and prints the cure", async ({ lab }) => {
    const seeds = await installRelease(lab, deployment('wiki-db'));
    expectExit(await lab.storage(UPGRADE));
    await lab.helm('rollback wiki 1 --wait');
    const { stderr } = expectExit(await lab.storage(UPGRADE), 3);
    expectExit(await runLine(lab, `${/kubectl storage rollback .*/.exec(stderr)[0]} --yes`));
    await expectRelease(lab, onOld(seeds));
  });

  test('refuses to prune a namespace with the claims of others', async ({ lab }) => {
    await installRelease(lab, []);
    const name = await lab.anotherNamespace();
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    writeCharts(lab, { wider: [...deployment('wiki-web'), ...deployment('wiki-db'), namespace] });
    await lab.helm('upgrade wiki ./wider --take-ownership');
    await lab.kubectl(`create -n ${name} -f -`, { stdin: JSON.stringify(deployment('theirs')[0]) });
    await lab.api.in(name).until(PVC, 'theirs', ({ status }) => status.phase === 'Bound');
    expect(errorsOf(await lab.storage('upgrade wiki ./old --yes -o json'))).toMatchObject([
      { object: 'pvc/theirs' },
    ]);
  });

  test.for([
    [2, 1],
    [1, 2],
  ])(
    'keeps every disk from %i replicas to %i and back, under whenScaled: Delete',
    async (counts, { lab }) => {
      const [before, after] = counts.map((replicas) => {
        const set = statefulSet('db');
        Object.assign(set.spec, { replicas, persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } });
        set.spec.volumeClaimTemplates[0].metadata.labels = { version: `v${replicas}` };
        return [set];
      });
      writeCharts(lab, { old: before, new: after });
      await lab.helm('install wiki ./old --wait');
      const seed = counts[0] === 2 && (await lab.data.seed('data-db-1'));
      expectExit(await lab.storage(UPGRADE));
      const added = seed ? await lab.api.untilGone(PVC, 'data-db-1') : await lab.api.get(PVC, 'data-db-1');
      expectExit(await lab.storage(ROLLBACK));
      if (seed) await lab.data.expect('data-db-1', seed);
      else expect(await policyOf(lab, added.spec.volumeName)).toBe('Retain');
    },
  );

  test('goes back past a field that was edited by hand', async ({ lab }) => {
    const seeds = await installRelease(lab, deployment('wiki-db'));
    expectExit(await lab.storage(UPGRADE));
    await lab.kubectl('set image deploy/wiki-db app=example.test/other:1.0.0');
    expectExit(await lab.storage(ROLLBACK));
    await expectRelease(lab, onOld(seeds));
  });

  test('refuses where a failed helm upgrade has started a workload blank, and prints the cure', async ({
    lab,
  }) => {
    const broken = deployment('wiki-web');
    Object.assign(broken[1].spec.selector.matchLabels, { tier: 'web' });
    Object.assign(broken[1].spec.template.metadata.labels, { tier: 'web' });
    const seeds = await installRelease(lab, []);
    writeCharts(lab, { new: [...broken, ...deployment('wiki-db', 'db-files')] });
    expectExit(await runLine(lab, 'helm upgrade wiki ./new'), 1);
    await lab.api.until(PVC, 'db-files', ({ status }) => status.phase === 'Bound');
    const [{ fix }] = errorsOf(await lab.storage(`${UPGRADE} -o json`));
    expectExit(await runLine(lab, `${/^kubectl .*/m.exec(fix)[0]} --yes`));
    expectExit(await lab.storage(UPGRADE));
    await expectRelease(lab, onOld(seeds));
  });

  test('says how to get past a rolling update that waits for its own volume', async ({ lab }) => {
    const on = (node) => {
      const [claim, web] = structuredClone(deployment('wiki-web'));
      web.spec.strategy = undefined;
      web.spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': node };
      return [claim, web];
    };
    writeCharts(lab, { old: on('node-1'), new: on('node-2') });
    await lab.helm('install wiki ./old --wait');
    const seed = await lab.data.seed('wiki-web');
    expectExit(await lab.storage(`${UPGRADE} --timeout 1s`), 1);
    await lab.api.untilAll('Pod', (pods) => pods.some(({ spec }) => spec.nodeName === 'node-2'));
    const { stderr } = expectExit(await lab.storage(`${UPGRADE} --timeout 1s`), 1);
    expectExit(await runLine(lab, /kubectl scale .*/.exec(stderr)[0]));
    expectExit(await lab.storage(UPGRADE));
    await expectRelease(lab, { 'deploy/wiki-web': seed });
  });

  test('takes a renamed claim along, though a rejected upgrade has made its namesake', async ({ lab }) => {
    const seeds = await installRelease(lab, []);
    const renamed = deployment('wiki-db', 'db-files');
    renamed[1].spec.selector.matchLabels.tier = renamed[1].spec.template.metadata.labels.tier = 'db';
    writeCharts(lab, { new: [...deployment('wiki-web'), ...renamed] });
    expectExit(await runLine(lab, 'helm upgrade wiki ./new'), 1);
    await lab.api.until(PVC, 'db-files', ({ status }) => status.phase === 'Bound');
    const [{ fix }] = errorsOf(await lab.storage(`${UPGRADE} -o json`));
    const [retain, remove] = fix.match(/^kubectl .*/gm);
    expectExit(await runLine(lab, `${retain} --yes && ${remove}`));
    expectExit(await lab.storage(UPGRADE));
    await expectRelease(lab, onOld(seeds));
    expectExit(await lab.storage(ROLLBACK));
    await expectRelease(lab, onOld(seeds));
  });

  test('sends a release of Flux to its recipe', async ({ lab }) => {
    await installRelease(lab, []);
    const labels = `helm.toolkit.fluxcd.io/name=wiki helm.toolkit.fluxcd.io/namespace=${lab.namespace}`;
    await lab.kubectl(`label deploy/wiki-web ${labels}`);
    expect(expectExit(await lab.storage(UPGRADE), 3).stderr).toContain('Flux HelmRelease wiki');
    await expectNoWrites(lab);
  });
});
