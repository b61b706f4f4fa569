import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { parsePlan } from '../../../../src/commands/apply/read.ts';
import { summaryOf } from '../../../../src/workflow/saved-plan/summary.ts';

const PLAN = {
  kind: 'StoragePlan',
  version: 1,
  savedAt: '2027-01-10T12:00:00.000Z',
  cluster: { context: 'büro', server: 'https://127.0.0.1:6443' },
  namespace: 'shop',
  command: 'retain',
  arguments: ['pvc/data'],
  operations: [{ namespace: 'shop', subject: 'pvc/data', title: 'Retain', steps: ['one', 'two'] }],
  id: '3f1c2a9e-6b1d-4c1e-9a55-0d6f3b7c8e21',
};
const TEXT = stringify(PLAN);
const parse = (text, encoding?) => parsePlan('plan.yaml', Buffer.from(text, encoding));

test.for([
  ['as it was saved', TEXT],
  ['as JSON', JSON.stringify(PLAN)],
  ['with comments and separators', `# Approved\n---\n${TEXT}---\n`],
  ['with a BOM and CRLF', `\uFEFF${TEXT.replaceAll('\n', '\r\n')}`],
  ['in UTF-16', `\uFEFF${TEXT}`, 'utf16le'],
])('reads a plan %s', ([, text, encoding]) => {
  expect(parse(text, encoding)).toEqual(PLAN);
});

test.for([
  ['', 'it is empty'],
  ['apiVersion: v1\nkind: Pod\n', 'it is the manifest of a Pod'],
  ['steps: []\noperations: []\n', 'it is the output of --dry-run'],
  ['Move pvc/data\n', 'it has no "kind: StoragePlan"'],
  [TEXT.replace('version: 1', 'version: 4'), 'has version 4'],
  [`${TEXT}---\n${TEXT}`, 'has 2 documents'],
  [`${TEXT}approved: true\n`, 'the unknown field approved'],
  [TEXT.replace('title: Retain', 'title: [1]'), 'operations.0.title is missing or not valid'],
  [TEXT.slice(0, TEXT.indexOf('- two')), 'may have been cut off'],
])('names what is wrong with file %#', ([text, cause]) => {
  expect(() => parse(text)).toThrow(cause);
});

const STOPPING = { ...PLAN, version: 3, operations: [{ ...PLAN.operations[0], outages: ['deploy/web'] }] };
const summarized = (plan) => ({ ...plan, summary: summaryOf(plan) });

test('reads a plan whose summary is true, however its lines are broken', () => {
  expect(summaryOf(STOPPING).join('\n')).toMatch(/with 1 outage[^]*pvc\/data .* 1, of deploy\/web/);
  const plan = { ...STOPPING, summary: summaryOf(STOPPING).join(' ') };
  expect(parse(stringify(plan))).toEqual(plan);
});

test.for([
  ['has no summary', STOPPING],
  ['denies an outage', { ...STOPPING, summary: summaryOf(PLAN) }],
  ['has other arguments', { ...summarized(STOPPING), arguments: ['--all'] }],
  [
    'has a further operation',
    { ...summarized(STOPPING), operations: [...STOPPING.operations, ...PLAN.operations] },
  ],
  ['claims a version that records no outages', summarized({ ...PLAN, version: 2 })],
])('refuses a plan that %s', ([, plan]) => {
  expect(() => parse(stringify(plan))).toThrow('its summary does not say');
});

test('takes no part of a plan for the whole', () => {
  for (let length = 0; length < TEXT.trimEnd().length; length++)
    expect(() => parse(TEXT.slice(0, length))).toThrow('plan.yaml');
});
