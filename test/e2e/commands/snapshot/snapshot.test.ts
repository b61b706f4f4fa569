import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { expectExit, expectOriginal, policyOf } from '../../support/expectations.ts';
import { deployStatefulSet, expectRefusal } from '../../support/scenes.ts';

const eventsOf = (lab, volume) => lab.ledger(volume).filter(({ event }) => /mount|snapshot/.test(event));

describe.concurrent('snapshot', () => {
  test('--stop cuts all claims inside one outage, and leaves the rest as it was', async ({ lab }) => {
    lab.requireLab();
    const app = await lab.deployApp({ claims: ['data', 'logs'] });
    const { stdout } = expectExit(await lab.storage('snapshot deploy/app --stop --yes'));
    expect(eventsOf(lab).map(({ event }) => event)).toEqual(
      ['mount', 'unmount', 'snapshot', 'mount'].flatMap((event) => [event, event]),
    );
    const snapshots = await lab.api.list('VolumeSnapshot');
    expect(snapshots.map(({ status }) => status.readyToUse)).toEqual([true, true]);
    const pairs = snapshots.map(
      ({ metadata, spec }) => `volumesnapshot/${metadata.name} ${spec.source.persistentVolumeClaimName}`,
    );
    expect(stdout).toContain(`restore ${pairs.join(' ')} --replace`);
    expect(stdout).not.toContain('rollback');
    expect(await Promise.all(app.volumes.map((volume) => policyOf(lab, volume)))).toEqual([
      'Delete',
      'Delete',
    ]);
    expect((await lab.api.get('Deployment', 'app')).spec).toEqual(app.deployment.spec);
    expect(expectExit(await lab.storage('rollback app --yes'), 3).stderr).toContain('cannot be rolled back');
  });

  test.runIf(FULL_SUITE)(
    'is not refused for a snapshot that is named like its placeholder',
    async ({ lab }) => {
      lab.requireLab();
      const app = await lab.deployApp();
      const spec = { source: { persistentVolumeClaimName: app.claim } };
      await lab.api.create({ kind: 'VolumeSnapshot', metadata: { name: 'snapshot-1' }, spec });
      expectExit(await lab.storage('snapshot deploy/app --dry-run=server'));
    },
  );

  test.runIf(FULL_SUITE)(
    'stops nothing otherwise, warns of that, and is in the way of no rollback',
    async ({ lab }) => {
      lab.requireLab();
      const app = await lab.deployApp();
      expectExit(await lab.storage('rename app-data pages --yes'));
      const before = eventsOf(lab, app.volume).length;
      const { json } = expectExit(await lab.storage('snapshot pvc/pages --yes -o json'));
      expect(json.findings.map(({ id }) => id)).toContain('snapshot-in-use');
      expect(eventsOf(lab, app.volume).slice(before)).toMatchObject([{ event: 'snapshot' }]);
      expectExit(await lab.storage('rollback pvc/app-data --yes'));
      await expectOriginal(lab, app);
    },
  );

  test.runIf(FULL_SUITE)(
    '--stop keeps the claims of a StatefulSet that would delete them',
    async ({ lab }) => {
      lab.requireLab();
      const retention = { whenDeleted: 'Delete', whenScaled: 'Delete' };
      const before = await deployStatefulSet(lab, {
        replicas: 2,
        persistentVolumeClaimRetentionPolicy: retention,
      });
      const text = await lab.data.seed('data-app-1');
      expectExit(await lab.storage('snapshot sts/app --stop --yes'));
      expect(await lab.api.list('VolumeSnapshot')).toHaveLength(2);
      expect(await lab.api.get('StatefulSet', 'app')).toMatchObject({
        spec: before.spec,
        status: { readyReplicas: 2 },
      });
      await lab.data.expect('data-app-1', text);
    },
  );

  test.runIf(FULL_SUITE)('--stop starts the application again if a snapshot fails', async ({ lab }) => {
    const app = await lab.deployApp();
    const via = await lab.proxy(({ isWrite, resource }, exchange) => {
      if (isWrite && resource === 'volumesnapshots') exchange.respond(400);
    });
    const { json } = expectExit(await lab.storage('snapshot deploy/app --stop --yes -o json', { via }), 1);
    expect(json.status).toBe('rolled-back');
    await expectOriginal(lab, app);
  });

  test('is refused where the driver has no class', async ({ lab }) => {
    await lab.deployApp({ class: 'files' });
    await expectRefusal(lab, 'snapshot deploy/app --stop', 'snapshot-class');
  });
});
