import { expect, test } from 'vitest';
import { specAsCsi } from '../../../../src/kube/objects/in-tree.ts';

const [ZONE, REGION] = ['topology.kubernetes.io/zone', 'topology.kubernetes.io/region'];
const [BETA_ZONE, BETA_REGION] = ['zone', 'region'].map((one) => `failure-domain.beta.kubernetes.io/${one}`);

const affinity = (places) => ({
  required: {
    nodeSelectorTerms: [
      { matchExpressions: Object.entries(places).map(([key, values]) => ({ key, operator: 'In', values })) },
    ],
  },
});

function translate(spec, labels?) {
  const claimRef = { namespace: 'shop' };
  return specAsCsi({
    metadata: { name: 'disk', labels },
    spec: { accessModes: ['ReadWriteOnce'], claimRef, ...spec },
  });
}

test.for([
  [
    { awsElasticBlockStore: { volumeID: 'aws://eu-west-1a/vol-0a', fsType: 'xfs', partition: 1 } },
    {
      driver: 'ebs.csi.aws.com',
      volumeHandle: 'vol-0a',
      fsType: 'xfs',
      volumeAttributes: { partition: '1' },
    },
  ],
  [
    { awsElasticBlockStore: { volumeID: 'vol-0a', readOnly: true } },
    {
      driver: 'ebs.csi.aws.com',
      volumeHandle: 'vol-0a',
      readOnly: true,
      volumeAttributes: { partition: '0' },
    },
  ],
  [
    { gcePersistentDisk: { pdName: 'pd' } },
    {
      driver: 'pd.csi.storage.gke.io',
      volumeHandle: 'projects/UNSPECIFIED/zones/UNSPECIFIED/disks/pd',
      volumeAttributes: { partition: '' },
    },
  ],
  [
    {
      azureDisk: {
        diskURI: '/subscriptions/s/disks/d',
        kind: 'Managed',
        cachingMode: 'None',
        fsType: 'ext4',
      },
    },
    {
      driver: 'disk.csi.azure.com',
      volumeHandle: '/subscriptions/s/disks/d',
      fsType: 'ext4',
      volumeAttributes: { kind: 'Managed', cachingmode: 'None', fstype: 'ext4' },
    },
  ],
  [
    { azureFile: { secretName: 'azure-storage-account-acme-secret', shareName: 'files' } },
    {
      driver: 'file.csi.azure.com',
      volumeHandle: '#acme#files#disk#shop',
      nodeStageSecretRef: { name: 'azure-storage-account-acme-secret', namespace: 'shop' },
      volumeAttributes: { sharename: 'files' },
    },
  ],
  [{ cinder: { volumeID: 'id' } }, { driver: 'cinder.csi.openstack.org', volumeHandle: 'id' }],
  [
    { vsphereVolume: { volumePath: '[ds] a.vmdk', storagePolicyName: 'gold' } },
    {
      driver: 'csi.vsphere.vmware.com',
      volumeHandle: '[ds] a.vmdk',
      volumeAttributes: { storagepolicyname: 'gold' },
    },
  ],
])('%j has its CSI source, and no other', ([spec, csi]) => {
  expect(translate(spec)).toEqual({ accessModes: ['ReadWriteOnce'], claimRef: { namespace: 'shop' }, csi });
});

test.for([
  [{ awsElasticBlockStore: { volumeID: 'aws://zone/snap-1' } }, undefined, 'names no EBS volume'],
  [{ azureDisk: { diskURI: 'uri', kind: 'Shared' } }, undefined, 'only managed disks'],
  [{ gcePersistentDisk: { pdName: 'pd' } }, { [ZONE]: 'us-east1-a__us-west1-a' }, 'not of one region'],
  [{ nfs: { server: 'nas', path: '/' } }, undefined, 'not an in-tree'],
])('%j has no translation', ([spec, labels, why]) => {
  expect(translate(spec, labels)).toContain(why);
});

test('a regional GCE disk gets its region, its zones and a mode that the driver takes', () => {
  const spec = { gcePersistentDisk: { pdName: 'pd' }, accessModes: ['ReadOnlyMany', 'ReadWriteMany'] };
  expect(translate(spec, { [BETA_ZONE]: 'us-east1-c__us-east1-b' })).toMatchObject({
    csi: { volumeHandle: 'projects/UNSPECIFIED/regions/us-east1/disks/pd' },
    accessModes: ['ReadWriteOnce'],
    nodeAffinity: affinity({ 'topology.gke.io/zone': ['us-east1-b', 'us-east1-c'] }),
  });
});

test('node affinity wins over labels, and a beta region becomes the stable one', () => {
  const nodeAffinity = affinity({ [BETA_ZONE]: ['a'], [BETA_REGION]: ['r'] });
  expect(translate({ cinder: { volumeID: 'id' }, nodeAffinity }, { [ZONE]: 'b' })).toMatchObject({
    nodeAffinity: affinity({ 'topology.cinder.csi.openstack.org/zone': ['a'], [REGION]: ['r'] }),
  });
});

test('vSphere has its own label for the region too', () => {
  expect(
    translate({ vsphereVolume: { volumePath: 'a.vmdk' } }, { [ZONE]: 'a', [REGION]: 'r' }),
  ).toMatchObject({
    nodeAffinity: affinity({
      'topology.csi.vmware.com/zone': ['a'],
      'topology.csi.vmware.com/region': ['r'],
    }),
  });
});
