import { expect, test } from 'vitest';
import { parseLabels } from '../../../src/cli/labels.ts';
import { UsageError } from '../../../src/lib/errors.ts';

const LONGEST = 'x'.repeat(63);

test.for([
  [[], {}],
  [['a=1, b=2', 'c='], { a: '1', b: '2', c: '' }],
  [['example.com/Owner_1=a.b-c'], { 'example.com/Owner_1': 'a.b-c' }],
  [['a=1', 'a=1'], { a: '1' }],
  [['constructor=1'], { constructor: '1' }],
  [[`${LONGEST}=${LONGEST}`], { [LONGEST]: LONGEST }],
])('%j is read', ([texts, labels]) => {
  expect(parseLabels(texts)).toEqual(labels);
});

test.each([
  ...['', 'team', 'a=1,'].map((text) => [text, 'is not KEY=VALUE']),
  ...['=1', '/a=1', 'a/=1', 'a/b/c=1', 'Example.com/a=1', '__proto__=1', `${LONGEST}x=1`].map((text) => [
    text,
    'valid key',
  ]),
  ...['a=b=c', 'a=-b', 'a=b c', 'a=b\nc', `a=${LONGEST}x`].map((text) => [text, 'valid value']),
  ['kubectl-storage.io/journal=move', "the plugin's own"],
  ['a=,a=1', 'a second value'],
])('%j is refused: %s', (text, problem) => {
  expect(() => parseLabels([text])).toThrow(UsageError);
  expect(() => parseLabels([text])).toThrow(problem);
});
