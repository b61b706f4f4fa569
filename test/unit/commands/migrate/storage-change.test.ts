import { expect, test } from 'vitest';
import { storageChange } from '../../../../src/commands/migrate/storage-change.ts';
import { adviceText } from '../../../../src/lib/shell.ts';
import { object } from './world.ts';

const size = (storage) => ({ resources: { requests: { storage } } });
const BY_HELM = {
  managedFields: [{ manager: 'helm', fieldsV1: { 'f:spec': { 'f:storageClassName': {} } } }],
};

function outcome(becomes, asked, { className = 'grows', metadata = {} } = {}) {
  const spec = { accessModes: ['ReadWriteOnce'], ...size('2Gi') };
  const live = { spec: { ...spec, storageClassName: className, volumeName: 'disk' } };
  const StorageClass = [
    object('StorageClass', 'grows', { allowVolumeExpansion: true }),
    object('StorageClass', 'fixed'),
  ];
  const state = { namespace: 'ci', objects: { StorageClass }, unreadable: [] };
  const claim = object('PersistentVolumeClaim', 'data', live, metadata);
  const change = storageChange(
    state,
    claim,
    { metadata: { name: 'data' }, spec: { ...spec, ...asked } },
    becomes,
  );
  const command =
    change?.command && adviceText(change.command).replace(/^kubectl storage | pvc\/data -n ci/g, '');
  return [change?.effect, command].filter(Boolean).join(': ');
}

// prettier-ignore
test.each([
  ['itself', size('2048Mi'), {}, ''],
  ['itself', size('3Gi'), {}, 'grown'],
  ['itself', size('3Gi'), { className: 'fixed' }, 'rejected: move --size 3Gi'],
  ['itself', size('1Gi'), {}, 'rejected: move --size 1Gi'],
  ['itself', { storageClassName: 'fixed' }, {}, 'rejected: move --class fixed --size 2Gi'],
  ['itself', { storageClassName: '' }, {}, 'rejected'],
  ['itself', {}, { metadata: BY_HELM }, 'rejected'],
  ['itself', { volumeName: 'other' }, {}, 'rejected'],
  ['renamed', {}, { metadata: BY_HELM }, ''],
  ['renamed', size('1Gi'), {}, ''],
  ['renamed', { accessModes: ['ReadWriteMany'] }, {}, 'rejected: move --access-mode ReadWriteMany'],
  ['renamed', { volumeMode: 'Block' }, {}, 'rejected'],
  ['template', size('1Gi'), {}, ''],
  ['template', size('3Gi'), {}, 'stays: resize --size 3Gi'],
  ['template', { ...size('3Gi'), storageClassName: 'fixed' }, {}, 'stays: move --class fixed --size 3Gi'],
])('%s, asking for %j of %j: "%s"', (becomes, asked, live, expected) => {
  expect(outcome(becomes, asked, live)).toBe(expected);
});
