import { expect, test } from 'vitest';
import { planSchema } from '../../../../src/engine/journal/format.ts';
import { object } from '../migrate/world.ts';
import { planMove } from './world.ts';

/** Class `slow` has the volume's driver, which has one snapshot class. */
const ofDriver =
  (driver, deletionPolicy = 'Delete') =>
  (world) => {
    world.slow.provisioner = world.volume.spec.csi.driver = driver;
    world.add(object('VolumeSnapshotClass', 'snaps', { driver, deletionPolicy }));
  };
const open = ofDriver('disks');
const idsOf = ({ findings }) => findings.map(({ id }) => id).toSorted();
const ALWAYS = ['restored-disk-slow', 'snapshot-wait'];
const BY_SNAPSHOT = { method: 'snapshot' };

test.for([
  ['an open way', ALWAYS, open],
  ['a raw block volume', ALWAYS, (world) => (open(world), (world.claim.spec.volumeMode = 'Block'))],
  ['another driver', ['snapshot-method'], (world) => (open(world), (world.slow.provisioner = 'other'))],
  ['a smaller volume', ['snapshot-method'], open, { size: '1Mi' }],
  ['a larger volume', [...ALWAYS, 'restored-as-it-was'], open, { size: '1Ti' }],
  ['no snapshot class', ['snapshot-method'], ({ slow }) => (slow.provisioner = 'disks')],
  ['a misspelt snapshot class', ['snapshot-class'], open, { snapshotClass: 'snap' }],
  ['snapshots that are retained', [...ALWAYS, 'snapshots-retained'], ofDriver('disks', 'Retain')],
  ['NFS', [...ALWAYS, 'snapshot-not-quicker'], ofDriver('nfs.csi.k8s.io')],
  ['ZFS', [...ALWAYS, 'restored-as-clone'], ofDriver('zfs.csi.openebs.io')],
])('the findings for %s', ([, ids, change, options]) => {
  const plan = planMove(change, { ...BY_SNAPSHOT, ...options });
  expect(idsOf(plan).filter((id) => id !== 'could-modify')).toEqual(ids.toSorted());
  expect(planSchema.safeParse(plan).error).toBeUndefined();
});

test.for([
  ['disks', {}, undefined],
  ['disks', { snapshot: '' }, true],
  ['zfs.csi.openebs.io', {}, true],
])(
  'with %s and %o, whether the move and its rollback keep the final snapshot',
  ([driver, options, keeps]) => {
    const { steps, undo } = planMove(ofDriver(driver), { ...BY_SNAPSHOT, ...options });
    const deletions = [...steps, ...undo].filter(({ action }) => action === 'delete-snapshots');
    expect(deletions.map(({ keepsFinal }) => keepsFinal)).toEqual([keeps, keeps]);
  },
);

test.for([
  ['one driver', ['could-modify', 'quicker-way'], open],
  ['a larger size', ['quicker-way'], open, { size: '1Ti' }],
  ['a smaller size', [], open, { size: '1Mi' }],
  ['another driver', [], (world) => (open(world), (world.slow.provisioner = 'other'))],
  ['NFS', ['could-modify'], ofDriver('nfs.csi.k8s.io')],
])('the quicker ways for %s', ([, ids, change, options]) => {
  const found = idsOf(planMove(change, options));
  expect(found.filter((id) => ['could-modify', 'quicker-way'].includes(id))).toEqual(ids);
});
