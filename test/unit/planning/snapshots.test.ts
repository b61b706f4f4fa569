import { expect, test } from 'vitest';
import { object, planAfter } from '../commands/migrate/world.ts';
import { targeting } from '../commands/world.ts';

function planSnapshot(driver, options, said) {
  return planAfter((world) => {
    const annotations = { 'kubectl-storage.io/cut-when-created': said };
    world.volume.spec.csi.driver = driver;
    world.add(object('VolumeSnapshotClass', 'snaps', { driver }, { annotations }));
    world.request = {
      command: 'snapshot',
      ...targeting('Deployment', 'app'),
      className: 'snaps',
      ...options,
    };
  });
}

test.for([
  ['ebs.csi.aws.com', undefined, false],
  ['ebs.csi.aws.com', 'false', true],
  ['zfs.csi.openebs.io', undefined, true],
  ['csi.example.com', undefined, true],
  ['csi.example.com', 'yes', true],
  ['csi.example.com', 'true', false],
])('a snapshot of %s, whose class says %s, must be ready: %s', ([driver, said, mustBeReady]) => {
  const { steps, findings } = planSnapshot(driver, { stop: true }, said);
  expect(steps.find(({ action }) => action === 'snapshot').untilReady ?? false).toBe(mustBeReady);
  expect(findings.some(({ id }) => id === 'snapshot-until-ready')).toBe(mustBeReady);
});

test.for([
  ['ebs.csi.aws.com', 'what a power cut would leave'],
  ['nfs.csi.k8s.io', 'files of different moments'],
])('a snapshot that %s takes of a claim in use holds %s', ([driver, holds]) => {
  expect(planSnapshot(driver).findings.find(({ id }) => id === 'snapshot-in-use')).toMatchObject({
    message: expect.stringContaining(holds),
    fix: expect.stringContaining('--stop'),
  });
});
