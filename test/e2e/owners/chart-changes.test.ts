import { describe, expect, FULL_SUITE, POD, sample, test } from '../harness/index.ts';
import { claim } from '../support/by-hand.ts';
import { beforeChange, CHANGES, deployment, podUids, service, versioned } from '../support/chart-changes.ts';
import { expectExit, policyOf, PVC } from '../support/expectations.ts';
import { ownerOf } from '../support/gitops-owner.ts';
import { expectCopies } from '../support/moving.ts';
import { toYaml } from '../support/yaml.ts';
import { writeChart } from './helm-release.ts';

const run = async (lab, line, options?) => expectExit(await lab.storage(`${line} --yes`, options));
const cases = (...owners) => owners.flatMap((owner) => Object.keys(CHANGES).map((name) => [owner, name]));

/** Release `app` of the old chart. The charts are `./old` and `./new`. */
async function installed(lab, change, version = 4) {
  const helm = (args) => lab.helm(args, { version });
  writeChart(lab, 'old', change.old);
  writeChart(lab, 'new', change.fresh);
  const scene = await beforeChange(lab, change, () => helm('install app ./old'));
  const migrate = async (flags = '--yes') =>
    lab.storage(`migrate ${scene.subject} --to - ${flags}`, {
      stdin: (await helm('upgrade app ./new --dry-run=server')).stdout,
    });
  return { ...scene, helm, migrate };
}

describe.concurrent('there and back', () => {
  test.for(sample(cases(4, 3)))('Helm %i, %s', async ([version, name], { lab }) => {
    const { subject, helm, migrate, expectNew, expectOld } = await installed(lab, CHANGES[name], version);
    expectExit(await migrate());
    const started = await podUids(lab);
    await helm('upgrade app ./new');
    await run(lab, `finish ${subject}`);
    await expectNew();
    expect(await podUids(lab), 'adoption restarts nothing').toEqual(started);

    await run(lab, `rollback ${subject}`);
    await helm('upgrade app ./old');
    await run(lab, `finish ${subject}`);
    await expectOld();
  });

  test.runIf(FULL_SUITE).for(cases('Application', 'Kustomization'))(
    '%s, %s',
    async ([kind, name], { lab }) => {
      const change = CHANGES[name];
      let owner;
      const install = async (objects) => (owner = await ownerOf(lab, kind, structuredClone(objects)));
      const { subject, expectNew, expectOld } = await beforeChange(lab, change, install);
      await run(lab, `migrate ${subject} --to -`, { stdin: toYaml(change.fresh) });
      expect(await owner.isActive()).toBe(false);
      await owner.commit(structuredClone(change.fresh));
      await run(lab, `finish ${subject}`);
      await owner.sync();
      await expectNew();

      await run(lab, `rollback ${subject}`);
      await owner.commit(structuredClone(change.old));
      await run(lab, `finish ${subject}`);
      expect(await owner.isActive()).toBe(true);
      await owner.sync();
      await expectOld();
    },
  );
});

describe.concurrent('a rollout', () => {
  test.for(sample(['OrderedReady', 'Parallel']))(
    'that is stuck (%s) is not Done, stops no second replica, and is rolled back',
    async (podManagementPolicy, { lab }) => {
      const annotations = { [POD.neverReady]: 'true' };
      const change = {
        ...CHANGES['a version label'],
        old: versioned('one', { podManagementPolicy }),
        fresh: versioned('two', { podManagementPolicy, annotations }),
      };
      const { expectOld } = await beforeChange(lab, change);
      const first = async () => (await lab.api.get('Pod', 'app-0')).metadata.uid;
      const before = await first();
      const stuck = await lab.storage('migrate sts/app --to - --yes --timeout 15s', {
        stdin: toYaml(change.fresh),
      });
      expect(expectExit(stuck, 1).stderr).toContain('pod/app-1 is not Ready');
      await run(lab, 'rollback sts/app');
      await expectOld();
      expect(await first()).toBe(before);
    },
  );
});

describe.runIf(FULL_SUITE).concurrent('under Helm', () => {
  const sized = (storage, more = {}) => ({ resources: { requests: { storage } }, ...more });
  const toClaim = (name, spec) => ({
    old: [claim('old'), deployment({ data: 'old' })],
    fresh: [claim(name, spec), deployment({ data: name })],
    moves: { old: name },
  });
  const advised = ({ json }) =>
    json.findings
      .find(({ id }) => id === 'claim-differs')
      .fix.split('\n')
      .filter((line) => line.startsWith('kubectl storage '))
      .map((line) => line.slice('kubectl storage '.length));

  test.for([3, 4])('Helm %i grows a renamed claim', async (version, { lab }) => {
    const { helm, migrate, expectNew } = await installed(lab, toClaim('new', sized('2Gi')), version);
    expectExit(await migrate());
    await helm('upgrade app ./new');
    await run(lab, 'finish deploy/app');
    await lab.api.until(PVC, 'new', ({ status }) => status.capacity.storage === '2Gi');
    await expectNew();
  });

  test.for([
    ['another class, and another name', 'new', sized('2Gi', { storageClassName: 'fixed' })],
    ['a smaller size', 'old', sized('512Mi')],
    ['another access mode', 'old', { accessModes: ['ReadWriteOncePod'] }],
  ])('a claim with %s is refused, until the move that it names', async ([, name, spec], { lab }) => {
    const { helm, migrate } = await installed(lab, toClaim(name, spec));
    const seed = await lab.data.seed('old');
    const volumes = lab.ledger().map(({ volume }) => volume);
    for (const line of advised(expectExit(await migrate('--yes -o json'), 3))) await run(lab, line);
    expectCopies(lab, volumes);
    expectExit(await migrate());
    await helm('upgrade app ./new');
    expect((await lab.api.get(PVC, name)).spec).toMatchObject(spec);
    await lab.data.expect(name, seed);
  });

  test.for([
    ['size', sized('2Gi')],
    ['class', { storageClassName: 'fixed' }],
  ])("a template's new %s comes with the commands for its claims", async ([, spec], { lab }) => {
    const fresh = versioned('two', { volumeClaimTemplates: [claim('data', spec)] });
    const { helm, migrate } = await installed(lab, { ...CHANGES['a version label'], fresh });
    const volumes = lab.ledger().map(({ volume }) => volume);
    const lines = advised(expectExit(await migrate('--yes -o json')));
    await helm('upgrade app ./new');
    for (const line of lines) await run(lab, line);
    expectCopies(lab, volumes);
    for (const one of ['data-app-0', 'data-app-1'])
      expect((await lab.api.get(PVC, one)).spec).toMatchObject(spec);
    expect(expectExit(await migrate('--yes -o json')).json).toMatchObject({
      status: 'unchanged',
      findings: [],
    });
    await helm('upgrade app ./new');
  });

  test('a claim that only the new version has is created for it', async ({ lab }) => {
    const change = toClaim('new', {});
    change.fresh = [claim('new'), claim('cache'), deployment({ data: 'new', cache: 'cache' })];
    const { helm, migrate } = await installed(lab, change);
    expectExit(await migrate());
    await helm('upgrade app ./new');
    const seed = await lab.data.seed('cache');
    await run(lab, 'rollback deploy/app');
    await lab.data.expect('cache', seed);
  });

  test('a claim that leaves the chart, and is still mounted, outlives the upgrade', async ({ lab }) => {
    const change = { ...toClaim('old', {}), fresh: [deployment({ data: 'old' })], keepsPods: true };
    const { helm, migrate, expectNew } = await installed(lab, change);
    expectExit(await migrate());
    await helm('upgrade app ./new');
    const { metadata, spec } = await lab.api.get(PVC, 'old');
    expect([metadata.deletionTimestamp, await policyOf(lab, spec.volumeName)]).toEqual([undefined, 'Retain']);
    await expectNew();
  });

  test('abandon creates a Service that the run had deleted', async ({ lab }) => {
    const change = CHANGES['only a Service'];
    const { expectNew } = await installed(lab, change);
    const proxy = await lab.proxy((request, exchange) => {
      if (!request.isWrite || request.resource !== 'services' || request.verb === 'delete') return;
      killed.kill('SIGKILL');
      exchange.reset();
    });
    const killed = lab.spawnStorage('migrate deploy/app --to - --yes', {
      via: proxy,
      stdin: toYaml(change.fresh),
    });
    expectExit(await killed.result, 137);
    expect(await lab.api.find('Service', 'app')).toBeUndefined();
    await run(lab, 'abandon deploy/app');
    await expectNew();
  });

  test('a Service whose old address has been taken comes back with another', async ({ lab }) => {
    const { migrate } = await installed(lab, CHANGES['only a Service']);
    const { clusterIP } = (await lab.api.get('Service', 'app')).spec;
    expectExit(await migrate());
    await lab.api.create(service({ clusterIP }, 'other'));
    expect((await run(lab, 'rollback deploy/app')).stderr).toContain('gets new ones');
    expect((await lab.api.get('Service', 'app')).spec.type).toBe('NodePort');
  });
});
