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

function hostPath({ spec }) {
  delete spec.csi;
  spec.hostPath = { path: '/mnt/a' };
}
function nfs({ spec }, path) {
  delete spec.csi;
  spec.nfs = { server: 'nas', path };
}
const TO_SHARE = { className: undefined, set: { 'nfs.path': '/b' } };
const VOUCHED = { ...TO_SHARE, expectFile: { path: 'id', text: '2' } };

function besideShare(world) {
  nfs(addClaim(world, 'other').volume, '/b');
  nfs(world.volume, '/a');
}

function idleFolder({ volume, pod, deployment, remove }) {
  hostPath(volume);
  remove(pod);
  Object.assign(deployment, { status: {} }).spec.replicas = 0;
}

test.for([
  [{ node: 'a' }, { mark: 'a', find: undefined, 'mark-back': undefined, 'find-back': 'a' }],
  [{ set: { 'hostPath.path': '/mnt/b' } }, { mark: 'a', find: 'a', 'mark-back': 'a', 'find-back': 'a' }],
])('with %j, a folder that names no node is proved where the application has it', ([options, nodes]) => {
  const { objects } = planOperation('modify', ({ volume }) => hostPath(volume), {
    className: undefined,
    ...options,
  });
  for (const [purpose, node] of Object.entries(nodes)) {
    const [, { spec }] = Object.entries(objects).find(([key]) => key.endsWith(`home-proof-${purpose}`));
    const terms =
      spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
    expect(terms?.[0].matchFields[0].values[0], purpose).toBe(node);
  }
});

test.for([
  ['a folder on an unknown node keeps its address', idleFolder, {}],
  [
    'a folder is tied to the node that has it',
    ({ volume }) => hostPath(volume),
    { className: undefined, node: 'a' },
  ],
  ['a mark will prove a share that another volume has', besideShare, TO_SHARE],
])('nothing is refused if %s', ([, change, options]) => {
  expect(errorsOf(planOperation('modify', change, options))).toEqual([]);
});

test('the way back from --expect-file is proved by a mark', () => {
  const { notes } = planOperation('modify', ({ volume }) => nfs(volume, '/a'), VOUCHED);
  expect(notes.map((line) => line.trim())).toContain(
    'kubectl storage modify pvc/home --set nfs.path=/a -n ci',
  );
});

test.for([
  ['cannot-prove', idleFolder, { className: undefined, node: 'b' }],
  ['cannot-prove', ({ volume }) => hostPath(volume), { className: undefined, node: 'b' }],
  ['address-taken', besideShare, VOUCHED],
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
