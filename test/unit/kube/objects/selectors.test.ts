import fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesNodeAffinity, selects, serviceSelects } from '../../../../src/kube/objects/selectors.ts';

const where = (key, operator, ...values) => ({ key, operator, values });
const meets = (labels, ...requirement) => selects({ matchExpressions: [where(...requirement)] }, labels);

test.each([
  [['a', 'In', 'x', 'y'], true],
  [['a', 'In', 'y'], false],
  [['b', 'In', 'x'], false],
  [['b', 'NotIn', 'x'], true],
  [['a', 'Exists'], true],
  [['constructor', 'Exists'], false],
  [['n', 'Gt', '9'], true],
  [['n', 'Lt', '10'], false],
])('%j is %s', (requirement, expected) => expect(meets({ a: 'x', n: '10' }, ...requirement)).toBe(expected));

test('NotIn and DoesNotExist are the opposites of In and Exists', () => {
  const word = fc.constantFrom('a', 'b', '');
  const opposite = (labels, key, value) =>
    meets(labels, key, 'In', value) !== meets(labels, key, 'NotIn', value) &&
    meets(labels, key, 'Exists') !== meets(labels, key, 'DoesNotExist');
  fc.assert(fc.property(fc.dictionary(word, word), word, word, opposite), { seed: 1 });
});

test('an empty selector selects everything, but a Service with none selects nothing', () => {
  expect(selects({}, undefined)).toBe(true);
  const selectors = [undefined, {}, { a: 'x' }, { a: 'x', b: 'y' }];
  expect(selectors.map((selector) => serviceSelects({ spec: { selector } }, { a: 'x' }))).toEqual([
    false,
    false,
    true,
    false,
  ]);
});

test.each([
  [undefined, true],
  [[{ matchExpressions: [where('zone', 'In', 'b')] }], false],
  [
    [
      { matchExpressions: [where('zone', 'In', 'b')] },
      { matchFields: [where('metadata.name', 'In', 'one')] },
    ],
    true,
  ],
  [
    [{ matchExpressions: [where('zone', 'In', 'a')], matchFields: [where('metadata.name', 'In', 'two')] }],
    false,
  ],
])('a node meets all of any one term: %j', (nodeSelectorTerms, expected) => {
  const volume = { spec: { nodeAffinity: nodeSelectorTerms && { required: { nodeSelectorTerms } } } };
  expect(matchesNodeAffinity({ metadata: { name: 'one', labels: { zone: 'a' } } }, volume)).toBe(expected);
});
