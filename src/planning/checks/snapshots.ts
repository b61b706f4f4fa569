import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../../kube/objects/metadata.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import type { Volume, Custom } from '../../kube/objects/types.ts';
import { error, type Finding, info } from '../../lib/findings.ts';
import { textAt } from '../../lib/json.ts';

export const IS_DEFAULT = 'snapshot.storage.kubernetes.io/is-default-class';

/**
 * The drivers that answer only once the contents of a snapshot are fixed, and may then upload it for hours. Others, such
 * as OpenEBS's ZFS and LVM drivers, give a creation time before that, and the sidecar makes one up if they give none.
 */
const CUT_WHEN_CREATED = [
  'ebs.csi.aws.com',
  'ebs.csi.eks.amazonaws.com',
  'pd.csi.storage.gke.io',
  'disk.csi.azure.com',
  'driver.longhorn.io',
];

/** On a VolumeSnapshotClass, `true` or `false` overrides that list. */
const CUT_ANNOTATION = `${OUR_PREFIX}cut-when-created`;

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

/** Whether a `creationTime` shows that a snapshot of the volume is cut. If not, only `readyToUse` does. */
export function isCutWhenCreated(state: ClusterState, volume: Volume, className: string): boolean {
  const [chosen] = snapshotClassesFor(state, volume, className).chosen;
  const said = chosen?.metadata.annotations?.[CUT_ANNOTATION];
  return said === undefined ? CUT_WHEN_CREATED.includes(volume.spec.csi?.driver ?? '') : said === 'true';
}

export function waitsUntilReady({ spec }: Volume, isInDowntime: boolean): Finding {
  const effect = isInDowntime ? 'the application stays down' : 'the run waits';
  const message = `${spec.csi?.driver} may report a snapshot before its contents are fixed, so ${effect} until the snapshot is ready.`;
  const fix = `If that takes long, and the driver never reports too early, annotate the snapshot class with ${CUT_ANNOTATION}=true.`;
  return info('snapshot-until-ready', '', message, fix);
}
