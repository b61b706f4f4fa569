import fc from 'fast-check';
import { expect, test } from 'vitest';
import { carryChanges } from '../../../src/lib/merge.ts';

const item = (name, value = 1) => ({ name, value });
const mount = (name, more = {}) => ({ name, mountPath: '/data', ...more });

test.for([
  ['a changed field', { a: 1 }, { a: 2 }, { a: 1, own: 1 }, { a: 2, own: 1 }],
  ['a new field', {}, { a: { b: 1 } }, { own: 1 }, { own: 1, a: { b: 1 } }],
  ['a removed field', { a: 1 }, {}, { a: 1, own: 1 }, { own: 1 }],
  ['a removed map', { m: { a: 1 } }, {}, { m: { a: 1, own: 1 } }, { m: { own: 1 } }],
  ['a changed item', [item('a')], [item('a', 2)], [item('own'), item('a')], [item('own'), item('a', 2)]],
  ['an item put first', [item('a')], [item('b'), item('a')], [item('a', 3)], [item('b'), item('a', 3)]],
  [
    'a removed item that differs',
    [item('a'), item('b')],
    [item('b')],
    [{ ...item('a'), own: 1 }, item('b')],
    [item('b')],
  ],
  ['a removed item', [item('a')], [], [item('a'), item('own')], [item('own')]],
  ['a new item named like an index', [], [item('0')], [item('own')], [item('own'), item('0')]],
  [
    'a mount that has another name',
    [mount('data')],
    [mount('data', { readOnly: true })],
    [mount('home')],
    [mount('home', { readOnly: true })],
  ],
])('%s is carried', ([, before, after, target, expected]) => {
  expect(carryChanges(before, after, target)).toEqual(expected);
});

test.for([
  ['a value', 1, 2, 3],
  ['a list without keys', ['-a'], ['-a', '-b'], ['-c']],
  ['a list with a key twice', [item('a')], [item('a'), item('a', 2)], [item('b')]],
  ['a field that the target lacks', { a: 1 }, { a: 2 }, undefined],
])('a conflict over %s is settled whole, for the change', ([, before, after, target]) => {
  expect(carryChanges(before, after, target)).toEqual(after);
});

test('no change leaves the target, an equal target takes all, and no input is modified', () => {
  const value = fc.dictionary(
    fc.constantFrom('a', 'b', 'c'),
    fc.oneof(
      fc.nat(2),
      fc.array(fc.record({ name: fc.constantFrom('x', 'y'), value: fc.nat(2) }), { maxLength: 2 }),
    ),
  );
  const property = fc.property(value, value, value, (...inputs) => {
    const [before, after, target] = inputs;
    const text = JSON.stringify(inputs);
    carryChanges(before, after, target);
    expect(JSON.stringify(inputs)).toBe(text);
    expect(carryChanges(before, before, target)).toEqual(target);
    expect(carryChanges(before, after, before)).toEqual(after);
  });
  fc.assert(property, { seed: 1 });
});
