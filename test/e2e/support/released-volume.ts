/** Leaves a retained volume whose claim, of this name, has been deleted. Resolves to the volume's name. */
export async function releasedVolume(lab, name) {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await lab.api.create({ kind: 'PersistentVolumeClaim', metadata: { name }, spec });
  const claim = await lab.api.until('PersistentVolumeClaim', name, ({ status }) => status.phase === 'Bound');
  const volume = claim.spec.volumeName;
  await lab.api.patch('PersistentVolume', volume, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
  await lab.api.remove('PersistentVolumeClaim', name);
  await lab.api.until('PersistentVolume', volume, ({ status }) => status.phase === 'Released');
  return volume;
}
