import {
  expectExit,
  expectMigrated,
  expectOriginal,
  policyOf,
  PV,
  PVC,
  scales,
} from '../support/expectations.ts';
import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { expectDescribed, inClass } from '../support/modifying.ts';
import { CANNOT_COPY, expectMoved, expectNotMoved, idleClaim, moveClaim } from '../support/moving.ts';
import { grantsOf, userWith } from '../support/roles.ts';
import { expectToolsGone } from '../support/snapshot-moves.ts';
import { appPastSnapshot } from '../support/snapshots.ts';
import { SHAPES, statefulSetWithData } from '../support/statefulsets.ts';

const nameOf = ({ verb, resource }) => `${verb} ${resource}`;

const proxyFor = async (lab, grants) => lab.proxy(undefined, await userWith(lab, grants));

/**
 * Returns a proxy for a user who has just the grants. The full suite also shows that the command needs each of them.
 * It refuses when an access review says no, so only the grants that `rehearsal` does not ask about need a run each.
 */
async function leastRole(lab, heading, rehearsal) {
  const grants = grantsOf(heading);
  const proxy = await proxyFor(lab, grants);
  if (!FULL_SUITE) return proxy;
  expectExit(await lab.storage(rehearsal, { via: proxy }));
  const reviewed = proxy.requests.flatMap(({ body }) => body?.spec?.resourceAttributes ?? []).map(nameOf);
  for (const grant of grants.filter((one) => !reviewed.includes(nameOf(one)))) {
    const via = await proxyFor(
      lab,
      grants.filter((other) => other !== grant),
    );
    const { code, stderr } = await lab.storage(rehearsal, { via });
    expect(code, `without ${nameOf(grant)}: ${stderr}`).not.toBe(0);
  }
  return proxy;
}

async function runUnderLeastRole(lab, command) {
  const via = await leastRole(lab, command.split(' ')[0], `${command} --dry-run=client`);
  expectExit(await lab.storage(`${command} --yes`, { via }));
  return via;
}

describe.concurrent('the least role of', () => {
  test('migrate, with resume, status and rollback', async ({ lab }) => {
    const app = await lab.deployApp();
    const via = await leastRole(lab, 'migrate', 'migrate app --dry-run=client');
    via.hook = (request, exchange) => scales(request, 'statefulsets', 1) && exchange.respond(400);
    expectExit(await lab.storage('migrate app --yes', { via }), 1);
    via.hook = undefined;
    expectExit(await lab.storage('status app', { via }));
    expectExit(await lab.storage('resume app --yes', { via }));
    await expectMigrated(lab, app);
    expectExit(await lab.storage('rollback app --yes', { via }));
    await expectOriginal(lab, app);
  });

  test.runIf(FULL_SUITE).for(Object.keys(SHAPES))('migrate from a StatefulSet: %s', async (key, { lab }) => {
    const set = await statefulSetWithData(lab, { replicas: 1 });
    const ofQuotas = ['list', 'watch'].map((verb) => ({
      kind: 'Role',
      apiGroups: [''],
      resource: 'resourcequotas',
      verb,
    }));
    const keepsName = ['inPlace', 'samePods'].includes(key);
    const via = await userWith(lab, [...grantsOf('migrate'), ...(keepsName ? ofQuotas : [])]);
    expectExit(await lab.storage(`migrate sts/app ${SHAPES[key].flags} --yes`, { via }));
    await set.expectOn(SHAPES[key]);
    expectExit(await lab.storage('rollback sts/app --yes', { via }));
    await set.expectOriginal();
  });

  test.runIf(FULL_SUITE)('finish, with the one more right that a Helm release takes', async ({ lab }) => {
    const ofRelease = ({ metadata }) => {
      metadata.labels['app.kubernetes.io/managed-by'] = 'Helm';
      metadata.annotations = {
        'meta.helm.sh/release-name': 'app',
        'meta.helm.sh/release-namespace': lab.namespace,
      };
    };
    const app = await lab.deployApp({
      edit: ({ deployment, claims }) => [deployment, ...claims].forEach(ofRelease),
    });
    const apply = { kind: 'Role', apiGroups: [''], resource: 'services', verb: 'patch' };
    const via = await userWith(lab, [...grantsOf('migrate'), apply]);
    expectExit(await lab.storage('migrate app --yes', { via }));
    // As the upgrade to a chart with the StatefulSet does.
    await lab.api.remove('Deployment', 'app');
    expectExit(await lab.storage('finish app --yes', { via }));
    await expectMigrated(lab, app);
  });

  test.runIf(FULL_SUITE)('retain', async ({ lab }) => {
    const app = await lab.deployApp();
    const via = await runUnderLeastRole(lab, 'retain deploy/app');
    expect(await policyOf(lab, app.volume)).toBe('Retain');
    expectExit(await lab.storage('retain deploy/app --undo --yes', { via }));
    expect(await policyOf(lab, app.volume)).toBe('Delete');
  });

  test.runIf(FULL_SUITE)('rename, with rollback', async ({ lab }) => {
    const app = await lab.deployApp();
    const via = await runUnderLeastRole(lab, 'rename pvc/app-data data');
    await app.expectData('data');
    expectExit(await lab.storage('rollback pvc/app-data --yes', { via }));
    await app.expectData('app-data');
  });

  test.runIf(FULL_SUITE)('rebind', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0, static: 'nfs' });
    await lab.api.remove('Deployment', 'app');
    await lab.api.remove(PVC, app.claim);
    await lab.api.until(PV, app.volume, ({ status }) => status.phase === 'Released');
    await runUnderLeastRole(lab, `rebind pv/${app.volume} data`);
    await app.expectData('data');
  });

  test.runIf(FULL_SUITE)('resize', async ({ lab }) => {
    lab.requireLab();
    await lab.deployApp();
    expectExit(await lab.storage('migrate app --yes --restore-reclaim-policy'));
    await runUnderLeastRole(lab, 'resize sts/app --size 2Gi');
    expect((await lab.api.get(PVC, 'data-app-0')).status.capacity.storage).toBe('2Gi');
  });

  test.skipIf(CANNOT_COPY)('move', async ({ lab }) => {
    const app = await lab.deployApp();
    await runUnderLeastRole(lab, 'move pvc/app-data --class fixed');
    const { spec } = await lab.api.get(PVC, app.claim);
    lab.expectCopy(spec.volumeName);
    expect(spec.storageClassName).toBe('fixed');
    await app.expectData(app.claim);
  });

  test.runIf(FULL_SUITE && !CANNOT_COPY)('move --method snapshot, with rollback', async ({ lab }) => {
    const app = await lab.deployApp();
    const grant = (kind, resource) => (verb) => ({
      kind,
      apiGroups: ['snapshot.storage.k8s.io'],
      resource,
      verb,
    });
    const via = await userWith(lab, [
      ...grantsOf('move'),
      ...['get', 'list', 'watch', 'create', 'patch', 'delete'].map(grant('Role', 'volumesnapshots')),
      grant('ClusterRole', 'volumesnapshotclasses')('list'),
    ]);
    expectExit(await lab.storage('move pvc/app-data --class fixed --method snapshot --yes', { via }));
    await expectMoved(lab, app, 'fixed');
    expectExit(await lab.storage('rollback deploy/app --discard-writes --yes', { via }));
    await expectNotMoved(lab, app);
    await expectToolsGone(lab);
  });

  test.runIf(FULL_SUITE && !CANNOT_COPY)('modify, with rollback', async ({ lab }) => {
    const app = await lab.deployApp();
    const via = await runUnderLeastRole(lab, 'modify pvc/app-data --class fixed');
    await expectDescribed(lab, app, inClass('fixed'));
    expectExit(await lab.storage('rollback pvc/app-data --yes', { via }));
    await expectDescribed(lab, app, inClass('standard'));
  });

  test.runIf(FULL_SUITE && !CANNOT_COPY)('copy', async ({ lab }) => {
    const { text } = await idleClaim(lab, 'data');
    await runUnderLeastRole(lab, 'copy pvc/data pvc/test');
    await lab.data.expect('test', text);
  });

  test.runIf(FULL_SUITE)('snapshot', async ({ lab }) => {
    lab.requireLab();
    await lab.deployApp();
    await runUnderLeastRole(lab, 'snapshot deploy/app');
    expect(await lab.api.list('VolumeSnapshot')).toMatchObject([{ status: { readyToUse: true } }]);
  });

  test.runIf(FULL_SUITE)('snapshot --stop', async ({ lab }) => {
    lab.requireLab();
    await lab.deployApp();
    const writesClaims = (grant) => /^(create|patch|delete) persistentvolumeclaims/.test(nameOf(grant));
    const via = await userWith(lab, [
      ...grantsOf('snapshot'),
      ...grantsOf('rename').filter((one) => !writesClaims(one)),
      { kind: 'ClusterRole', apiGroups: [''], resource: 'persistentvolumes', verb: 'list' },
    ]);
    expectExit(await lab.storage('snapshot deploy/app --stop --yes', { via }));
  });

  test.runIf(FULL_SUITE)('restore, with rollback', async ({ lab }) => {
    const { snapshot, expectRestored, expectNotRestored } = await appPastSnapshot(lab);
    const via = await runUnderLeastRole(lab, `restore ${snapshot} app-data --replace`);
    await expectRestored();
    expectExit(await lab.storage('rollback pvc/app-data --discard-writes --yes', { via }));
    await expectNotRestored();
  });

  test.runIf(FULL_SUITE && !CANNOT_COPY)('cleanup', async ({ lab }) => {
    const { volume } = await idleClaim(lab, 'data');
    await moveClaim(lab, 'data');
    lab.expectDestroyed(volume);
    await runUnderLeastRole(lab, 'cleanup');
    expect(await lab.api.find(PV, volume)).toBeUndefined();
  });

  test.runIf(FULL_SUITE)('df', async ({ lab }) => {
    await lab.deployApp();
    const grants = grantsOf('df');
    const usedUnder = async (some) =>
      (await lab.storage('df -o json', { via: await userWith(lab, some) })).json.volumes?.[0].usedBytes;
    expect(await usedUnder(grants)).toBeGreaterThan(0);
    for (const grant of grants)
      expect(await usedUnder(grants.filter((other) => other !== grant))).toBeUndefined();
  });

  test('wait', async ({ lab }) => {
    await lab.deployApp();
    const via = await userWith(lab, grantsOf('wait'));
    const waiting = lab.spawnStorage('wait pvc/app-data', { via });
    await waiting.printed(/holds/);
    await lab.api.remove('Deployment', 'app');
    expectExit(await waiting.result);
    await leastRole(lab, 'wait', 'wait pvc/app-data');
  });

  test('status', async ({ lab }) => {
    expectExit(await lab.storage('status', { via: await leastRole(lab, 'status', 'status') }));
  });
});

describe.concurrent('migrate', () => {
  test.runIf(FULL_SUITE)(
    'says what it could not check, and with the optional rights is denied nothing',
    async ({ lab }) => {
      await lab.deployApp();
      const warningsUnder = async (via) => {
        const { json } = expectExit(await lab.storage('migrate app --dry-run=server -o json', { via }));
        return json.findings.filter(({ severity }) => severity === 'warning').map(({ id }) => id);
      };
      const required = grantsOf('migrate');
      expect(await warningsUnder(await userWith(lab, required))).toEqual([
        'checks-incomplete',
        'admission-untested',
      ]);
      const proxy = await proxyFor(lab, [...required, ...grantsOf('Optional rights')]);
      expect(await warningsUnder(proxy)).toEqual([]);
      expect(proxy.requests.filter(({ status }) => status === 403)).toEqual([]);
    },
  );

  test('refuses without a right of its own or of its rollback, and prints the roles that mend that', async ({
    lab,
  }) => {
    await lab.deployApp();
    const withheld = ['create deployments', 'delete persistentvolumeclaims', 'watch persistentvolumeclaims'];
    const via = await userWith(
      lab,
      grantsOf('migrate').filter((grant) => !withheld.includes(nameOf(grant))),
    );
    const { json } = expectExit(await lab.storage('migrate app --yes -o json', { via }), 3);
    const errors = json.findings.filter(({ severity }) => severity === 'error');
    expect(errors.map(({ id }) => id)).toEqual(['permission', 'permission']);
    expect(await lab.writes(via)).toEqual([]);

    for (const { fix } of errors) {
      const command = fix.split('\n').at(-1);
      expectExit(await runLine(lab, command));
      const role = command.split(' ')[3];
      await lab.kubectl(['create', 'rolebinding', role, '--role', role, '--user', via.user]);
    }
    // The authorizer hears of a binding a moment after it is stored.
    for (const grant of withheld) {
      while ((await lab.spawn('kubectl', `auth can-i ${grant}`, { via }).result).code !== 0);
    }
    expectExit(await lab.storage('migrate app --dry-run=server', { via }));
    expect(await lab.api.list(PVC)).toHaveLength(1);
  });
});
