import { expect, test } from 'vitest';
import { completeName } from '../../../src/workflow/volume-names.ts';

const NAMES = ['disk', 'disk-2', 'pvc-1a2b', 'pvc-1a3c'];

test.for([
  ['disk', 'disk'],
  ['disk-', 'disk-2'],
  ['pvc-1a2', 'pvc-1a2b'],
  ['1a2b', undefined],
])('%s stands for %s', ([start, name]) => {
  expect(completeName(start, NAMES)).toBe(name);
});

test('a start that several names have is refused, with those names', () => {
  expect(() => completeName('pvc-1a', NAMES)).toThrow(
    expect.objectContaining({ next: ['Write one of:', '  pv/pvc-1a2b', '  pv/pvc-1a3c'] }),
  );
});
