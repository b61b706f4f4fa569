import { describe, expect, test } from '../harness/index.ts';
import { claim, isBound, scale, stopApp } from '../support/by-hand.ts';

const PVC = 'PersistentVolumeClaim';
const grow = (lab, app) =>
  lab.api.patch(PVC, app.claim, { spec: { resources: { requests: { storage: '2Gi' } } } });
const hasGrown = ({ status }) => status.capacity.storage === '2Gi' && !status.conditions;
const shows = (type) => (claim) => claim.status.conditions?.some((condition) => condition.type === type);

describe.concurrent('the simulated driver', () => {
  test.for([
    ['standard', 1],
    ['files', 0],
  ])('grows a volume of %s with %i pods', async ([name, replicas], { lab }) => {
    lab.requireLab();
    const app = await lab.deployApp({ class: name, replicas });
    await grow(lab, app);
    await lab.api.until(PVC, app.claim, hasGrown);
    expect(lab.ledger().filter(({ event }) => event === 'expand')).toHaveLength(1);
  });

  test('grows a disk only once detached, and its file system at the next mount', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'grows-detached' });
    await grow(lab, app);
    await lab.api.until(PVC, app.claim, shows('ControllerResizeError'));
    await stopApp(lab);
    const pending = await lab.api.until(PVC, app.claim, shows('FileSystemResizePending'));
    expect(pending.status.capacity.storage).toBe('1Gi');
    await scale(lab, 'Deployment', 1);
    await lab.api.until(PVC, app.claim, hasGrown);
  });

  test('grows a disk only once attached', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'grows-attached', replicas: 0 });
    await grow(lab, app);
    await lab.api.until(PVC, app.claim, shows('ControllerResizeError'));
    await scale(lab, 'Deployment', 1);
    await lab.api.until(PVC, app.claim, hasGrown);
    expect(
      lab
        .ledger()
        .map(({ event }) => event)
        .slice(0, 2),
    ).toEqual(['create', 'attach']);
  });

  test('has a class that does not grow', async ({ lab }) => {
    await expect(grow(lab, await lab.deployApp({ class: 'fixed', replicas: 0 }))).rejects.toMatchObject({
      status: 403,
    });
  });

  test('clones a claim', async ({ lab }) => {
    lab.requireLab();
    const app = await lab.deployApp();
    await lab.api.create(claim('clone', { dataSource: { kind: PVC, name: app.claim } }));
    const { spec } = await lab.api.until(PVC, 'clone', isBound);
    await app.expectData('clone');
    expect(await lab.violations()).toMatchObject([{ invariant: 'broken-log', volume: spec.volumeName }]);
    lab.expectCopy(spec.volumeName);
  });

  test('restores what a disk held when its snapshot was cut', async ({ lab }) => {
    lab.requireLab();
    const app = await lab.deployApp({ replicas: 0 });
    const source = { persistentVolumeClaimName: app.claim };
    await lab.api.create({ kind: 'VolumeSnapshot', metadata: { name: 'before' }, spec: { source } });
    await lab.api.until('VolumeSnapshot', 'before', ({ status }) => status?.creationTime);
    expect(lab.ledger().at(-1).event).toBe('snapshot');
    await lab.data.seed(app.claim);
    const dataSource = { apiGroup: 'snapshot.storage.k8s.io', kind: 'VolumeSnapshot', name: 'before' };
    await lab.api.create(claim('restored', { dataSource }));
    await lab.api.until(PVC, 'restored', isBound);
    await app.expectData('restored');
    await expect(app.expectData(app.claim)).rejects.toThrow('the data behind');
  });
});
