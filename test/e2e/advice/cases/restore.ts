// snapshot and restore.
import { claim, inPhase, pod } from '../../support/by-hand.ts';
import { PVC } from '../../support/expectations.ts';
import { appPastSet, snapshotOf } from '../../support/snapshots.ts';
import { andThen, app, idle, run } from '../scenes.ts';

/** `data` has been overwritten since the snapshot, whose name is the scene's `more`. */
const pastSnapshot = andThen(idle(), async (lab) => {
  const snapshot = await snapshotOf(lab, 'data');
  await lab.api.until('VolumeSnapshot', snapshot, ({ status }) => status?.readyToUse);
  await lab.data.seed('data');
  return snapshot;
});
const afterSnapshot = (next) =>
  andThen(pastSnapshot, (lab, scene) => next(lab, scene).then(() => scene.more));
const restore =
  (rest) =>
  ({ more }) =>
    `restore volumesnapshot/${more} ${rest} --dry-run`;

export const RESTORE = [
  {
    id: 'snapshot-in-use',
    when: 'a pod writes to the claim',
    setUp: app(),
    command: 'snapshot deploy/app --dry-run',
    kind: 'replaces',
  },
  {
    id: 'name-taken',
    when: 'the claim exists',
    setUp: pastSnapshot,
    command: restore('data'),
    kind: 'replaces',
  },
  {
    id: 'claim-renamed',
    when: 'the claim was renamed after the snapshot',
    setUp: afterSnapshot((lab) => run(lab, 'rename pvc/data new').then(() => lab.api.untilGone(PVC, 'data'))),
    command: restore('data --replace'),
    kind: 'replaces',
    dataIn: 'new',
  },
  {
    id: 'part-of-set',
    when: 'one snapshot of two is named',
    async setUp(lab) {
      const { snapshots, expectRestored } = await appPastSet(lab);
      return { more: snapshots[0], expectData: expectRestored };
    },
    command: restore('app-data --replace'),
    kind: 'replaces',
  },
  {
    id: 'claim-not-bound',
    when: 'the claim to replace is Lost',
    setUp: afterSnapshot(async (lab) => {
      const annotations = { 'pv.kubernetes.io/bind-completed': 'yes' };
      await lab.api.create(
        claim('lost', { storageClassName: 'standard', volumeName: lab.uniqueName('gone') }, { annotations }),
      );
      await lab.api.until(PVC, 'lost', inPhase('Lost'));
      await lab.api.create(pod('app', 'lost'));
    }),
    command: restore('lost --replace'),
    after: (lab) => lab.api.untilGone(PVC, 'lost'),
    again: ({ more }) => `restore volumesnapshot/${more} lost --replace --yes`,
    dataIn: 'lost',
  },
  {
    id: 'no-class',
    when: 'the class is of another driver',
    setUp: pastSnapshot,
    command: restore('new --class files'),
    kind: 'shows',
    output: /^standard /m,
    dataIn: null,
  },
  {
    id: 'snapshot-not-ready',
    when: 'its source does not exist',
    async setUp(lab) {
      const spec = { volumeSnapshotClassName: 'standard', source: { persistentVolumeClaimName: 'none' } };
      await lab.api.create({ kind: 'VolumeSnapshot', metadata: { name: 'early' }, spec });
      return { more: 'early' };
    },
    command: restore('new --class standard --size 1Gi'),
    kind: 'shows',
    output: /Name: +early/,
  },
];
