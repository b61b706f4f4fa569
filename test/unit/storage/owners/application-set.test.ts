import { expect, test } from 'vitest';
import {
  exemptionOf,
  exemptionPatches,
  holdExemption,
  isExempt,
  isRollingSynced,
  REFRESH,
  releaseExemption,
} from '../../../../src/storage/owners/application-set.ts';

const THEIRS = { jsonPointers: ['/spec/source/targetRevision'] };
const ours = (name) => ({ name, jsonPointers: ['/spec/syncPolicy', '/metadata/annotations'] });
const setWith = (rules) => ({
  kind: 'ApplicationSet',
  metadata: { name: 'all', annotations: {} },
  spec: rules ? { ignoreApplicationDifferences: structuredClone(rules) } : {},
});

/** `+a1` is operation 1 holding Application a, and `-a1` is it letting go. */
function after(set, events) {
  for (const [sign, application, journal] of events.split(' '))
    (sign === '+' ? holdExemption : releaseExemption)(set, application, journal);
  delete set.metadata.annotations[REFRESH];
  return set;
}

test.for([
  [undefined, '+a1 +a1', [ours('a')]],
  [[THEIRS], '+a1 +b2', [THEIRS, ours('a'), ours('b')]],
  [[THEIRS], '+a1 +b2 -a1', [THEIRS, ours('b')]],
  [undefined, '+a1 +a2 -a1 -a1 -a3', [ours('a')]],
  [undefined, '+a1 +b1 -a1', [ours('b')]],
])('rules %j after %s', ([rules, events, expected]) => {
  expect(after(setWith(rules), events).spec.ignoreApplicationDifferences).toEqual(expected);
});

test.for([
  [undefined, '-a1'],
  [undefined, '+a1 +a2 -a1 -a2'],
  [[THEIRS], '+a1 +b2 -a1 -b2'],
  [[ours('a')], '+a1 -a1'],
])('a set with %j is as it was after %s', ([rules, events]) => {
  expect(after(setWith(rules), events)).toEqual(setWith(rules));
});

test('a rule that someone adds meanwhile stays', () => {
  const set = after(setWith(), '+a1');
  set.spec.ignoreApplicationDifferences.unshift(THEIRS);
  expect(after(set, '-a1')).toEqual(setWith([THEIRS]));
});

test('a rule that was removed by hand leaves no holder behind', () => {
  const set = { ...after(setWith(), '+a1'), spec: {} };
  expect(isExempt(after(set, '+a2'), 'a')).toBe(true);
  expect(after(set, '-a2')).toEqual(setWith());
});

test('only a new rule asks the controller for a pass', () => {
  const set = setWith();
  holdExemption(set, 'a', '1');
  expect(set.metadata.annotations[REFRESH]).toBe('true');
  delete set.metadata.annotations[REFRESH];
  holdExemption(set, 'a', '2');
  expect(set.metadata.annotations[REFRESH]).toBeUndefined();
});

test.for([
  [undefined, '', '/0'],
  [[THEIRS], '/-', '/1'],
  [[ours('a'), THEIRS], '/-', '/0'],
])('the patches for a set with %j touch no other rule', ([rules, added, removed]) => {
  const list = '/spec/ignoreApplicationDifferences';
  expect(exemptionPatches(exemptionOf(setWith(rules), 'a'))).toMatchObject({
    add: [{ op: 'add', path: list + added }],
    remove: [
      { op: 'test', path: list + removed, value: ours('a') },
      { op: 'remove', path: list + removed },
    ],
  });
});

const step = (operator, ...values) => ({ matchExpressions: [{ key: 'env', operator, values }] });
test.for([
  ['RollingSync', [step('In', 'dev'), step('In', 'prod')], true],
  ['RollingSync', [{}], true],
  ['RollingSync', [step('In', 'dev'), step('NotIn', 'prod')], false],
  ['RollingSync', [], false],
  ['AllAtOnce', [step('In', 'prod')], false],
])('%s with steps %j syncs prod: %s', ([type, steps, expected]) => {
  const set = { spec: { strategy: { type, rollingSync: { steps } } } };
  expect(isRollingSynced({ metadata: { labels: { env: 'prod' } } }, set)).toBe(expected);
});
