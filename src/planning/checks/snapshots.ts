import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import type { Volume, Custom } from '../../kube/objects/types.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { textAt } from '../../lib/json.ts';

const IS_DEFAULT = 'snapshot.storage.kubernetes.io/is-default-class';

/** The snapshot classes of the volume's driver, and those of them that `className` chooses. */
export function snapshotClassesFor(
  state: ClusterState,
  volume: Volume,
  className: string,
): { fitting: Custom[]; chosen: Custom[] } {
  const { driver } = volume.spec.csi ?? {};
  const fitting = all(state, 'VolumeSnapshotClass').filter(
    (one) => driver && textAt(one, ['driver']) === driver,
  );
  const chosen = fitting.filter(({ metadata }) =>
    className ? metadata.name === className : metadata.annotations?.[IS_DEFAULT] === 'true',
  );
  return { fitting, chosen };
}

/** An empty `className` means the default class of the volume's driver. `flag` is the flag that chooses a class. */
export function canBeSnapshotted(
  state: ClusterState,
  volume: Volume,
  className: string,
  flag: string,
): Finding[] {
  const leaveOut = flag === '--snapshot' ? ' and leave out --snapshot' : '';
  const otherwise = `or back the data up in another way${leaveOut}.`;
  const driver = volume.spec.csi?.driver;
  if (!driver) {
    const message = 'It is not a CSI volume, so Kubernetes cannot take a snapshot of it.';
    const fix = `Back it up in another way${leaveOut}.`;
    return [error('snapshot-unsupported', kindName(volume), message, fix)];
  }
  if (state.unreadable.includes('VolumeSnapshotClass')) {
    const message =
      'You may not list volumesnapshotclasses, so it is not known whether a snapshot can be taken.';
    return [error('snapshot-class', '', message, `Ask for that right, ${otherwise}`)];
  }
  const classes = all(state, 'VolumeSnapshotClass');
  if (classes.length === 0) {
    const message = 'The cluster has no snapshot API, or no VolumeSnapshotClass.';
    return [
      error('snapshot-api', '', message, `Install the CSI snapshot controller and a class, ${otherwise}`),
    ];
  }
  const { fitting, chosen } = snapshotClassesFor(state, volume, className);
  if (chosen.length === 1) return [];
  const lack = className
    ? `no snapshot class named ${className}`
    : `${chosen.length > 1 ? 'more than one' : 'no'} default snapshot class`;
  const names = fitting.map(({ metadata }) => metadata.name);
  const fix =
    names.length === 0
      ? `Create a VolumeSnapshotClass for it, ${otherwise}`
      : (className && didYouMean(className, names)) ||
        `Pass ${names.map((name) => `${flag}=${name}`).join(' or ')}.`;
  return [error('snapshot-class', kindName(volume), `Its driver, ${driver}, has ${lack}.`, fix)];
}
