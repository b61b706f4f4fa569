import { expect, test } from 'vitest';
import { foldSteps, numbersOf } from '../../../../src/cli/views/fold-steps.ts';

const step = (description, more = {}) => ({ description, downtime: false, ...more });
const each = (times, make) => Array.from({ length: times }, (_, index) => make(index)).flat();
const outage = (phase) =>
  ['Evict', 'Copy for', 'Swap for', 'Bind for', 'Await'].map((verb) =>
    step(`${verb} pod/db-${phase}`, { downtime: true, phase }),
  );
const rowsOf = (steps) =>
  foldSteps(steps).map((row) => `${numbersOf(row)} ${row.description}${row.times ? ` x${row.times}` : ''}`);

test.for([
  ['a short plan stays', each(2, (n) => step(`Retain pv/${n}`)), ['1 Retain pv/0', '2 Retain pv/1']],
  [
    'a sequence for each claim is shown once',
    [step('Open'), ...each(6, (n) => [step(`Retain pv/${n}`), step(`Copy pvc/data-db-${n}`)]), step('Close')],
    ['1 Open', '2-13 Retain pv/0 x6', ' Copy pvc/data-db-0 x6', '14 Close'],
  ],
  [
    'no row spans the start of the downtime',
    each(14, (n) => step(`Retain pv/${n}`, { downtime: n >= 7 })),
    ['1-7 Retain pv/0 x7', '8-14 Retain pv/7 x7'],
  ],
  [
    "a replica's outage refers to the first",
    each(3, outage),
    [
      ...outage(0).map(({ description }, index) => `${index + 1} ${description}`),
      '6-10 The same as 1-5, for pod/db-1',
      '11-15 The same as 1-5, for pod/db-2',
    ],
  ],
])('%s', ([, steps, rows]) => {
  expect(rowsOf(steps)).toEqual(rows);
});

test('many outages take one row', () => {
  expect(rowsOf(each(10, outage)).slice(5)).toEqual(['6-50 The same as 1-5, for pod/db-1 x9']);
});

test.for([
  ['workload', (n) => `Scale deploy/web-${n} to 0`],
  ['size', (n) => `Grow pvc/data-db-${n} from ${n + 1}Gi to 20Gi`],
  ['class', (n) => `Create pvc/data-db-${n} in class disk-${n}`],
])('another %s is never hidden', ([, describe]) => {
  expect(foldSteps(each(13, (n) => step(describe(n))))).toHaveLength(13);
});
