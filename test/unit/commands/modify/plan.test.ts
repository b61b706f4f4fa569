import { expect, test } from 'vitest';
import { parseChanges } from '../../../../src/commands/modify/options.ts';
import { addClaim, planOperation } from '../world.ts';

const errorsOf = ({ findings }) =>
  findings.filter(({ severity }) => severity === 'error').map(({ id }) => id);
const actionsOf = ({ steps }) => steps.map(({ action }) => action);

function local({ spec }, path = '/mnt/a') {
  delete spec.csi;
  spec.local = { path };
}
const TO_B = { className: undefined, set: { 'local.path': '/mnt/b' } };

test('the disk is proved after its unmount and before anything is deleted, and gets its policy back last', () => {
  const plan = planOperation('modify');
  expect(errorsOf(plan)).toEqual([]);
  expect(actionsOf(plan).join(' ')).toMatch(
    /^set-policy create-twin try-proof stop await-release prove-disk delete replace-volume create rebind start remove-twin set-policy$/,
  );
});

test('a raw block volume changes its class with no pod', () => {
  const plan = planOperation('modify', ({ volume }) => (volume.spec.volumeMode = 'Block'));
  expect(errorsOf(plan)).toEqual([]);
  expect(actionsOf(plan)).not.toContain('prove-disk');
});

test('a claim that a release has keeps its volume Retain', () => {
  const { steps, mounts } = planOperation('modify', ({ claim }) => {
    claim.metadata.labels = { 'app.kubernetes.io/managed-by': 'Helm' };
    claim.metadata.annotations = {
      'meta.helm.sh/release-name': 'ci',
      'meta.helm.sh/release-namespace': 'ci',
    };
  });
  expect(steps.filter(({ policy }) => policy === 'Delete')).toEqual([]);
  expect(mounts[0].after.policy).toBe('Retain');
});

test.for([
  ['foreign-finalizer', ({ volume }) => (volume.metadata.finalizers = ['backup.example.com/hold']), {}],
  ['no-attributes-classes', () => undefined, { attributesClass: 'fast' }],
  [
    'cannot-prove',
    ({ volume }) => local(Object.assign(volume, { spec: { ...volume.spec, volumeMode: 'Block' } })),
    TO_B,
  ],
  [
    'cannot-prove',
    ({ volume }) => local(Object.assign(volume, { spec: { ...volume.spec, accessModes: ['ReadOnlyMany'] } })),
    TO_B,
  ],
  [
    'address-taken',
    (world) => {
      local(addClaim(world, 'other').volume, '/mnt/b');
      local(world.volume);
    },
    TO_B,
  ],
  [
    'volume-rediscovered',
    ({ volume }) => {
      local(volume);
      volume.metadata.annotations['pv.kubernetes.io/provisioned-by'] = 'local-volume-provisioner-node-1';
    },
    TO_B,
  ],
  [
    'driver-missing',
    ({ volume }) => Object.assign(volume.spec, { csi: undefined, cinder: { volumeID: 'id' } }),
    { className: undefined, toCsi: true },
  ],
])('%s refuses', ([id, change, options]) => {
  expect(errorsOf(planOperation('modify', change, options))).toEqual([id]);
});

test.for([
  'csi.volumeHandle=vol-1',
  'capacity.storage=1Ti',
  'persistentVolumeReclaimPolicy=Delete',
  'claimRef.name=theirs',
  '__proto__.x=1',
  'nfs.server=nas;reboot',
  'nfs.server=-o',
  'nfs.path=relative',
  'nfs.path=/a/../b',
  'local.path=/a\nb',
  'nfs.server=',
  'nfs.server',
])('--set %j is bad usage', (text) => {
  expect(() => parseChanges({ set: [text] })).toThrow(/^--set /);
});

test('--set takes a field with or without spec, and a value with = in it', () => {
  const { set } = parseChanges({ set: ['spec.nfs.server=[fd00::1]', 'nfs.path=/a=b c'] });
  expect(set).toEqual({ 'nfs.server': '[fd00::1]', 'nfs.path': '/a=b c' });
});

test.for(['/etc/passwd=root', '../id=1', 'id= ', 'id'])('--expect-file %j is bad usage', (expectFile) => {
  expect(() => parseChanges({ node: 'a', expectFile })).toThrow(/^--expect-file /);
});
