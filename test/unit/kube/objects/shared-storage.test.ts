import { expect, test } from 'vitest';
import { sharedStorageFinder } from '../../../../src/kube/objects/shared-storage.ts';

const csi = (driver, volumeHandle, volumeAttributes?) => ({
  csi: { driver, volumeHandle, volumeAttributes },
});
const nfs = (path, server = 'files') => ({ nfs: { server, path } });
const onNode = (path, node, ...more) => ({
  local: { path },
  nodeAffinity: {
    required: {
      nodeSelectorTerms: [{ matchExpressions: [{ key: 'host', operator: 'In', values: [node] }, ...more] }],
    },
  },
});
const inShare = (subDir) =>
  csi('nfs.csi.k8s.io', `files#export#${subDir}`, { server: 'files', share: '/export', subDir });
const smb = (source, subDir?) =>
  csi('smb.csi.k8s.io', `${source}#${subDir}`, subDir ? { source, subDir } : { source });
const ceph = (handle, more) => csi('cephfs', handle, { clusterID: 'rook', fsName: 'fs', ...more });
const subvolume = (id) => ceph(id, { subvolumePath: `/volumes/csi/${id}/1` });
const cephRoot = (rootPath, more?) => ceph('static', { staticVolume: 'true', rootPath, ...more });
const filestore = (instance, ip) =>
  csi('filestore', `modeInstance/us-east1-b/${instance}/vol1`, { ip, volume: 'vol1' });

test.for([
  ['one handle', csi('ebs', 'vol-1'), csi('ebs', 'vol-1'), 'yes'],
  ['two handles', csi('ebs', 'vol-1'), csi('ebs', 'vol-10'), 'no'],
  [
    'an in-tree volume and its CSI twin',
    { awsElasticBlockStore: { volumeID: 'aws://eu-west-1a/vol-1' } },
    csi('ebs.csi.aws.com', 'vol-1'),
    'yes',
  ],
  ['one NFS path, spelt in two ways', nfs('/export/a'), nfs('/export//a/'), 'yes'],
  ['an NFS folder within another', nfs('/export/a/b'), nfs('/export/a'), 'yes'],
  ['NFS folders whose names start alike', nfs('/export/a'), nfs('/export/ab'), 'no'],
  ['one path on two servers', nfs('/export/a'), nfs('/export/a', 'other'), 'maybe'],
  ['a CSI folder and an in-tree volume of it', inShare('a'), nfs('/export/a'), 'yes'],
  ['two CSI folders of one share', inShare('a'), inShare('b'), 'no'],
  ['a hostPath and a local volume of it', { hostPath: { path: '/data/a' } }, onNode('/data/a', 'one'), 'yes'],
  ['one path on one node', onNode('/data/a', 'one'), onNode('/data/a', 'one'), 'yes'],
  [
    'one node, selected in two ways',
    onNode('/data/a', 'one'),
    onNode('/data/a', 'one', { key: 'os', operator: 'In', values: ['linux'] }),
    'yes',
  ],
  ['one path on two nodes', onNode('/data/a', 'one'), onNode('/data/a', 'two'), 'no'],
  ['a folder within a share, under another server name', inShare('a'), nfs('/export', '10.0.0.5'), 'maybe'],
  ['other folders under another server name', inShare('a'), nfs('/export/b', '10.0.0.5'), 'no'],
  ['the root of another server', inShare('a'), nfs('/', 'other'), 'no'],
  ['the root of the same server', inShare('a'), nfs('/', 'FILES'), 'yes'],
  ['an SMB folder and its share', smb('//nas/team', 'a'), smb('//nas/team'), 'yes'],
  ['an SMB folder under another server name', smb('//nas/team', 'a'), smb('//nas.lan/team/a'), 'maybe'],
  ['two subvolumes', subvolume('a'), subvolume('b'), 'no'],
  ['a subvolume and a rootPath of it', subvolume('a'), cephRoot('/volumes/csi/a/1'), 'yes'],
  ['a subvolume and a rootPath around it', subvolume('a'), cephRoot('/volumes'), 'yes'],
  [
    'a subvolume under another clusterID',
    subvolume('a'),
    cephRoot('/volumes/csi/a/1', { clusterID: 'b' }),
    'maybe',
  ],
  [
    'an in-tree CephFS volume',
    subvolume('a'),
    { cephfs: { monitors: ['m'], path: '/volumes/csi/a' } },
    'maybe',
  ],
  [
    'an RBD image and a static volume of it',
    csi('rbd', '0001', { imageName: 'vol-a' }),
    csi('rbd', 'vol-a'),
    'yes',
  ],
  ['two Filestore instances', filestore('a', '10.0.0.2'), filestore('b', '10.0.0.3'), 'no'],
  ['one Filestore instance', filestore('a', '10.0.0.2'), filestore('a', '10.0.0.2'), 'yes'],
  ['Filestore, and NFS at its address', filestore('a', '10.0.0.2'), nfs('/vol1', '10.0.0.2'), 'yes'],
  ['Filestore, and NFS at another address', filestore('a', '10.0.0.2'), nfs('/vol1', '10.0.0.3'), 'no'],
  ['two EFS access points', csi('efs', 'fs-1::fsap-a'), csi('efs', 'fs-1::fsap-b'), 'no'],
  ['an EFS access point and its file system', csi('efs', 'fs-1::fsap-a'), csi('efs', 'fs-1'), 'yes'],
  [
    'handles that only end alike',
    csi('pd', 'zones/a/disks/x'),
    csi('pd', 'zones/UNSPECIFIED/disks/x'),
    'maybe',
  ],
])('%s', ([, a, b, isShared]) => {
  const volumes = [a, b].map((spec, index) => ({ metadata: { name: `pv-${index}` }, spec }));
  expect(volumes.map(sharedStorageFinder(volumes))).toMatchObject(
    volumes
      .toReversed()
      .map((volume) => (isShared === 'no' ? [] : [{ volume, certain: isShared === 'yes' }])),
  );
});

test('every sharer is found, the certain ones first', () => {
  const specs = [nfs('/export/a'), nfs('/export/a', 'other'), nfs('/export'), inShare('a'), inShare('b')];
  const volumes = specs.map((spec, index) => ({ metadata: { name: `pv-${index}` }, spec }));
  const found = sharedStorageFinder(volumes)(volumes[0]);
  expect(found.map(({ volume }) => volume.metadata.name)).toEqual(['pv-3', 'pv-2', 'pv-1']);
});
