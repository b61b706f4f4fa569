import { expect, test } from 'vitest';
import { timeTogether } from '../../../src/engine/downtime-limit.ts';

test.for([
  { durations: [], atOnce: 4, total: 0 },
  { durations: [3, 5], atOnce: 1, total: 8 },
  { durations: [3, 5], atOnce: Infinity, total: 5 },
  { durations: [4, 1, 1, 3], atOnce: 2, total: 5 },
  { durations: [Infinity, Infinity, 1], atOnce: 2, total: Infinity },
])('$durations, $atOnce at a time, take $total', ({ durations, atOnce, total }) => {
  expect(timeTogether(durations, atOnce)).toBe(total);
});
