import { expect, test } from 'vitest';
import { sharedStorageFinder } from '../../../../src/kube/objects/shared-storage.ts';

const csi = (driver, volumeHandle, volumeAttributes?) => ({
  csi: { driver, volumeHandle, volumeAttributes },
});
const nfs = (path, server = 'files') => ({ nfs: { server, path } });
const onNode = (path, node) => ({
  local: { path },
  nodeAffinity: {
    required: {
      nodeSelectorTerms: [{ matchExpressions: [{ key: 'host', operator: 'In', values: [node] }] }],
    },
  },
});
const inShare = (subDir) =>
  csi('nfs.csi.k8s.io', `files#export#${subDir}`, { server: 'files', share: '/export', subDir });

test.for([
  ['one handle', csi('ebs', 'vol-1'), csi('ebs', 'vol-1'), true],
  ['two handles', csi('ebs', 'vol-1'), csi('ebs', 'vol-10'), false],
  [
    'an in-tree volume and its CSI twin',
    { awsElasticBlockStore: { volumeID: 'aws://eu-west-1a/vol-1' } },
    csi('ebs.csi.aws.com', 'vol-1'),
    true,
  ],
  ['one NFS path, spelt in two ways', nfs('/export/a'), nfs('/export//a/'), true],
  ['an NFS folder within another', nfs('/export/a/b'), nfs('/export/a'), true],
  ['NFS folders whose names start alike', nfs('/export/a'), nfs('/export/ab'), false],
  ['one path on two servers', nfs('/export/a'), nfs('/export/a', 'other'), false],
  ['a CSI folder and an in-tree volume of it', inShare('a'), nfs('/export/a'), true],
  ['two CSI folders of one share', inShare('a'), inShare('b'), false],
  ['a hostPath and a local volume of it', { hostPath: { path: '/data/a' } }, onNode('/data/a', 'one'), true],
  ['one path on one node', onNode('/data/a', 'one'), onNode('/data/a', 'one'), true],
  ['one path on two nodes', onNode('/data/a', 'one'), onNode('/data/a', 'two'), false],
])('%s', ([, a, b, isShared]) => {
  const volumes = [a, b].map((spec, index) => ({ metadata: { name: `pv-${index}` }, spec }));
  expect(volumes.map(sharedStorageFinder(volumes))).toEqual(
    isShared ? volumes.toReversed() : [undefined, undefined],
  );
});
