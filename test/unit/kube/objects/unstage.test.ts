import { expect, test } from 'vitest';
import { unstageSeconds } from '../../../../src/kube/objects/unstage.ts';

const ISCSI = { csi: { driver: 'org.democratic-csi.iscsi', volumeHandle: 'one' } };
const of = (driver, volumeAttributes) => ({ csi: { driver, volumeHandle: 'one', volumeAttributes } });
const term = (key, ...values) => ({ matchExpressions: [{ key, operator: 'In', values }] });
const within = (...nodeSelectorTerms) => ({ ...ISCSI, nodeAffinity: { required: { nodeSelectorTerms } } });

test.for([
  ['iSCSI', 30, ISCSI],
  ['a driver that we do not know', 30, of('csi.example.com')],
  ['a disk of a zone', 30, within(term('topology.kubernetes.io/zone', 'a'))],
  ['a disk of two nodes', 30, within(term('kubernetes.io/hostname', 'a', 'b'))],
  ['a disk of either node', 30, within(term('topolvm.io/node', 'a'), term('topolvm.io/node', 'b'))],
  ['a disk of one node', undefined, within(term('openebs.io/nodeid', 'a'))],
  ['EFS', undefined, of('efs.csi.aws.com')],
  ['a share of any driver', undefined, of('csi.example.com', { server: 'nas', share: '/a' })],
  ['a volume that nodes may share', undefined, { ...ISCSI, accessModes: ['ReadWriteMany'] }],
  ['a folder of a node', undefined, { hostPath: { path: '/a' } }],
  ['a driver that is said to be slow', 120, ISCSI, '120'],
  ['a driver that is said to need none', undefined, ISCSI, '0'],
  ['a time that is no number', 30, ISCSI, '-1'],
])('the seconds for the unstage of %s are %s', ([, seconds, spec, said]) => {
  const driver = { metadata: { annotations: { 'kubectl-storage.io/unmount-seconds': said } } };
  expect(unstageSeconds({ spec: { accessModes: ['ReadWriteOnce'], ...spec } }, driver)).toBe(seconds);
});
