import { expect, test } from 'vitest';
import '../../../src/commands/index.ts';
import { DeletionRules } from '../../../src/storage/deletion-rules.ts';
import {
  asSuccessor,
  markRetired,
  RETIRED,
  retirementOf,
  setRetirement,
  VERIFIED,
} from '../../../src/storage/retirement.ts';
import { Sight } from '../../../src/storage/sight.ts';
import { STAMPS } from '../../../src/storage/stamp.ts';
import { wasProvisioned } from '../../../src/kube/objects/volumes.ts';
import { bound, claim, clusterObject, minutesAgo, pod, volume, workload } from '../commands/audit/objects.ts';

const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';
const IDENTITY = { 'storage.kubernetes.io/csiProvisionerIdentity': '1-disk' };

function retired(name, successor) {
  const csi = { driver: 'disk', volumeHandle: name, volumeAttributes: IDENTITY };
  const one = volume(name, {
    phase: 'Released',
    holder: 'data',
    csi,
    metadata: { annotations: { [PROVISIONED_BY]: 'disk' } },
  });
  markRetired(one, 'moved', asSuccessor(successor), {
    journal: `shop/${name}`,
    command: 'move',
    at: minutesAgo(30),
  });
  return one;
}

/** `hazard` keeps the volume whatever the flags; `doubt` only without --discard-data. */
function verdictAfter(change) {
  const [ownClaim, successor] = bound('data');
  const app = { ...workload('Deployment', 'app', ['data'], { replicas: 1 }), status: { readyReplicas: 1 } };
  const old = retired('old', successor);
  const world = {
    old,
    ownClaim,
    successor,
    app,
    objects: [old, successor, ownClaim, app],
    open: [],
    isBlind: false,
  };
  change(world);
  const rules = new DeletionRules(new Sight(world.objects, () => !world.isBlind));
  const open = rules.journalsOf(old).filter((journal) => world.open.includes(journal));
  return { hazard: rules.whyKept(old, open), doubt: rules.succession.doubtAbout(old)?.why };
}

const remark = (one, change) => setRetirement(one, { ...retirementOf(one), ...change });

function movedTwice({ old, successor, objects }) {
  const middle = retired('middle', successor);
  remark(old, { successor: asSuccessor(middle) });
  objects.push(middle);
  return middle;
}

/** As release 0.1 left a move that so many runs made. */
const markedByRelease01 =
  (epoch) =>
  ({ old, successor, ownClaim }) => {
    const { journal, command, at, claimUid } = retirementOf(old);
    old.metadata.annotations[RETIRED] = JSON.stringify({
      journal,
      command,
      at,
      claimUid,
      successor: 'pv-data',
    });
    old.metadata.annotations[STAMPS] = JSON.stringify([{ journal, command, id: 'id', epoch }]);
    successor.metadata.annotations = { [VERIFIED]: JSON.stringify({ operation: 'id', afterPods: [] }) };
    ownClaim.metadata.annotations = {
      [STAMPS]: JSON.stringify([{ journal, command, id: 'id', epoch, made: 'claim' }]),
    };
  };

test.for([
  ['nothing has happened', () => undefined],
  ['its successor was moved in turn', movedTwice],
  ['nothing uses the claim', ({ objects }) => objects.pop()],
  ['one run of release 0.1 moved it', markedByRelease01(1)],
])('a retired volume is superseded if %s', ([, change]) => {
  expect(verdictAfter(change)).toEqual({});
});

test.for([
  ...['displaced', 'newer-writes', 'restored', 'unwatched', 'unread', 'unknown'].map((holds) => [
    `what it holds is ${holds}`,
    ({ old }) => remark(old, { holds }),
    'no other volume',
  ]),
  ['release 0.1 resumed its move', markedByRelease01(2), 'no other volume'],
  ['its successor is Released', ({ successor }) => (successor.status.phase = 'Released'), 'is not Bound'],
  ['its successor is gone', ({ objects }) => objects.splice(1, 1), 'is gone'],
  [
    "another volume has its successor's name",
    ({ successor }) => (successor.metadata.uid = 'new'),
    'has its name',
  ],
  [
    'its successor is another disk',
    ({ successor }) => (successor.spec.csi.volumeHandle = 'new'),
    'has its name',
  ],
  [
    'its successor was recycled',
    ({ successor, ownClaim }) => (successor.spec.claimRef.uid = ownClaim.metadata.uid = 'new'),
    'another claim',
  ],
  [
    "its successor's claim is going",
    ({ ownClaim }) => (ownClaim.metadata.deletionTimestamp = 'now'),
    'is not Bound',
  ],
  [
    'its successor was displaced',
    (world) => remark(movedTwice(world), { holds: 'displaced' }),
    'left without a copy',
  ],
  [
    'its successors go round in a circle',
    (world) => remark(movedTwice(world), { successor: asSuccessor(world.old) }),
    'is Bound',
  ],
  ['the application is not Ready', ({ app }) => (app.status.readyReplicas = 0), 'deploy/app is not Ready'],
  [
    'the application has just been edited',
    ({ app }) => (app.metadata.generation = 2),
    'deploy/app is not Ready',
  ],
  ['the application is scaled to 0', ({ app }) => (app.spec.replicas = 0), 'has no replicas'],
  ['another pod is not Ready', ({ objects }) => objects.push(pod('job', ['data'])), 'pod/job is not Ready'],
])('it may be the only copy if %s', ([, change, why]) => {
  expect(verdictAfter(change)).toEqual({ doubt: expect.stringContaining(why) });
});

const content = clusterObject('VolumeSnapshotContent', 'nightly', {
  spec: { driver: 'disk', source: { volumeHandle: 'old' } },
});
const attachment = clusterObject('VolumeAttachment', 'one', {
  spec: { source: { persistentVolumeName: 'old' } },
});
const clone = claim('clone', { dataSource: { kind: 'PersistentVolumeClaim', name: 'data' } });

test.for([
  ['another claim has had it', ({ old }) => (old.spec.claimRef.uid = 'another'), 'no longer marked'],
  ['its claimRef was cleared', ({ old }) => delete old.spec.claimRef, 'no longer marked'],
  ['its mark is damaged', ({ old }) => (old.metadata.annotations[RETIRED] = '{'), 'no longer marked'],
  [
    'it is Bound',
    ({ old, ownClaim }) => ((old.status.phase = 'Bound'), (ownClaim.metadata.uid = 'uid-gone')),
    'not Released',
  ],
  [
    'a claim names it',
    ({ objects }) => objects.push(claim('rescue', { volumeName: 'old' })),
    'pvc/rescue in shop names it',
  ],
  ['it is attached', ({ objects }) => objects.push(attachment), 'attached'],
  [
    'its successor is the same disk',
    ({ successor }) => (successor.spec.csi.volumeHandle = 'old'),
    'pv/pv-data has the same disk',
  ],
  ['it has a snapshot', ({ objects }) => objects.push(content), 'volumesnapshotcontent/nightly'],
  ['a clone of it is not filled yet', ({ objects }) => objects.push(clone), 'pvc/clone in shop'],
  ['its namespace may not be read', (world) => (world.isBlind = true), 'may not read'],
  ['its operation is open', ({ open }) => open.push('shop/old'), 'has not ended'],
  ['a later move is open', (world) => (movedTwice(world), world.open.push('shop/middle')), 'has not ended'],
  ['someone stopped its deletion', ({ old }) => remark(old, { deleting: true }), 'set it back'],
])('it stays in any case if %s', ([, change, why]) => {
  expect(verdictAfter(change).hazard).toContain(why);
});

const MADE = 'pvc-0a1b2c3d-0000-4000-8000-000000000000';

test.for([
  ['a CSI provisioner', MADE, 'disk', { csi: { driver: 'disk', volumeAttributes: IDENTITY } }, true],
  ["a driver's example", 'share', 'disk', { csi: { driver: 'disk' } }, false],
  [
    'a copy of a manifest',
    'b',
    'disk',
    { csi: { driver: 'disk', volumeAttributes: { ...IDENTITY, staticVolume: 'true' } } },
    false,
  ],
  ['local-path', MADE, 'rancher.io/local-path', { hostPath: { path: '/a' } }, true],
  ['a hand that names a provisioner', 'nas', 'nfs', { nfs: { path: '/' } }, false],
  ['a hand', MADE, undefined, { nfs: { path: '/' } }, false],
])('a volume made by %s may get the policy Delete: %#', ([, name, provisioner, spec, expected]) => {
  expect(wasProvisioned({ metadata: { name, annotations: { [PROVISIONED_BY]: provisioner } }, spec })).toBe(
    expected,
  );
});
