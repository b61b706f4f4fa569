import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { claim, inPhase } from '../../support/by-hand.ts';
import { expectExit, PV, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, expectCopies, expectNotMoved } from '../../support/moving.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { expectRefusal } from '../../support/scenes.ts';

const SHARED = { class: 'files' };
const MOVE = 'move pvc/app-data --size 2Gi';

function podWith(name, volume) {
  const containers = [
    { name, image: 'example.test/app:1.0.0', volumeMounts: [{ name: 'work', mountPath: '/work' }] },
  ];
  return { kind: 'Pod', metadata: { name }, spec: { containers, volumes: [{ name: 'work', ...volume }] } };
}

/** A second volume on the app's storage, with the claim `twin` in another namespace. */
async function twinOf(lab, app) {
  const [name, namespace] = [lab.uniqueName('twin'), await lab.anotherNamespace()];
  const { csi, accessModes, capacity } = (await lab.api.get(PV, app.volume)).spec;
  await lab.api.create({
    kind: PV,
    metadata: { name },
    spec: { csi, accessModes, capacity, storageClassName: name },
  });
  const api = lab.api.in(namespace);
  await api.create(claim('twin', { accessModes, storageClassName: name, volumeName: name }));
  await api.until(PVC, 'twin', inPhase('Bound'));
  return { name, namespace, api };
}

describe.skipIf(CANNOT_COPY).concurrent('another volume on the same storage', () => {
  test('refuses a move, unless the user says that the two share no files', async ({ lab }) => {
    const app = await lab.deployApp(SHARED);
    const twin = await twinOf(lab, app);
    expect((await expectRefusal(lab, MOVE, 'storage-parted')).message).toContain(twin.namespace);
    const { volumes } = expectExit(await lab.storage('audit -o json')).json;
    expect(volumes).toMatchObject([{ sharedWith: [`${twin.namespace}/twin`] }]);
    await lab.kubectl(`annotate pv/${twin.name} kubectl-storage.io/separate-from=${app.volume}`);
    expectExit(await lab.storage(`${MOVE} --dry-run=server`));
  });

  test.runIf(FULL_SUITE)('takes a move back if it appears during the downtime', async ({ lab }) => {
    const app = await lab.deployApp(SHARED);
    const held = await runUntil(lab, `${MOVE} --yes`, entering('swap'));
    await twinOf(lab, app);
    expect(expectExit(await held.proceed(), 1).stderr).toContain('may lack what others wrote');
    expectCopies(lab, app.volumes);
    await expectNotMoved(lab, app);
  });

  test.runIf(FULL_SUITE)(
    'holds the disk for wait and snapshot --stop while a pod uses it',
    async ({ lab }) => {
      const app = await lab.deployApp({ ...SHARED, replicas: 0 });
      const { api } = await twinOf(lab, app);
      await api.create(podWith('uploader', { persistentVolumeClaim: { claimName: 'twin' } }));
      await api.until('Pod', 'uploader', inPhase('Running'));
      await expectRefusal(lab, 'snapshot pvc/app-data --stop', 'storage-in-use');
      const waiting = lab.spawnStorage('wait pvc/app-data');
      await waiting.printed(/pod\/uploader/);
      await api.remove('Pod', 'uploader');
      expectExit(await waiting.result);
    },
  );
});

test.concurrent("a pod's ephemeral claim is not given to another while the pod runs", async ({ lab }) => {
  lab.requireLab();
  const { spec } = claim('work', { storageClassName: 'files' });
  await lab.api.create(podWith('job', { ephemeral: { volumeClaimTemplate: { spec } } }));
  await lab.untilReady('job');
  expect(expectExit(await lab.storage('rename pvc/job-work results --yes'), 3).stderr).toContain('pod/job');
  await lab.api.patch(PV, (await lab.api.get(PVC, 'job-work')).spec.volumeName, {
    spec: { persistentVolumeReclaimPolicy: 'Retain' },
  });
  const waiting = lab.spawnStorage('wait pvc/job-work');
  await waiting.printed(/pod\/job/);
  await lab.api.remove('Pod', 'job');
  expectExit(await waiting.result);
});
