import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect } from 'vitest';
import { DISK_DRIVER, FILE_DRIVER } from '../../lab/driver/classes.ts';
import { layoutOf } from '../../lab/layout.ts';
import { inPhase, isBound, setPolicy } from '../support/by-hand.ts';
import { PV, PVC } from '../support/expectations.ts';
import { claimManifest } from './manifests.ts';
import { recordsIn } from './records.ts';

// The storage around the application: its classes, its snapshots, and volumes that hold other data.

/** Classes of the sequence's own, so that no other test's claim binds its spare volumes. */
export function nameClasses(lab) {
  return Object.fromEntries(
    ['standard', 'late', 'files', 'snapshots'].map((one) => [one, lab.uniqueName(one)]),
  );
}

export function createClasses(lab, { standard, late, files, snapshots }) {
  const storageClass = (name, provisioner, volumeBindingMode) => ({
    kind: 'StorageClass',
    metadata: { name },
    provisioner,
    volumeBindingMode,
    allowVolumeExpansion: true,
  });
  const classes = [
    storageClass(standard, DISK_DRIVER),
    storageClass(late, DISK_DRIVER, 'WaitForFirstConsumer'),
    storageClass(files, FILE_DRIVER),
    {
      kind: 'VolumeSnapshotClass',
      metadata: { name: snapshots },
      driver: DISK_DRIVER,
      deletionPolicy: 'Delete',
      parameters: { cutMs: '500', readyMs: '100' },
    },
  ];
  return Promise.all(classes.map((one) => lab.createTemporary(one)));
}

/** A volume made by hand, with this field for its disk, and reserved for the application's claim. */
export async function offerByHand({ lab, claim, storage }, field) {
  const id = randomUUID();
  const [name, onNode] = [
    `pvc-${id}`,
    { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['node-1'] }] },
  ];
  const sources = {
    awsElasticBlockStore: { awsElasticBlockStore: { volumeID: `vol-${id}` } },
    nfs: { nfs: { server: '127.0.0.1', path: lab.disk(name) } },
    local: { local: { path: lab.disk(name) }, nodeAffinity: { required: { nodeSelectorTerms: [onNode] } } },
  };
  const spec = {
    ...sources[field],
    storageClassName: storage.className,
    capacity: { storage: storage.size },
    accessModes: [storage.accessMode],
    claimRef: { namespace: lab.namespace, name: claim },
  };
  await lab.api.create({ kind: PV, metadata: { name }, spec });
  await lab.api.until(PV, name, inPhase('Available'));
}

export async function takeSnapshot({ lab, app }, name, claim) {
  const spec = {
    source: { persistentVolumeClaimName: claim },
    volumeSnapshotClassName: app.classes.snapshots,
  };
  await lab.api.create({ kind: 'VolumeSnapshot', metadata: { name }, spec });
}

/** The `claim` that a snapshot was taken of, and its `records`. */
export async function readSnapshot({ lab }, name) {
  const { metadata, spec } = await lab.api.until('VolumeSnapshot', name, ({ status }) => status?.readyToUse);
  const records = recordsIn(join(layoutOf(process.env.LAB_DIR).snapshots, metadata.uid));
  return { claim: spec.source.persistentVolumeClaimName, records };
}

/** A Released `volume` with `records` of its own, which fits the application's claims. */
export async function releasedVolume({ lab, app }, claim) {
  const { api } = lab;
  const className = app.isReadWriteMany ? app.classes.files : app.classes.standard;
  await api.create(claimManifest(claim, { ...app.storage, className }));
  const volume = (await api.until(PVC, claim, isBound)).spec.volumeName;
  await setPolicy(lab, volume, 'Retain');
  await api.remove(PVC, claim);
  await api.until(PV, volume, inPhase('Released'));
  return { volume, records: app.records.plant(volume, `pvc/${claim}`) };
}

/** Another team's old disk, Available in a class, where Kubernetes gives it to the next claim that it fits. */
export async function offerSpare(sequence, className) {
  const { lab, app } = sequence;
  const volume = lab.uniqueName('spare');
  app.records.plant(volume, 'another-team');
  app.records.foreign.add(volume);
  lab.excuse(volume, 'unclaimed');
  lab.expectCopy(volume);
  await lab.api.create({
    kind: PV,
    metadata: { name: volume },
    spec: {
      storageClassName: className,
      capacity: { storage: '100Gi' },
      accessModes: [app.storage.accessMode],
      persistentVolumeReclaimPolicy: 'Retain',
      csi: { driver: app.isReadWriteMany ? FILE_DRIVER : DISK_DRIVER, volumeHandle: volume },
    },
  });
  await lab.api.until(PV, volume, inPhase('Available'));
  sequence.spare = volume;
  sequence.note(`  someone made pv/${volume} Available, with their data on it`);
}

/** Asserts that the spare volume is as it was, and reserves it, so that no new replica's claim binds it. */
export async function withdrawSpare(sequence) {
  const { lab, spare } = sequence;
  const { spec } = await lab.api.get(PV, spare);
  const { claimRef, persistentVolumeReclaimPolicy: policy } = spec;
  expect(policy, `the policy of pv/${spare}, which is someone else's`).toBe('Retain');
  // Abandoning undoes nothing, so it leaves the volume with the claim that bound it.
  if (!sequence.operations.wasAbandoned) expect(claimRef, `the claim of pv/${spare}`).toBeUndefined();
  expect([...recordsIn(lab.disk(spare)).keys()], `the writers on pv/${spare}`).toEqual([spare]);
  if (!claimRef) await lab.api.patch(PV, spare, { spec: { claimRef: { namespace: spare, name: 'theirs' } } });
  sequence.spare = undefined;
  sequence.note(`  its owners reserved pv/${spare}`);
}
