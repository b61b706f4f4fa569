import { expect, test } from 'vitest';
import { isOwn, REHEARSAL } from '../../../../src/commands/rehearse/marks.ts';
import { isClaimedBy, whyNotScratch } from '../../../../src/commands/rehearse/volumes.ts';

const scope = { id: '0a1b2c3d', namespace: 'shop' };
const labels = { [REHEARSAL]: scope.id };
const UID = '11111111-2222-3333-4444-555555555555';
const BEGAN = '2026-01-02T00:00:00Z';
const CLAIM = 'data-rehearsal-0a1b2c3d-0';

test.for([
  ['PersistentVolumeClaim', { name: CLAIM, labels }, true],
  ['PersistentVolumeClaim', { name: CLAIM }, false],
  ['PersistentVolumeClaim', { name: CLAIM, labels, namespace: 'other' }, false],
  ['PersistentVolumeClaim', { name: CLAIM, labels: { [REHEARSAL]: 'ffffffff' } }, false],
  ['PersistentVolumeClaim', { name: 'orders', labels }, false],
  ['ConfigMap', { name: 'storage-namespace-shop.2', labels }, true],
  ['ConfigMap', { name: 'storage-namespace-shop.1' }, false],
])("whether the %s %j is the rehearsal's", ([kind, metadata, expected]) => {
  expect(isOwn({ kind, metadata: { namespace: 'shop', ...metadata } }, scope)).toBe(expected);
});

function volume({
  name = `pvc-${UID}`,
  claimRef = {},
  created = '2026-01-02T00:00:05Z',
  annotations = {},
  path = `/${name}`,
} = {}) {
  return {
    kind: 'PersistentVolume',
    metadata: {
      name,
      creationTimestamp: created,
      annotations: { 'pv.kubernetes.io/provisioned-by': 'nfs', ...annotations },
    },
    spec: {
      nfs: { server: 'nas', path },
      claimRef: { namespace: 'shop', name: CLAIM, uid: UID, ...claimRef },
    },
  };
}

test.for([
  [{}, [], true],
  [{ name: `${CLAIM}-new-deadbeef` }, [], true],
  [{ name: `${CLAIM}-backup` }, [], false],
  [{ namespace: 'other' }, [], false],
  [{}, [{ kind: 'PersistentVolumeClaim', metadata: { namespace: 'shop', name: CLAIM, uid: UID } }], false],
])(
  'whether a volume with the claimRef %j is claimed by it, among the claims %j',
  ([claimRef, claims, expected]) => {
    expect(isClaimedBy(volume({ claimRef }), scope, claims)).toBe(expected);
  },
);

const rebound = { uid: 'later' };
const theirs = (path) => volume({ name: 'theirs', claimRef: { name: 'orders' }, path });

test.for([
  ['made for its claim', volume(), [], undefined],
  ['made for an earlier claim of the rehearsal', volume({ claimRef: rebound }), [], undefined],
  ['inside a share that another volume has', volume(), [theirs('/')], undefined],
  [
    'older than the rehearsal',
    volume({ claimRef: rebound, created: '2025-01-01T00:00:00Z' }),
    [],
    /no provisioner/,
  ],
  [
    'bound from among the spare ones',
    volume({ claimRef: rebound, annotations: { 'pv.kubernetes.io/bound-by-controller': 'yes' } }),
    [],
    /no provisioner/,
  ],
  ['made by hand', volume({ name: 'by-hand' }), [], /no provisioner/],
  ["in the namespace's folder", volume({ path: '/shop' }), [], /not named after/],
  ['in the folder of another volume', volume(), [theirs(`/pvc-${UID}`)], /pv\/theirs has the same/],
])('why a volume that is %s may not be destroyed', ([, own, others, expected]) => {
  expect(whyNotScratch(own, scope, BEGAN, [own, ...others])).toEqual(
    expected && expect.stringMatching(expected),
  );
});
