import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  canonical,
  isRecord,
  listAt,
  mergePatch,
  parseJson,
  sameJson,
  setAt,
  textAt,
  valueAt,
} from '../../../src/lib/json.ts';

fc.configureGlobal({ seed: 1, numRuns: 300 });

// Few keys, so that two objects overlap. No null: a merge patch cannot set one.
const key = fc.constantFrom('a', 'b', 'c', 'constructor');
const { record, value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(0, 1, '', 'x', false),
    fc.array(tie('value'), { maxLength: 2 }),
    tie('record'),
  ),
  record: fc.array(fc.tuple(key, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
}));

/** RFC 7386. */
function apply(target, patch) {
  if (!isRecord(patch)) return patch;
  const result = new Map(isRecord(target) ? Object.entries(target) : []);
  for (const [name, change] of Object.entries(patch)) {
    if (change === null) result.delete(name);
    else result.set(name, apply(result.get(name), change));
  }
  return Object.fromEntries(result);
}

test('a merge patch, applied, gives the target', () => {
  fc.assert(
    fc.property(
      record,
      record,
      (before, after) => void expect(apply(before, mergePatch(before, after))).toEqual(after),
    ),
  );
});

test('a merge patch holds only what differs', () => {
  const before = { same: [1], gone: 1, deep: { same: 1, list: [1] } };
  expect(mergePatch(before, { same: [1], deep: { same: 1, list: [1, 2] } })).toEqual({
    gone: null,
    deep: { list: [1, 2] },
  });
});

test('a value that is set is read back, and one that is removed is not', () => {
  fc.assert(
    fc.property(fc.array(key, { minLength: 1, maxLength: 4 }), value, (path, leaf) => {
      const root = { a: { b: 1 } };
      setAt(root, path, leaf);
      expect(valueAt(root, path)).toBe(leaf);
      setAt(root, path, null);
      expect(valueAt(root, path)).toBeUndefined();
    }),
  );
});

test('paths stay out of prototypes, and a removal creates nothing', () => {
  const root = {};
  setAt(root, ['__proto__', 'polluted'], true);
  setAt(root, ['a', 'b'], undefined);
  expect([root, {}.polluted, valueAt(root, ['toString'])]).toEqual([{}, undefined, undefined]);
});

test('a value of another type reads as absent', () => {
  expect([textAt({ a: 1 }, ['a']), listAt({ a: 'x' }, ['a']), parseJson('{'), parseJson(undefined)]).toEqual([
    undefined,
    [],
    undefined,
    undefined,
  ]);
});

test('sameness ignores the order of keys and null fields, and nothing else', () => {
  expect(canonical({ b: 1, a: { d: null, c: 2 } })).toBe('{"a":{"c":2},"b":1}');
  expect([sameJson(null, undefined), sameJson([1, 2], [2, 1]), sameJson(1, '1'), sameJson({}, [])]).toEqual([
    true,
    false,
    false,
    false,
  ]);
});
