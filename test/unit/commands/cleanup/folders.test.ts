import { expect, test } from 'vitest';
import { keepsFolder, whyUndeletable } from '../../../../src/commands/cleanup/folders.ts';

const madeBy = (provisioner, spec) => ({
  metadata: {
    name: 'pvc-0a1b2c3d-0000-4000-8000-000000000000',
    annotations: { 'pv.kubernetes.io/provisioned-by': provisioner },
  },
  spec: { storageClassName: 'nas', ...spec },
});
const subdir = madeBy('cluster.local/nfs-subdir-external-provisioner', { nfs: { path: '/a' } });
const ofDriver = (attributes) =>
  madeBy('nfs.csi.k8s.io', {
    csi: {
      driver: 'nfs.csi.k8s.io',
      volumeAttributes: { 'storage.kubernetes.io/csiProvisionerIdentity': '1', ...attributes },
    },
  });
const classWith = (parameters) => [{ metadata: { name: 'nas' }, parameters }];

test.for([
  [subdir, undefined, true],
  [subdir, { archiveOnDelete: 'false' }, false],
  [subdir, { archiveOnDelete: 'true', onDelete: 'delete' }, false],
  [subdir, { archiveOnDelete: 'false', onDelete: 'retain' }, true],
  [ofDriver({}), undefined, false],
  [ofDriver({ ondelete: 'Archive' }), undefined, true],
  [ofDriver({ onDelete: 'delete' }), undefined, false],
])('whether a provisioner keeps the folder: %#', ([volume, parameters, expected]) => {
  expect(keepsFolder(volume, classWith(parameters))).toBe(expected);
});

test('only nfs-subdir needs the class in order to delete a volume', () => {
  expect(whyUndeletable(subdir, [])).toContain('that class is gone');
  expect(whyUndeletable(subdir, undefined)).toContain('may not list');
  expect(whyUndeletable(subdir, classWith())).toBeUndefined();
  expect(whyUndeletable(ofDriver({}), [])).toBeUndefined();
});
