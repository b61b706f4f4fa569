import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isObjectName } from '../../../src/model/names.ts';
import {
  isTarget,
  journalPrefix,
  laterStamps,
  putStamp,
  removeStamp,
  STAMPS,
  stampsOn,
} from '../../../src/model/stamp.ts';

const stamp = (id, more = {}) => ({ journal: 'ci/j', id, command: 'migrate', epoch: 1, ...more });
const ids = (stamps) => stamps.map(({ id }) => id).join('');
function stamped(...stamps) {
  const object = { metadata: { uid: 'live' } };
  for (const one of stamps) putStamp(object, one);
  return object;
}

test('a new epoch replaces the stamp, keeps its place, and keeps what the operation made', () => {
  const object = stamped(stamp('a', { made: 'sts' }), stamp('b'), stamp('a', { epoch: 2 }));
  expect(stampsOn(object)).toEqual([stamp('a', { epoch: 2, made: 'sts' }), stamp('b')]);
  expect(['b', 'a', 'c'].map((id) => ids(laterStamps(object, stamp(id))))).toEqual(['', 'b', '']);
});

test('the last eight are kept, and no annotation is left once all are removed', () => {
  const stamps = [...'abcdefghij'].map((id) => stamp(id));
  const object = stamped(...stamps);
  expect(ids(stampsOn(object))).toBe('cdefghij');
  for (const one of stamps) removeStamp(object, one);
  expect(object.metadata.annotations).toEqual({});
});

test.each(['', '{', '{}', '[null, 1, {"id": "a"}]'])('the annotation %j holds no stamp', (text) => {
  expect(stampsOn({ metadata: { annotations: { [STAMPS]: text } } })).toEqual([]);
});

test('an object is the target by its uid, or as one that this very operation made', () => {
  expect(isTarget(stamped(), { uid: 'live' }, stamp('a'))).toBe(true);
  const others = [
    stamp('a', { made: 'x' }),
    stamp('a'),
    stamp('b', { made: 'x' }),
    stamp('a', { made: 'x', journal: 'other/j' }),
  ];
  expect(others.map((one) => isTarget(stamped(one), { uid: 'old' }, stamp('a')))).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

test('every subject has a valid journal name of its own, however long its name', () => {
  const name = fc
    .array(fc.constantFrom('a', 'a.b', 'a-b'), { minLength: 1, maxLength: 80, size: 'max' })
    .map((parts) => parts.join(''));
  const prefix = (text) => journalPrefix({ kind: 'Deployment', name: text });
  const holds = (text) => isObjectName(`${prefix(text)}1`) && prefix(text) !== prefix(`${text}x`);
  fc.assert(fc.property(name, holds), { seed: 1 });
});
