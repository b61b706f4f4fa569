import { expect, test } from 'vitest';
import { parseUntil } from '../../../src/cli/window.ts';

const local = (day, hours, minutes = 0) => new Date(2027, 0, day, hours, minutes).getTime();
const NOW = local(10, 22);

test.for([
  ['05:30', local(11, 5, 30)],
  [' 5:30 ', local(11, 5, 30)],
  ['23:00', local(10, 23)],
  // It has only just passed, so it is not tomorrow's.
  ['21:00', local(10, 21)],
  ['15:00', local(11, 15)],
  ['1h30m', local(10, 23, 30)],
  ['2027-01-12 04:00', local(12, 4)],
  ['2027-01-12T04:00:00+01:00', Date.UTC(2027, 0, 12, 3)],
])('--until %j', ([text, moment]) => {
  expect(parseUntil(text, NOW)).toBe(moment);
});

test.for([
  '',
  '5',
  '24:00',
  '5pm',
  'tomorrow',
  '2027-01-12',
  '2027-02-30T04:00Z',
  '-1h',
  `${'9'.repeat(30)}h`,
])('--until %j is not a time', (text) => {
  expect(() => parseUntil(text, NOW)).toThrow('is not a time');
});
