import { expect, test } from 'vitest';
import { Surroundings } from '../../../src/bookkeeping/deletion-rules.ts';
import { markRetired, retirementOf, setRetirement } from '../../../src/bookkeeping/retirement.ts';
import { bound, claim, volume } from '../audit/objects.ts';

function retired(name, successor) {
  const annotations = { 'pv.kubernetes.io/provisioned-by': 'disk' };
  const one = volume(name, { phase: 'Released', holder: 'data', metadata: { annotations } });
  markRetired(one, successor, { journal: `shop/${name}`, command: 'move' });
  return one;
}

function whyKeptAfter(change) {
  const [old, [ownClaim, successor]] = [retired('old', 'pv-data'), bound('data')];
  const world = {
    old,
    ownClaim,
    successor,
    volumes: [old, successor],
    claims: [ownClaim],
    attachments: [],
    open: [],
  };
  change(world);
  const surroundings = new Surroundings(world);
  return surroundings.whyKept(
    old,
    surroundings.journalsOf(old).filter((journal) => world.open.includes(journal)),
  );
}

const movedTwice = ({ old, volumes }) => {
  setRetirement(old, { ...retirementOf(old), successor: 'middle' });
  volumes.push(retired('middle', 'pv-data'));
};

test.for([
  ['nothing has happened', () => undefined],
  ['its successor was moved in turn', movedTwice],
])('a retired volume may go if %s', ([, change]) => {
  expect(whyKeptAfter(change)).toBeUndefined();
});

test.for([
  ['another claim has had it', ({ old }) => (old.spec.claimRef.uid = 'another'), 'no longer marked'],
  ['its claimRef was cleared', ({ old }) => delete old.spec.claimRef, 'no longer marked'],
  [
    'its mark is damaged',
    ({ old }) => (old.metadata.annotations['kubectl-storage.io/retired'] = '{'),
    'no longer marked',
  ],
  [
    'it is Bound',
    ({ old, ownClaim }) => ((old.status.phase = 'Bound'), (ownClaim.metadata.uid = 'uid-gone')),
    'not Released',
  ],
  [
    'a claim names it',
    ({ claims }) => claims.push(claim('rescue', { volumeName: 'old' })),
    'pvc/rescue in shop names it',
  ],
  [
    'it is attached',
    ({ attachments }) => attachments.push({ spec: { source: { persistentVolumeName: 'old' } } }),
    'attached',
  ],
  [
    'its successor is the same disk',
    ({ successor }) => (successor.spec.csi.volumeHandle = 'old'),
    'pv/pv-data has the same disk',
  ],
  ['its successor is Released', ({ successor }) => (successor.status.phase = 'Released'), 'is not Bound'],
  ['its successor is gone', ({ volumes }) => volumes.pop(), 'is not Bound'],
  [
    "its successor's claim is going",
    ({ ownClaim }) => (ownClaim.metadata.deletionTimestamp = 'now'),
    'is not Bound',
  ],
  [
    'its successors go round in a circle',
    ({ old, volumes }) => (movedTwice({ old, volumes: [] }), volumes.push(retired('middle', 'old'))),
    'is not Bound',
  ],
  ['its operation is open', ({ open }) => open.push('shop/old'), 'has not ended'],
  ['a later move is open', (world) => (movedTwice(world), world.open.push('shop/middle')), 'has not ended'],
  [
    'someone stopped its deletion',
    ({ old }) => setRetirement(old, { ...retirementOf(old), deleting: true }),
    'set it back',
  ],
])('it stays if %s', ([, change, why]) => {
  expect(whyKeptAfter(change)).toContain(why);
});
