import fc from 'fast-check';
import { expect, test } from 'vitest';
import '../../../src/commands/index.ts';
import {
  isTarget,
  journalPrefix,
  laterStamps,
  putStamp,
  removeStamp,
  STAMPS,
  stampsOn,
} from '../../../src/storage/stamp.ts';
import { isObjectName } from '../../../src/kube/objects/names.ts';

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

test.each(['PersistentVolume', 'Deployment', 'StatefulSet'])(
  'on a %s, no number of retains evicts a stamp that orders rollbacks',
  (kind) => {
    const commands = fc.array(fc.constantFrom('retain', 'retain', 'move', 'rename'), {
      maxLength: 30,
      size: 'max',
    });
    const property = fc.property(commands, (all) => {
      const object = { kind, metadata: {} };
      const stamps = all.map((command, index) => stamp(String(index), { command }));
      for (const one of stamps) putStamp(object, one);
      const recent = stamps.slice(-8);
      expect(stampsOn(object)).toEqual(
        stamps.filter((one) => one.command !== 'retain' || recent.includes(one)),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  },
);

test('even those are evicted, oldest first, beyond 200', () => {
  const stamps = Array.from({ length: 201 }, (_, index) => stamp(String(index)));
  const annotations = { [STAMPS]: JSON.stringify(stamps.slice(0, -1)) };
  const object = { kind: 'PersistentVolume', metadata: { annotations } };
  putStamp(object, stamps.at(-1));
  expect(stampsOn(object)).toEqual(stamps.slice(1));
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
