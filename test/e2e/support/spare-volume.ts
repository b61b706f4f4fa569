import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { DISK_DRIVER } from '../../lab/driver/classes.ts';
import { PV } from './expectations.ts';

const isAvailable = ({ status }) => status.phase === 'Available';

/** An Available volume with someone's file on it. Its policy is Delete, so it is lost if it is ever Released. */
export async function spareVolume(lab, storageClassName) {
  const name = lab.uniqueName('pv');
  mkdirSync(lab.disk(name), { recursive: true });
  writeFileSync(join(lab.disk(name), 'theirs'), 'precious');
  const volumeAttributes = { 'storage.kubernetes.io/csiProvisionerIdentity': `1-${DISK_DRIVER}` };
  await lab.api.create({
    kind: PV,
    metadata: { name, annotations: { 'pv.kubernetes.io/provisioned-by': DISK_DRIVER } },
    spec: {
      storageClassName,
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      csi: { driver: DISK_DRIVER, volumeHandle: name, volumeAttributes },
      persistentVolumeReclaimPolicy: 'Delete',
    },
  });
  const before = await lab.api.until(PV, name, isAvailable);
  lab.excuse(name, 'unclaimed');
  return {
    name,
    async expectAsItWas() {
      const { metadata, spec } = await lab.api.until(PV, name, isAvailable);
      expect([metadata.annotations, spec]).toEqual([before.metadata.annotations, before.spec]);
      expect(readdirSync(lab.disk(name))).toEqual(['theirs']);
    },
  };
}

/** A proxy behind which a spare volume appears just before the run creates a claim whose name matches. */
export async function spareAppearingFor(lab, storageClassName, claimName) {
  const race = { spare: undefined, via: undefined };
  race.via = await lab.proxy(async ({ isWrite, verb, resource, body }) => {
    const isCreated = isWrite && verb === 'create' && resource === 'persistentvolumeclaims';
    if (isCreated && claimName.test(body.metadata.name))
      race.spare ??= await spareVolume(lab, storageClassName);
  });
  return race;
}
