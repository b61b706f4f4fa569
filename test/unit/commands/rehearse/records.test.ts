import { expect, test } from 'vitest';
import { faultIn, parseLine } from '../../../../src/commands/rehearse/records.ts';

const [A, B, C] = ['aaaaaaaa', 'bbbbbbbb', '12345678'];
const acknowledged = (writer, first, last, isDiscarded = false) => ({ writer, first, last, isDiscarded });
const TWO = [acknowledged(A, 1, 5), acknowledged(B, 6, 9)];

test.for([
  ['all is there, and the checking pod has written more since', `8 8 8 ${A}:1-5 ${B}:6-8`, TWO, undefined],
  [
    'a record was written but never acknowledged',
    `8 8 8 ${A}:1-6 ${B}:7-8`,
    [TWO[0], acknowledged(B, 7, 8)],
    undefined,
  ],
  [
    'the tail of an earlier pod is gone',
    `6 6 6 ${A}:1-4 ${B}:5-6`,
    [TWO[0], acknowledged(B, 5, 6)],
    /lost 1 acknowledged record\./,
  ],
  ['the disk is blank', `2 2 2 ${B}:1-2`, [TWO[0], acknowledged(B, 1, 2)], /lost 5 /],
  ['one in the middle is gone', `8 7 7 ${A}:1-2 ${A}:4-5 ${B}:6-8`, TWO, /lost 1 /],
  ['the checking pod has lost its own', `8 7 7 ${A}:1-5 ${B}:6-7`, TWO, /lost 1 /],
  ['a checksum is wrong', `8 6 8 ${A}:1-5 ${B}:6-8`, TWO, /2 records with a wrong checksum/],
  ['two pods used one number', `8 9 9 ${A}:1-6 ${B}:6-8`, TWO, /together/],
  ['an earlier pod wrote again', `8 9 9 ${A}:1-5 ${B}:6-8 ${A}:9-9`, TWO, /together/],
  [
    'a restore dropped what it should',
    `8 8 8 ${A}:1-5 ${B}:6-8`,
    [...TWO, acknowledged(C, 6, 20, true)],
    undefined,
  ],
  [
    'a restore dropped nothing',
    `9 9 9 ${A}:1-5 ${C}:6-7 ${B}:8-9`,
    [TWO[0], acknowledged(C, 6, 7, true), acknowledged(B, 8, 9)],
    /go back to/,
  ],
])('the fault when %s', ([, line, writers, expected]) => {
  const fault = faultIn(parseLine(`checked ${B} ${line}`).check, writers);
  expect(fault).toEqual(expected && expect.stringMatching(expected));
});

test.for(['', 'sh: out of memory', `wrote ${A}`, `wrote ${A} x`, 'wrote me 3'])(
  '%j is no line of the application',
  (line) => {
    expect(parseLine(line)).toBeUndefined();
  },
);
