import { expect, test } from 'vitest';
import { journalFits } from '../../../../src/planning/preflight/journal-size.ts';
import { planAfter } from '../../commands/migrate/world.ts';
import { addClaim, addSet, planOperation, targeting } from '../../commands/world.ts';

const withValue = (value) => planAfter(({ container }) => (container.env = [{ name: 'BIG', value }]));

function ofClaims(command, count) {
  const addClaims = (world) => {
    addSet(world, ['data'], count);
    for (let ordinal = 1; ordinal < count; ordinal++) addClaim(world, `data-db-${ordinal}`);
  };
  return planOperation(command, addClaims, targeting('StatefulSet', 'db'));
}

test.for([
  ['a Deployment of 100 kB', () => withValue('x'.repeat(100_000))],
  ['a move of 50 claims', () => ofClaims('move', 50)],
  ['a resize of 50 claims', () => ofClaims('resize', 50)],
])('%s fits', ([, planOf]) => {
  const plan = planOf();
  expect(plan.steps).not.toEqual([]);
  expect(journalFits(plan)).toEqual([]);
});

test.for([
  [
    'a Deployment of 1 MB',
    () => withValue('x'.repeat(1_000_000)),
    'deploy/app',
    'the manifests that it saves',
  ],
  [
    'one that is too large only in bytes',
    () => withValue('語'.repeat(200_000)),
    'deploy/app',
    'the manifests that it saves',
  ],
  ['a move of 500 claims', () => ofClaims('move', 500), 'sts/db', 'its plan and progress'],
])('%s is refused with the limit', ([, planOf, object, part]) => {
  expect(journalFits(planOf())[0]).toMatchObject({
    id: 'journal-too-large',
    severity: 'error',
    object,
    message: expect.stringMatching(`^Its journal needs \\d{4,} KiB for ${part}, and the limit is 1024 KiB`),
  });
});
