import { all, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { didYouMean } from '../kube/objects/names.ts';
import type { Volume } from '../kube/objects/types.ts';
import { error, type Finding } from '../messages/findings.ts';
import { textAt } from '../plumbing/json.ts';

const IS_DEFAULT = 'snapshot.storage.kubernetes.io/is-default-class';
const LEAVE_OUT = 'or back the data up in another way and leave out --snapshot.';

/** An empty `className` asks for the default class of the volume's driver. */
export function canBeSnapshotted(state: ClusterState, volume: Volume, className: string): Finding[] {
  const driver = volume.spec.csi?.driver;
  if (!driver) {
    const message = 'It is not a CSI volume, so Kubernetes cannot take a snapshot of it.';
    const fix = 'Back it up in another way, and leave out --snapshot.';
    return [error('snapshot-unsupported', kindName(volume), message, fix)];
  }
  if (state.unreadable.includes('VolumeSnapshotClass')) {
    const message =
      'You may not list volumesnapshotclasses, so a missing one would show only in the downtime.';
    return [error('snapshot-class', '', message, `Ask for that right, ${LEAVE_OUT}`)];
  }
  const classes = all(state, 'VolumeSnapshotClass');
  if (classes.length === 0) {
    const message = 'The cluster has no snapshot API, or no VolumeSnapshotClass.';
    return [
      error('snapshot-api', '', message, `Install the CSI snapshot controller and a class, ${LEAVE_OUT}`),
    ];
  }
  const fitting = classes.filter((one) => textAt(one, ['driver']) === driver);
  const chosen = fitting.filter(({ metadata }) =>
    className ? metadata.name === className : metadata.annotations?.[IS_DEFAULT] === 'true',
  );
  if (chosen.length === 1) return [];
  const lack = className
    ? `no snapshot class named ${className}`
    : `${chosen.length > 1 ? 'more than one' : 'no'} default snapshot class`;
  const names = fitting.map(({ metadata }) => metadata.name);
  const fix =
    names.length === 0
      ? `Create a VolumeSnapshotClass for it, ${LEAVE_OUT}`
      : (className && didYouMean(className, names)) || `Pass --snapshot=${names.join(' or --snapshot=')}.`;
  return [error('snapshot-class', kindName(volume), `Its driver, ${driver}, has ${lack}.`, fix)];
}
