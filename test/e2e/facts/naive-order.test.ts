import { existsSync, writeFileSync } from 'node:fs';
import { describe, expect, POD, test } from '../harness/index.ts';
import {
  claim,
  isBound,
  NEW_CLAIM,
  scale,
  setPolicy,
  statefulSet,
  stopApp,
  swapClaim,
} from '../support/by-hand.ts';

async function expectBroken(lab, volume, ...invariants) {
  expect((await lab.violations()).map(({ invariant }) => invariant)).toEqual(invariants);
  await expect(lab.verify()).rejects.toThrow(invariants[0]);
  lab.excuse(volume, ...invariants);
}

async function startOnSameNode(lab, app) {
  await lab.api.create(
    statefulSet({}, { nodeSelector: { 'kubernetes.io/hostname': app.pod.spec.nodeName } }),
  );
  await lab.untilReady('app-0');
}

describe.concurrent('the naive order trips an invariant', () => {
  test('deleting the old claim without Retain destroys the disk', async ({ lab }) => {
    const app = await lab.deployApp();
    await stopApp(lab);
    await lab.api.remove('PersistentVolumeClaim', app.claim);
    await lab.api.untilGone('PersistentVolume', app.volume);
    expect(existsSync(lab.disk(app.volume))).toBe(false);
    await expectBroken(lab, app.volume, 'destroyed');
  });

  test('clearing claimRef lets a stranger take the disk', async ({ lab }) => {
    const storageClassName = lab.uniqueName('class');
    const edit = ({ volumes, claims }) =>
      [...volumes, ...claims].map(({ spec }) => Object.assign(spec, { storageClassName }));
    const app = await lab.deployApp({ static: 'nfs', replicas: 0, edit });
    await lab.api.remove('PersistentVolumeClaim', app.claim);
    await lab.api.until('PersistentVolume', app.volume, ({ status }) => status.phase === 'Released');
    await lab.api.patch('PersistentVolume', app.volume, { spec: { claimRef: null } });
    await lab.api.until('PersistentVolume', app.volume, ({ status }) => status.phase === 'Available');
    await lab.api.create(claim('stranger', { storageClassName }));
    await lab.api.until('PersistentVolumeClaim', 'stranger', isBound);
    await app.expectData('stranger');
    await expectBroken(lab, app.volume, 'unclaimed');
  });

  test('starting once a force-deleted pod is gone makes two writers', async ({ lab, expect }) => {
    const app = await lab.deployApp({ annotations: { [POD.neverStops]: 'true', [POD.lingerSeconds]: '60' } });
    await setPolicy(lab, app.volume, 'Retain');
    await scale(lab, 'Deployment', 0);
    await lab.api.until('Pod', app.pod.metadata.name, ({ metadata }) => metadata.deletionTimestamp);
    await lab.api.remove('Pod', app.pod.metadata.name, { gracePeriodSeconds: 0 });
    await swapClaim(lab, app);
    await startOnSameNode(lab, app);
    await expect
      .poll(() => lab.labLog(app.volume).at(-1).podUid, { timeout: 30_000, interval: 17 })
      .toBe(app.pod.metadata.uid);
    await app.expectData(NEW_CLAIM);
    await expectBroken(lab, app.volume, 'mounted-together', 'broken-log');
  });

  test('starting once the pod is gone overlaps a slow unmount', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'sticky' });
    await swapClaim(lab, app);
    await stopApp(lab);
    await startOnSameNode(lab, app);
    await expectBroken(lab, app.volume, 'mounted-together');
  });

  test('losing what a pod wrote breaks the log', async ({ lab }) => {
    const app = await lab.deployApp();
    await stopApp(lab);
    writeFileSync(`${lab.disk(app.volume)}/lab.log`, '');
    await expectBroken(lab, app.volume, 'broken-log');
  });
});
