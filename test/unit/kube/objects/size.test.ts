import { expect, test } from 'vitest';
import { parseSize } from '../../../../src/kube/objects/size.ts';
import { UsageError } from '../../../../src/lib/errors.ts';

test.for([
  ['20Gi', '20Gi'],
  [' 20 Gi', '20Gi'],
  ['1.5Gi', '1536Mi'],
  ['2048Mi', '2Gi'],
  ['2000M', '2G'],
])('%s is stored as %s', ([typed, stored]) => expect(parseSize(typed)).toBe(stored));

test.for([
  ['20GB', /20Gi .* 20G /],
  ['20gi', /20Gi/],
  ['20m', /20Mi/],
  ['20', /20Gi/],
  ['+5Gi', /whole new size/],
  ['0Gi', /at least/],
  ['9Ei', /less than/],
])('%s is refused with advice', ([typed, advice]) => {
  expect(() => parseSize(typed)).toThrow(UsageError);
  expect(() => parseSize(typed)).toThrow(expect.objectContaining({ next: [expect.stringMatching(advice)] }));
});
