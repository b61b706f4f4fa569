import { expect, test } from 'vitest';
import { isAttachable } from '../../../../src/kube/objects/cluster-state.ts';
import * as volumes from '../../../../src/kube/objects/volumes.ts';

const AZURE = '/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/Disk-1';
const csi = (driver, handle) => `kubernetes.io/csi/${driver}^${handle}`;
const ebs = csi('ebs.csi.aws.com', 'vol-1');
const gce = (place) => csi('pd.csi.storage.gke.io', `projects/UNSPECIFIED/${place}/disks/pd-1`);

// The names of migrated in-tree volumes are those that kubernetes/csi-translation-lib gives them.
// prettier-ignore
test.each([
  [{ csi: { driver: 'd', volumeHandle: 'a/b' } }, csi('d', 'a/b')],
  ...['vol-1', 'aws:///vol-1', 'aws://eu-west-1a/vol-1', 'aws://eu-west-1a/vol-1/'].map((volumeID) => [{ awsElasticBlockStore: { volumeID } }, ebs]),
  ...['zones/UNSPECIFIED', 'zones/us-east1-b', 'regions/us-east1'].map((place) => [{ gcePersistentDisk: { pdName: 'pd-1' } }, gce(place)]),
  [{ azureDisk: { diskURI: AZURE } }, csi('disk.csi.azure.com', AZURE)],
  [{ cinder: { volumeID: 'c-1' } }, csi('cinder.csi.openstack.org', 'c-1')],
  ...['[ds] vols/a.vmdk', '[ds] a.vmdk'].map((volumePath) => [{ vsphereVolume: { volumePath } }, csi('csi.vsphere.vmware.com', volumePath)]),
  [{ iscsi: { targetPortal: 'san:3260', iqn: 'iqn.x:y', lun: 1 } }, 'kubernetes.io/iscsi/san:3260:iqn.x:y:1'],
  [{ fc: { wwids: ['w1', 'w2'] } }, 'kubernetes.io/fc/[w1 w2]'],
  [{ fc: { targetWWNs: ['t1'], lun: 0 } }, 'kubernetes.io/fc/[t1]:0'],
])('%j is in use as %s', (spec, inUse) => {
  const id = volumes.diskId({ spec });
  expect(volumes.namesDisk(inUse, id)).toBe(true);
  expect(volumes.namesDisk(`${inUse}0`, id)).toBe(false);
});

test('a disk whose name ends like another is not taken for it', () => {
  expect(volumes.namesDisk(csi('ebs.csi.aws.com', 'xvol-1'), 'vol-1')).toBe(false);
  expect(volumes.namesDisk(csi('other', 'a'), csi('d', 'a'))).toBe(false);
});

test.each(['nfs', 'hostPath', 'local', 'azureFile', 'portworxVolume', 'flexVolume'])(
  'a node that does not list a %s volume proves nothing',
  (source) => expect(isAttachable({ objects: {}, unreadable: [] }, { spec: { [source]: {} } })).toBe(false),
);

test.each([
  ['u', 'disk', true],
  ['an earlier claim of that name', 'disk', false],
  ['u', 'other', false],
])('claimRef uid %s and volumeName %s: bound is %s', (uid, volumeName, expected) => {
  const volume = { metadata: { name: 'disk' }, spec: { claimRef: { uid } } };
  expect(volumes.areBound(volume, { metadata: { uid: 'u' }, spec: { volumeName } })).toBe(expected);
});

test('only the Many modes are shared', () => {
  const modes = ['ReadWriteOnce', 'ReadWriteOncePod', 'ReadWriteMany', 'ReadOnlyMany'];
  expect(modes.map((mode) => volumes.isShared({ spec: { accessModes: [mode] } }))).toEqual([
    false,
    false,
    true,
    true,
  ]);
});

test("a StatefulSet's claims are those of any ordinal; its replicas' start at its first", () => {
  const spec = {
    replicas: 2,
    ordinals: { start: 3 },
    volumeClaimTemplates: [{ metadata: { name: 'data' } }],
  };
  const statefulSet = { metadata: { name: 'db' }, spec };
  const claims = ['data-db-0', 'data-db-9', 'data-db-old-0'].map((name) => ({ metadata: { name } }));
  expect(volumes.templateClaims(statefulSet, claims).map(({ ordinal }) => ordinal)).toEqual([0, 9]);
  expect(volumes.replicaClaims(statefulSet)).toEqual(['data-db-3', 'data-db-4']);
});
