import { HOLD_SNAPSHOTS } from '../../lab/annotations.ts';
import { DISK_DRIVER } from '../../lab/driver/classes.ts';
import { expect } from '../harness/index.ts';
import { PV } from './expectations.ts';

const TEMPORARY = /-(new|try)-[0-9a-f]{8}$/;

/** The flags of a move by snapshot, with a snapshot class that is quicker than the lab's default. */
export async function bySnapshot(lab, more = {}) {
  if (!lab.isSimulated) return '--method snapshot';
  const metadata = { name: lab.uniqueName('snapshots') };
  const parameters = { cutMs: '200', readyMs: '100' };
  const spec = { driver: DISK_DRIVER, deletionPolicy: 'Delete', parameters, ...more };
  await lab.createTemporary({ kind: 'VolumeSnapshotClass', metadata, ...spec });
  return `--method snapshot --snapshot-class ${metadata.name}`;
}

/** Keeps the volume's snapshots from becoming ready. Resolves to the function that lets them. */
export async function holdSnapshots(lab, volume) {
  lab.requireLab();
  const annotate = (value) =>
    lab.api.patch(PV, volume, { metadata: { annotations: { [HOLD_SNAPSHOTS]: value } } });
  await annotate('true');
  return () => annotate(null);
}

/** Whether the volume was made for a temporary claim, and only a trial pod has had it. */
export function isScratch(lab, volume) {
  return (
    TEMPORARY.test(lab.firstClaimOf(volume) ?? '') &&
    (!lab.isSimulated || lab.ledger(volume).every(({ pod }) => !pod || pod.endsWith('-trial')))
  );
}

/** Asserts that no volume of a temporary claim is left, and only this many snapshots. */
export async function expectToolsGone(lab, snapshots = 0) {
  const isTool = ({ spec: { claimRef } }) =>
    claimRef?.namespace === lab.namespace && TEMPORARY.test(claimRef.name);
  await lab.api.untilAll(PV, (volumes) => !volumes.some(isTool));
  expect(await lab.api.list('VolumeSnapshot')).toHaveLength(snapshots);
  for (const volume of lab.volumeNames()) if (isScratch(lab, volume)) lab.expectDestroyed(volume);
}
